#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 7, with --norm: standardize each score by the impostors' moments.

Z-norm takes the model's, T-norm the test's, and S-norm both. AS-norm is S-norm over the highest
few impostor scores.
"""

from pathlib import Path

import numpy as np

from dfasv.formats.trials import Trials, read_trials
from dfasv.maths.normalization import normalize
from dfasv.running import store
from dfasv.running.commands import Parser, run
from dfasv.running.layout import Experiment, System
from dfasv.running.scorefiles import load_scores, save_scores
from dfasv.running.stage import Stage


def table(scp: Path, keys: list[str]) -> np.ndarray:
    """(keys, 4) moments; NaN for a test that has no speech, or is not tried on this UBM."""
    stored = store.archive(scp)
    return np.array([stored.get(key, np.full(4, np.nan)) for key in keys])


def sides(experiment: Experiment, system: System, trials: Trials) -> list[np.ndarray]:
    """(trials, 4) moments, for each side that the system uses."""
    found = []
    if system.z_normed:
        by_model = table(experiment.model_norm(system) / "moments.scp", trials.models)
        found.append(by_model[trials.model])
    if system.t_normed:
        names, ubm_of = store.ubm_names(experiment), store.ubm_of(experiment, "enroll")
        ubm = np.array([names.index(ubm_of[model]) for model in trials.models])
        by_ubm = [table(experiment.test_norm / f"moments_{n}.scp", trials.tests) for n in names]
        found.append(np.array(by_ubm)[ubm[trials.model], trials.test])
    return found


def main() -> None:
    stage = Stage(7, Parser(__doc__))
    experiment = stage.experiment
    for system in (system for system in stage.systems if system.norm):
        raw = system.unnormalized.name
        inputs = [experiment.trials, experiment.scores(raw)]
        inputs += [experiment.model_norm(system)] if system.z_normed else []
        inputs += [experiment.test_norm] if system.t_normed else []
        if output := stage.begin(experiment.scores(system.name), inputs, **vars(system)):
            trials, scores = read_trials(experiment.trials), load_scores(experiment, raw)
            scores = normalize(scores, sides(experiment, system, trials), system.norm == "as")
            save_scores(output, trials, scores)
            output.finish()


if __name__ == "__main__":
    run(main)
