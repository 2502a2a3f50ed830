from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm, rankdata

from dfasv.maths.cepstra import Analyser, MfccOptions, filter_bank
from dfasv.maths.features import find_speech, first_speech, make_features
from dfasv.maths.voices import speak

OPTIONS = MfccOptions()
SPEECH = speak("f1", "f", "one", 8)


def cepstra(samples, options=OPTIONS, pieces=1):
    analyser = Analyser(options)
    for block in np.array_split(samples, pieces):
        analyser.feed(block)
    return analyser.cepstra()


def test_the_default_filters_are_librosas():
    filters = pytest.importorskip("librosa.filters")
    theirs = filters.mel(sr=8000, n_fft=256, n_mels=23, fmin=100, fmax=3800, htk=True, norm=None)
    np.testing.assert_allclose(filter_bank(OPTIONS), theirs.T, atol=1e-6)


def test_cepstra_match_a_plain_computation_in_any_blocks():
    from scipy.fft import dct

    frames = np.lib.stride_tricks.sliding_window_view(SPEECH, 256)[::80]
    frames = frames - frames.mean(1, keepdims=True)
    emphasized = frames - 0.97 * np.column_stack([frames[:, 0], frames[:, :-1]])
    bands = abs(np.fft.rfft(emphasized * np.hamming(256))) ** 2 @ filter_bank(OPTIONS)
    expected = np.column_stack(
        [np.log((frames**2).sum(1)), dct(np.log(bands), norm="ortho")[:, 1:15]]
    )
    for pieces in (1, 700):
        np.testing.assert_allclose(cepstra(SPEECH, pieces=pieces), expected, atol=2e-3)


@pytest.mark.parametrize("normalization", ["warp", "sliding", "mean"])
def test_normalization_and_deltas(random, normalization):
    raw = random.normal(size=(90, 3)).astype(np.float32)
    options = replace(OPTIONS, normalization_window=21, vad=False)
    padded = np.pad(raw, ((2, 2), (0, 0)), "edge")
    both = np.hstack([raw, sum(k * padded[2 + k : 92 + k] for k in (-2, -1, 1, 2)) / 10])
    features = make_features(raw, replace(options, normalization=normalization))
    for t, start in ((0, 0), (40, 30), (88, 69)):
        window = both[start : start + 21]
        expected = {
            "warp": norm.ppf((rankdata(window, axis=0)[t - start] - 0.5) / 21),
            "sliding": (both[t] - window.mean(0)) / window.std(0),
            "mean": both[t] - both.mean(0),
        }
        np.testing.assert_allclose(features[t], expected[normalization], atol=1e-4)


@pytest.mark.parametrize("normalization", ["warp", "sliding", "mean", "none"])
def test_gain_does_not_matter(normalization):
    samples = np.concatenate([np.zeros(4000), SPEECH])
    options = replace(OPTIONS, normalization=normalization)
    loud, quiet = (make_features(cepstra(samples * gain), options) for gain in (1, 10**-1.5))
    assert loud.shape == quiet.shape and len(loud) > 400 and abs(loud - quiet).mean() < 2e-3


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(16000),
        np.full(16000, 0.3),
        SPEECH[:100],
        np.random.default_rng(0).normal(0, 0.1, 80000),
    ],
)
def test_silence_noise_and_scraps_have_no_speech(samples):
    assert make_features(cepstra(samples), OPTIONS).shape == (0, 30)


def test_a_short_enrollment_hears_nothing_later():
    raw = cepstra(SPEECH)
    end = next(n for n in range(200, len(raw)) if find_speech(raw[:n, 0], OPTIONS).sum() >= 200)
    other = np.concatenate([raw[:end], raw[end:] * 2 + 9])
    first, second = (
        first_speech([(each, None), (raw, None)], 200, OPTIONS) for each in (raw, other)
    )
    assert first.shape == (200, 30) and np.array_equal(first, second)
