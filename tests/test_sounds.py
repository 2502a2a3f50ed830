"""Finding speech among other sounds, judging a recording's band, and degrading it."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from dfasv.errors import UserError
from dfasv.formats.degradation import Degradation, babble, degrade, parse_degradation
from dfasv.maths.bandwidth import bandwidth, is_narrow, is_wide
from dfasv.maths.cepstra import Analyser, MfccOptions
from dfasv.maths.features import make_features
from dfasv.maths.voices import speak
from dfasv.systems.speech import only_speech
from helpers import SHARED, needs_shared
from sounds import sounds

VOICE = speak("ft0", "f", "one", 4).astype(np.float32)


def some(corpus, count):
    paths = sorted((SHARED / corpus).rglob("*.opus"))
    return [soundfile.read(path, dtype="float32") for path in paths[:: len(paths) // count]]


def noisy(samples, rate, decibels):
    white = np.random.default_rng(0).normal(size=len(samples))
    return degrade(samples, rate, Degradation("noise", decibels), 0, white)


@pytest.mark.parametrize(("rate", "gain"), [(8000, 1), (16000, 0.01), (44100, 0.2)])
def test_sounds_without_a_voice_hold_no_speech(rate, gain):
    for name, sound in sounds(rate, 4, seed=rate).items():
        kept, seconds = only_speech(gain * sound, rate)
        assert (len(kept), seconds) == (0, 0), name


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(9000), np.ones(9000), VOICE[:300]])
def test_silence_and_scraps_have_no_speech_and_no_band(samples):
    assert only_speech(samples.astype(np.float32), 16000)[1] == 0
    assert bandwidth(samples.astype(np.float32), 16000) == 0


def test_a_synthetic_voice_is_heard_alike_by_several_threads():
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(only_speech, [VOICE] * 4, [8000] * 4))
    assert all(kept is VOICE and seconds == answers[0][1] > 2.5 for kept, seconds in answers)


@needs_shared("librispeech-16k")
@pytest.mark.parametrize("corpus", ["librispeech-8k", "librispeech-16k", "an4"])
def test_real_speech_is_kept_whole_heard_in_noise_and_has_its_band(corpus):
    for samples, rate in some(corpus, 10):
        kept, seconds = only_speech(samples, rate)
        assert kept is samples
        assert only_speech(0.03 * samples, rate)[1] == pytest.approx(seconds, abs=0.1)
        assert only_speech(noisy(samples, rate, 10), rate)[1] > 0.6 * seconds
        assert is_wide(samples, rate) == (rate == 16000) != is_narrow(samples, rate)


@needs_shared("cases")
def test_of_a_second_of_speech_and_other_sounds_only_that_second_is_kept():
    speech, rate = soundfile.read(SHARED / "cases/audio/plain.flac", dtype="float32")
    others = [0.3 * sound for sound in sounds(rate).values()]
    for path in sorted((SHARED / "cases/no-voice").iterdir()):
        others.append(soxr.resample(*soundfile.read(path, dtype="float32"), rate))
        assert only_speech(others[-1], rate)[1] == 0
    for other in others:
        kept, seconds = only_speech(np.append(speech[rate : 2 * rate], other), rate)
        analyser = Analyser(MfccOptions())
        analyser.feed(soxr.resample(kept, rate, 8000))
        scored = make_features(analyser.cepstra(), MfccOptions())
        assert 0.5 < seconds < 1.25 and 50 < len(scored) < 125


@pytest.mark.parametrize("edge", [2000, 4000, 6000])
def test_the_band_of_filtered_bursts(random, edge):
    bursts = random.normal(0, 0.1, 48000) * np.sin(np.arange(48000) / 1000) ** 2
    samples = soxr.resample(soxr.resample(bursts, 16000, 2 * edge), 2 * edge, 16000)
    assert edge <= bandwidth(samples, 16000) <= edge + 500


@pytest.mark.parametrize("rate", [16000, 48000])
def test_upsampled_telephone_audio_stays_narrow(rate):
    samples, coded = soxr.resample(VOICE, 8000, rate), io.BytesIO()
    soundfile.write(coded, samples, rate, format="MP3")
    coded.seek(0)
    rounded = np.round(0.03 * samples * 2**15) / 2**15
    clipped = samples.clip(-0.7 * samples.max(), 0.7 * samples.max())
    for changed in (rounded, clipped, noisy(samples, rate, 35), soundfile.read(coded)[0]):
        for part in (changed, changed[: 2 * rate]):
            assert is_narrow(part, rate) and not is_wide(part, rate)
    drowned = noisy(samples, rate, 0)
    assert not is_narrow(drowned, rate) and not is_wide(drowned, rate)


def test_the_names_of_degradations():
    assert parse_degradation("test-2s") == parse_degradation("cut-2.0s") == Degradation("cut", 2)
    assert parse_degradation("noise--2.5db") == Degradation("noise", -2.5)
    for name in ("main", "test-0s", "test-s", "noise-10", "noise-nandb", "reverb2"):
        assert parse_degradation(name) is None


@pytest.mark.parametrize("name", ["test-2s", "noise-10db", "reverb", "telephone", "filter"])
def test_a_degradation_repeats_and_survives_silence_and_scraps(name):
    degradation = parse_degradation(name)
    first, second = (degrade(VOICE, 8000, degradation, 3) for _ in range(2))
    assert first.dtype == np.float32 and np.array_equal(first, second)
    assert len(first) == (16000 if name == "test-2s" else len(VOICE))
    for samples in (VOICE[:0], VOICE[:3], np.zeros(999)):
        changed = degrade(samples, 8000, degradation, 3)
        assert len(changed) == len(samples) and np.isfinite(changed).all()


def test_a_cut_holds_speech(random):
    samples = random.normal(0, 1e-4, 80000)
    samples[50000:66000] += random.normal(0, 0.1, 16000)
    assert degrade(samples, 8000, Degradation("cut", 2), 0).std() == pytest.approx(0.1, rel=0.02)


@pytest.mark.parametrize("decibels", [-5, 10.5])
def test_noise_has_the_ratio_that_was_asked_for(decibels):
    talk = babble([speak(name, "m", "x", 2) for name in "abc"], 1.5, 8000, 0)
    assert len(talk) == 12000
    for noise in (None, talk, np.append(np.zeros(999_999), talk)):
        added = degrade(VOICE, 8000, Degradation("noise", decibels), 1, noise) - VOICE
        ratio = np.sum(VOICE**2) / np.sum(added**2)
        assert 10 * np.log10(ratio) == pytest.approx(decibels, abs=0.01)
    with pytest.raises(UserError, match="silent"):
        degrade(VOICE, 8000, Degradation("noise", decibels), 1, np.zeros(5))


def test_a_click_rings_on_in_a_room():
    heard = degrade(signal.unit_impulse(8000), 8000, Degradation("reverb"), 3)
    to_come = np.cumsum(heard[::-1] ** 2)[::-1]
    assert to_come[0] == pytest.approx(1, abs=1e-3)
    assert 0.05 < np.argmax(to_come < 0.01) / 8000 < 0.35  # The time to fade by 20 dB.


def test_a_telephone_passes_only_its_band(random):
    white = random.normal(0, 0.1, 64000)
    hertz, power = signal.welch(degrade(white, 16000, Degradation("telephone"), 0), 16000)
    level = 10 * np.log10(power / signal.welch(white, 16000)[1])
    assert (abs(level[(hertz > 500) & (hertz < 2500)]) < 6).all()
    assert (level[(hertz == 125) | (hertz > 3800)] < -20).all()
