#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 4: enroll the target speakers, by each method in steps/enroll/ that --enroll names.

A model is a pair of mean matrices: the speaker's, and an anti-model that starts as the UBM.
"""

import time
from statistics import median

from dfasv.running import store
from dfasv.running.commands import Parser, run
from dfasv.running.enrolling import enrolled_means
from dfasv.running.layout import Experiment, System
from dfasv.running.output import Result
from dfasv.running.plugins import Plugin
from dfasv.running.stage import Stage


def enroll(experiment: Experiment, system: System, method: Plugin, model: str, name: str) -> Result:
    speech = store.speech(experiment, system.enrollment_set, name, model)
    started = time.thread_time()
    target = enrolled_means(experiment, system, method, name, speech)
    seconds, anti = time.thread_time() - started, store.ubm(experiment, name).means
    return Result({"target": {model: target}, "anti": {model: anti}}, seconds)


def main() -> None:
    stage = Stage(4, Parser(__doc__))
    experiment = stage.experiment
    for system in (system.unadapted for system in stage.systems):
        method = stage.plugin("enroll", system.enroll)
        inputs = experiment.speech(system.enrollment_set)
        if method.has("prepare"):
            inputs.append(experiment.subspace(system))
        if output := stage.begin(experiment.models(system), inputs, method.options, [method.path]):
            models = store.ubm_of(experiment, "enroll").items()
            jobs = [(experiment, system, method, model, name) for model, name in models]
            output.notes["seconds"] = median(output.run(enroll, jobs, ["target", "anti"]))
            output.finish()


if __name__ == "__main__":
    run(main)
