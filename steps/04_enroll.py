#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && exec "$python" "$0" "$@"'
"""Stage 4: enroll the target speakers, by each method in steps/enroll/ that --enroll names.

A model is a pair of mean matrices: the speaker's, and an anti-model that starts as the UBM.
"""

import time

from dfasv.errors import UserError
from dfasv.running import plugins, store
from dfasv.running.commands import Parser, run
from dfasv.running.enrolling import enrolled_means
from dfasv.running.layout import Experiment, System
from dfasv.running.output import Result
from dfasv.running.plugins import Plugin
from dfasv.running.stage import Stage
from dfasv.settings import Options


def prepare(
    experiment: Experiment, method: Plugin, options: list[Options], name: str, least_frames: int
) -> Result:
    """What a method learns once from the background speakers that have enough speech."""
    speakers = [
        store.background_statistics(experiment, name, s)
        for s in store.background_means(experiment, name)
    ]
    speakers = [speaker for speaker in speakers if speaker.counts.sum() >= least_frames]
    if len(speakers) < 2:
        raise UserError(
            f"{method.path.stem} needs 2 background speakers with enough speech for UBM '{name}'; "
            "add some, or lower --min-seconds"
        )
    space = method.call(
        "prepare",
        ubm=store.ubm(experiment, name),
        background=speakers,
        options=next(iter(options), None),
    )
    return Result({f"space_{name}": store.pack(space)}, {name: len(speakers)})


def enroll(
    experiment: Experiment,
    system: System,
    method: Plugin,
    options: list[Options],
    model: str,
    name: str,
) -> Result:
    speech, started = (
        store.speech(experiment, system.enrollment_set, name, model),
        time.thread_time(),
    )
    means = enrolled_means(experiment, system, method, options, name, speech)
    seconds = time.thread_time() - started
    return Result(
        {"target": {model: means}, "anti": {model: store.ubm(experiment, name).means}}, seconds
    )


def main() -> None:
    stage = Stage(4, Parser(__doc__))
    experiment = stage.experiment
    for system in (system.unadapted for system in stage.systems):
        method = plugins.load("enroll", system.enroll)
        options = [stage.settings(kind) for kind in method.options]
        inputs, space = experiment.speech(system.enrollment_set), experiment.subspace(system)
        if method.has("prepare"):
            inputs.append(space)
            if output := stage.begin(
                space, [experiment.ubm, experiment.background], options, [method.path]
            ):
                least = stage.front_end().frames(
                    max([getattr(o, "min_seconds", 0) for o in options], default=0)
                )
                jobs = [
                    (experiment, method, options, name, least)
                    for name in store.ubm_names(experiment)
                ]
                output.notes["speakers"] = output.run(
                    prepare, jobs, store.kinds(experiment, "space")
                )
                output.finish()
        if output := stage.begin(experiment.models(system), inputs, options, [method.path]):
            models = store.ubm_of(experiment, "enroll").items()
            seconds = output.run(
                enroll,
                [(experiment, system, method, options, *m) for m in models],
                ["target", "anti"],
            )
            output.notes["seconds"] = sum(seconds) / len(seconds)
            output.finish()


if __name__ == "__main__":
    run(main)
