#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 6, for an adapter that takes eigenvoices: the background speakers' eigenspace (Eq. 13).
"""

import numpy as np

from dfasv.commands import Parser, run
from dfasv.maths.adaptation import eigenvoices
from dfasv.maths.dfa import DfaOptions
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import pack


def train(trained: Trained, group: str, options: DfaOptions) -> Result:
    background = trained.scorer.of(group).background
    means = np.array([background.means(speaker) for speaker in background.speakers])
    return Result({f"space_{group}": pack(eigenvoices(means, background.ubm, options)._asdict())})


def main() -> None:
    stage = Stage(6, Parser(__doc__))
    for design, _ in stage.gmm_tasks():
        if not (design.adapter and stage.plugin("adapt", design).wants("eigenvoices")):
            continue
        layout, options = stage.layout(design), stage.settings(DfaOptions, design)
        units = {"standardize": True} if options.standardize else {}  # no other setting matters
        if output := stage.begin(layout.eigenvoices, [layout.background], arguments=units):
            trained = Trained(design, output)
            output.run(train, [(trained, group, options) for group in trained.groups])
            output.finish()


if __name__ == "__main__":
    run(main)
