#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 7, with --scores NAME:FILE: take another tool's scores as those of a system NAME.

They are for the main trials. For another condition's, write CONDITION/NAME:FILE.
"""

from pathlib import Path

from dfasv.commands import Parser, run
from dfasv.errors import UserError, suggest
from dfasv.formats.files import status
from dfasv.formats.trials import columns_for_each, read_scores, read_trials
from dfasv.pipeline.experiment import MAIN, check_name
from dfasv.pipeline.scorefiles import save_scores
from dfasv.pipeline.stage import Stage
from dfasv.systems.design import Design


def main() -> None:
    stage = Stage(7, Parser(__doc__))
    conditions = {condition.name: condition for condition in stage.conditions}
    entries = stage.arguments.scores
    named = columns_for_each(stage.arguments.columns, len(entries))
    for entry, columns in zip(entries, named, strict=True):
        place, _, file = entry.partition(":")
        where, _, name = place.rpartition("/")
        check_name("--scores", name)
        if not file:
            raise UserError(f"--scores {entry}: write NAME:FILE")
        if (where or MAIN) not in conditions:
            raise UserError(f"--scores {entry}: no condition {where}; {suggest(where, conditions)}")
        condition = conditions[where or MAIN]
        path = Path(file).resolve()
        folder = stage.experiment.scores(name, condition.name)
        design = Design(title=name, outside=True)
        made = stage.inspector.stamp(folder)
        if made and not Design.from_record(made.arguments).outside:
            raise UserError(f"--scores {entry}: {name} is a system of ours; choose another name")
        again = "another file" if made and str(path) not in made.sources else None
        if made and columns and columns != made.notes.get("columns"):
            again = "other columns"
        inputs = [condition.trials]
        if output := stage.begin(folder, inputs, arguments=design.record(), again=again):
            trials = read_trials(condition.trials)
            output.stamp.sources = {str(path): status(path)}
            save_scores(output, trials, read_scores(path, trials, columns))
            output.notes["columns"] = columns
            output.finish()


if __name__ == "__main__":
    run(main)
