#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 4, for a method that defines prepare(): what it learns once from the background speakers.

RSW keeps their means, EV their principal directions, and EMLLR and KEMLLR their transforms'.
"""

from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import pack


def prepare(trained: Trained, group: str) -> Result:
    method = trained.scorer.method
    background = trained.scorer.of(group).background
    if len(background.speakers) < 2:
        raise UserError(
            f"{method.path.stem} needs 2 background speakers with speech for UBM '{group}'; "
            "add some"
        )
    seen = [background.model(speaker).statistics for speaker in background.speakers]
    space = method.call("prepare", ubm=background.ubm, background=seen)
    return Result({f"space_{group}": pack(space)})


def main() -> None:
    stage = Stage(4, Parser(__doc__))
    for design, _ in stage.gmm_tasks():
        layout, method = stage.layout(design), stage.plugin("enroll", design)
        if not method.has("prepare"):
            continue
        inputs = [layout.ubm, layout.background]
        if output := stage.begin(layout.subspace, inputs, method.options, [method.path]):
            trained = Trained(design, output)
            output.run(prepare, [(trained, group) for group in trained.groups])
            output.finish()


if __name__ == "__main__":
    run(main)
