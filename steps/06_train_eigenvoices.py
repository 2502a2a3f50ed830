#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 6, for an adapter that takes eigenvoices: the background speakers' eigenspace (Eq. 13)."""

import numpy as np

from dfasv.maths.eigenspace import principal_directions
from dfasv.running import store
from dfasv.running.commands import Parser, run
from dfasv.running.layout import Experiment
from dfasv.running.output import Result
from dfasv.running.stage import Stage


def train(experiment: Experiment, name: str) -> Result:
    supervectors = np.array(list(store.background_means(experiment, name).values()))
    return Result({f"space_{name}": store.pack(principal_directions(supervectors)._asdict())})


def main() -> None:
    stage = Stage(6, Parser(__doc__))
    experiment = stage.experiment
    plugins = [stage.plugin("adapt", system.adapter) for system in stage.systems if system.adapter]
    if not any(plugin.wants("eigenvoices") for plugin in plugins):
        return
    if output := stage.begin(experiment.eigenvoices, [experiment.background]):
        jobs = [(experiment, name) for name in store.ubm_names(experiment)]
        output.run(train, jobs, store.kinds(experiment, "space"))
        output.finish()


if __name__ == "__main__":
    run(main)
