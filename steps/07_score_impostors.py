#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 7, with --norm: how impostors from the background fare, as moments of their scores.

Z-norm takes each model's scores on their speech, and T-norm each test's scores on their models.
"""

from collections.abc import Sequence

from dfasv.maths.normalization import NormOptions
from dfasv.running import store
from dfasv.running.commands import Parser, run
from dfasv.running.jobs import batches
from dfasv.running.layout import Experiment, System
from dfasv.running.norming import model_moments, test_moments
from dfasv.running.output import Result
from dfasv.running.stage import Stage


def of_model(
    experiment: Experiment, system: System, model: str, name: str, norm: NormOptions, length: int
) -> Result:
    pair = store.model_pair(experiment, system, model)
    return Result({"moments": {model: model_moments(experiment, name, pair, norm, length)}})


def of_tests(experiment: Experiment, name: str, tests: Sequence[str], norm: NormOptions) -> Result:
    speech = store.utterances(experiment, "test", name, tests)
    moments = test_moments(experiment, name, speech, norm)
    return Result({f"moments_{name}": dict(zip(tests, moments, strict=True))})


def main() -> None:
    stage = Stage(7, Parser(__doc__), NormOptions)
    experiment, norm = stage.experiment, stage.settings(NormOptions)
    length = stage.front_end().frames(norm.segment_seconds)
    for system in (system for system in stage.systems if system.z_normed):
        impostors = [*experiment.speech("background"), experiment.background]
        inputs = [*impostors, experiment.models(system)]
        if output := stage.begin(experiment.model_norm(system), inputs, [norm]):
            models = store.ubm_of(experiment, "enroll").items()
            jobs = [(experiment, system, model, name, norm, length) for model, name in models]
            output.run(of_model, jobs, ["moments"])
            output.finish()

    if not any(system.t_normed for system in stage.systems):
        return
    inputs = [*experiment.speech("test"), experiment.background]
    if output := stage.begin(experiment.test_norm, inputs, [norm]):
        groups = [
            (experiment, name, tests, norm)
            for name in store.ubm_names(experiment)
            for tests in batches(list(store.selections(experiment, "test", name)), 50)
        ]
        output.run(of_tests, groups, store.kinds(experiment, "moments"))
        output.finish()


if __name__ == "__main__":
    run(main)
