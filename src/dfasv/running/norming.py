"""The impostor scores that normalize one model or some tests. Only background speakers serve."""

from pathlib import Path

import numpy as np

from dfasv.errors import UserError
from dfasv.maths.normalization import NormOptions, moments
from dfasv.maths.scoring import Frames, linear_form, score, score_pair
from dfasv.running import store
from dfasv.running.layout import Experiment


def _impostors(experiment: Experiment, name: str, options: NormOptions) -> list[str]:
    speakers = list(store.background_means(experiment, name))
    if len(speakers) < 3:
        raise UserError(
            f"--norm needs 3 background speakers for each UBM, and '{name}' has {len(speakers)}; "
            "add some"
        )
    count = min(len(speakers), options.num_speakers)
    return [speakers[i * len(speakers) // count] for i in range(count)]


@store.while_unchanged(2)
def _segments(
    _scp: Path, experiment: Experiment, name: str, options: NormOptions, length: int
) -> Frames:
    parts = []
    for speaker in _impostors(experiment, name, options):
        speech = store.speech(experiment, "background", name, speaker)
        parts.append(Frames.join([speech.cut(length, options.segments_per_speaker)]))  # a copy
    return Frames.join(parts)


@store.while_unchanged(16)
def _models(
    _scp: Path, experiment: Experiment, name: str, options: NormOptions
) -> list[np.ndarray]:
    ubm, means = store.ubm(experiment, name), store.background_means(experiment, name)
    return [linear_form(ubm, means[speaker]) for speaker in _impostors(experiment, name, options)]


def model_moments(
    experiment: Experiment,
    name: str,
    pair: tuple[np.ndarray, np.ndarray],
    options: NormOptions,
    length: int,
) -> np.ndarray:
    """(4,) for Z-norm. The model is scored against its own anti-model, as in a trial."""
    scp = experiment.background / f"means_{name}.scp"
    segments = _segments(scp, experiment, name, options, length)
    return moments(score_pair(segments, store.ubm(experiment, name), *pair), options)


def test_moments(
    experiment: Experiment, name: str, tests: Frames, options: NormOptions
) -> np.ndarray:
    """(tests, 4) for T-norm."""
    models = _models(experiment.background / f"means_{name}.scp", experiment, name, options)
    return moments(np.column_stack([score(tests, model) for model in models]), options)
