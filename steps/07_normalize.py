#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 7, with --norm: standardize each score by the impostors' moments.

Z-norm takes the model's, T-norm the test's, and S-norm both. AS-norm is S-norm over the highest
few impostor scores.
"""

import numpy as np

from dfasv.commands import Parser, run
from dfasv.formats.trials import Trials, read_trials
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.scorefiles import load_scores, save_scores
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import Folder
from dfasv.systems.normalization import Normalized


def table(folder: Folder, kind: str, keys: list[str]) -> np.ndarray:
    """(keys, 4) moments; NaN for a test that has no speech, or is not tried on this gender."""
    stored = folder.archive(kind)
    return np.array([stored.get(key, np.full(4, np.nan)) for key in keys])


def of_tests(folder: Folder, trials: Trials, genders: dict[str, str]) -> np.ndarray:
    """(trials, 4) each test's moments, on the impostors of its model's gender."""
    groups, group_of = np.unique([genders[model] for model in trials.models], return_inverse=True)
    tables = np.array([table(folder, f"moments_{group}", trials.tests) for group in groups])
    return tables[group_of[trials.model], trials.test]


def main() -> None:
    stage = Stage(7, Parser(__doc__))
    for design, condition in stage.tasks():
        if not design.norm:
            continue
        layout = stage.layout(design)
        raw = stage.experiment.scores(design.unnormalized.name, condition.name)
        by_model, by_test = layout.model_norm(condition.enroll), layout.test_norm(condition.test)
        inputs = [condition.trials, raw]
        if design.z_normed:
            inputs.append(by_model)
        if design.t_normed:
            inputs.append(by_test)
        if output := stage.begin_scores(design, condition, inputs):
            trained = Trained(design, output)
            trials = read_trials(condition.trials)
            sides = []
            if design.z_normed:
                sides.append(table(stage.folder(by_model), "moments", trials.models)[trials.model])
            if design.t_normed:
                genders = stage.speech(design, condition.enroll).genders(trained.groups)
                sides.append(of_tests(stage.folder(by_test), trials, genders))
            scores = Normalized(trained.scorer).standardize(load_scores(raw), sides)
            save_scores(output, trials, scores)
            output.finish()


if __name__ == "__main__":
    run(main)
