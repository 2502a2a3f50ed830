#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 7, for local/best.sh: the system `best`, an average of other systems' scores.

It needs no labels. utils/fuse.py learns weights from a labelled list instead.
"""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace

from dfasv.commands import Parser, listed, positive, run
from dfasv.errors import UserError
from dfasv.formats.trials import read_trials
from dfasv.pipeline.scorefiles import load_scores, save_scores
from dfasv.pipeline.stage import Stage
from dfasv.systems.design import Design, short_name
from dfasv.systems.fusion import fuse


def fusions(given: Namespace, designs: list[Design]) -> Iterator[Design]:
    """A fusion for each enrollment method or extractor, at each enrollment length."""
    # Of the systems that share these, the one listed last has every option that was given.
    fullest = {(design.enroll, design.extractor, design.seconds): design for design in designs}
    for design in fullest.values():
        method = short_name(design.extractor or design.enroll)
        title = given.title or ("best" if method == "map" else f"best-{method}")
        members = [replace(design, variant=variant).name for variant in given.members]
        if given.joined_by:
            members.append(Design(title=given.joined_by, seconds=design.seconds).name)
        members += given.systems
        weights = tuple(given.weights or ())
        if weights and len(weights) != len(members):
            raise UserError(f"--weights needs a number for each of {', '.join(members)}")
        yield Design(title=title, seconds=design.seconds, members=tuple(members), weights=weights)


def main() -> None:
    parser = Parser(__doc__)
    add = parser.add_argument
    add("--members", type=listed(str), default=[], metavar="LIST", help="variants, as in a,b,c")
    add("--systems", type=listed(str), default=[], metavar="LIST", help="more members, by name")
    add("--joined-by", metavar="TITLE", help="an earlier fusion, at each enrollment length")
    add("--weights", type=positive(float), nargs="+", help="one for each (default: all equal)")
    add("--title", help="the fused system's name (default: best)")
    stage = Stage(7, parser)
    given, experiment = stage.arguments, stage.experiment
    if given.members or given.systems:
        stage.designs = list(fusions(given, stage.designs))
    for design, condition in stage.all_tasks():
        if not design.members:
            continue
        members = [experiment.scores(name, condition.name) for name in design.members]
        if output := stage.begin_scores(design, condition, [condition.trials, *members]):
            scores = fuse(design, [load_scores(member) for member in members])
            save_scores(output, read_trials(condition.trials), scores)
            output.finish()


if __name__ == "__main__":
    run(main)
