#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 4, for a method that defines prepare(): what it learns once from the background speakers.

RSW keeps their means, EV their principal directions, and EMLLR and KEMLLR their transforms'.
"""

from dfasv.errors import UserError
from dfasv.running import store
from dfasv.running.commands import Parser, run
from dfasv.running.layout import Experiment
from dfasv.running.output import Result
from dfasv.running.plugins import Plugin
from dfasv.running.stage import Stage


def prepare(experiment: Experiment, method: Plugin, name: str) -> Result:
    speakers = store.background_means(experiment, name)
    if len(speakers) < 2:
        raise UserError(
            f"{method.path.stem} needs 2 background speakers with speech for UBM '{name}'; add some"
        )
    background = [store.background_statistics(experiment, name, speaker) for speaker in speakers]
    space = method.call("prepare", ubm=store.ubm(experiment, name), background=background)
    return Result({f"space_{name}": store.pack(space)})


def main() -> None:
    stage = Stage(4, Parser(__doc__))
    experiment = stage.experiment
    for system in stage.systems:
        method, folder = stage.plugin("enroll", system.enroll), experiment.subspace(system)
        if not method.has("prepare"):
            continue
        inputs = [experiment.ubm, experiment.background]
        if output := stage.begin(folder, inputs, method.options, [method.path]):
            jobs = [(experiment, method, name) for name in store.ubm_names(experiment)]
            output.run(prepare, jobs, store.kinds(experiment, "space"))
            output.finish()


if __name__ == "__main__":
    run(main)
