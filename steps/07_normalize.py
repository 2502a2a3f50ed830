#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && exec "$python" "$0" "$@"'
"""Stage 7, with --norm: standardize each score by how impostors from the background fare.

Z-norm takes the model's scores on their speech, T-norm the test's scores on their models, and
S-norm both. AS-norm is S-norm over the highest few.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dfasv.formats.trials import read_trials
from dfasv.maths.normalization import NormOptions, normalize
from dfasv.running import store
from dfasv.running.commands import Parser, run
from dfasv.running.jobs import batches
from dfasv.running.layout import Experiment, System
from dfasv.running.norming import model_moments, test_moments
from dfasv.running.output import Result
from dfasv.running.scorefiles import load_scores, save_scores
from dfasv.running.stage import Stage


def of_model(
    experiment: Experiment, system: System, model: str, name: str, options: NormOptions, length: int
) -> Result:
    pair = store.model_pair(experiment, system, model)
    return Result({"moments": {model: model_moments(experiment, name, pair, options, length)}})


def of_tests(
    experiment: Experiment, name: str, tests: Sequence[str], options: NormOptions
) -> Result:
    moments = test_moments(
        experiment, name, store.utterances(experiment, "test", name, tests), options
    )
    return Result({f"moments_{name}": dict(zip(tests, moments, strict=True))})


def table(scp: Path, keys: list[str]) -> np.ndarray:
    """(keys, 4) moments; NaN for a test that has no speech, or is not tried on this UBM."""
    stored = store.archive(scp)
    return np.array([stored.get(key, np.full(4, np.nan)) for key in keys])


def main() -> None:
    stage = Stage(7, Parser(__doc__), NormOptions)
    experiment, options = stage.experiment, stage.settings(NormOptions)
    length = stage.front_end().frames(options.segment_seconds)
    for system in (system for system in stage.systems if system.norm):
        z, t, raw = experiment.model_norm(system), experiment.test_norm, system.unnormalized.name
        needed = [z] * (system.norm != "t") + [t] * (system.norm != "z")
        ubm_of = store.ubm_of(experiment, "enroll")
        inputs = [
            *experiment.speech("background"),
            experiment.background,
            experiment.models(system),
        ]
        if z in needed and (output := stage.begin(z, inputs, [options])):
            output.run(
                of_model,
                [(experiment, system, *m, options, length) for m in ubm_of.items()],
                ["moments"],
            )
            output.finish()
        if t in needed and (
            output := stage.begin(t, [*experiment.speech("test"), experiment.background], [options])
        ):
            aligned = {
                n: list(store.archive(experiment.frames("test") / f"gselect_{n}.scp"))
                for n in store.ubm_names(experiment)
            }
            jobs = [
                (experiment, name, tests, options)
                for name in aligned
                for tests in batches(aligned[name], 50)
            ]
            output.run(of_tests, jobs, store.kinds(experiment, "moments"))
            output.finish()

        if output := stage.begin(
            experiment.scores(system.name),
            [experiment.trials, experiment.scores(raw), *needed],
            **vars(system),
        ):
            trials, names = read_trials(experiment.trials), store.ubm_names(experiment)
            sides = []
            if z in needed:
                sides.append(table(z / "moments.scp", trials.models)[trials.model])
            if t in needed:
                ubm = np.array([names.index(ubm_of[model]) for model in trials.models])[
                    trials.model
                ]
                sides.append(
                    np.array([table(t / f"moments_{n}.scp", trials.tests) for n in names])[
                        ubm, trials.test
                    ]
                )
            save_scores(
                output, trials, normalize(load_scores(experiment, raw), sides, system.norm == "as")
            )
            output.finish()


if __name__ == "__main__":
    run(main)
