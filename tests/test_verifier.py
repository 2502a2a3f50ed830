"""The verifier's commands and Python interface, on a folder of voices."""

import dataclasses
import json
import stat
import subprocess
import sys
import warnings

import numpy as np
import pytest
import soundfile

from dfasv.api import EnrollmentWarning, UserError, Verifier
from dfasv.maths.bandwidth import Band
from dfasv.systems.copies import degraded
from dfasv.systems.front_end import main_band
from dfasv.systems.recordings import Audio
from dfasv.verifying.hearing import clips_of, hear
from dfasv.verifying.voices import Voices
from helpers import ENVIRONMENT, SHARED, free_port, needs_shared, write

DFASV = sys.executable, "-c", "from dfasv.cli import main; main()"
READERS = {"ada": "1630", "bob": "1255", "eve": "116"}  # whom no ready-made model has heard


def start(*words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([*DFASV, *map(str, words)], env=ENVIRONMENT, **pipes)


def dfasv(*words, status=0):
    process = start(*words)
    output = process.communicate()[0]
    assert process.returncode == status and "Traceback" not in output, output
    return output


def said_by(name):
    """A reader's longest recordings of one chapter."""
    chapters = sorted((SHARED / "librispeech-16k/dev-other" / READERS[name]).iterdir())
    files = max((list(chapter.iterdir()) for chapter in chapters), key=len)
    return sorted(files, key=lambda file: -file.stat().st_size)


@pytest.fixture
def voices(tmp_path, bundle, tiny):
    verifier = Verifier(tmp_path / "voices", model=bundle)
    verifier.enroll("ada", sorted(tiny.glob("my audio/ft0-*")))
    return verifier


@needs_shared("librispeech-16k")
def test_colleagues_are_told_apart_with_no_training(tmp_path):
    place, (ada, bob, eve) = tmp_path / "voices", map(said_by, READERS)
    assert "warning" not in dfasv("enroll", place, "ada", *ada[:3], "--model", "gmm")
    dfasv("enroll", place, "bob", *bob[:3])
    assert dfasv("list", place) == "ada\nbob\n"
    verdict = json.loads(dfasv("verify", place, "ada", ada[3], "--false-accepts=0.01", "--json"))
    assert verdict["decision"] == "accept" and verdict["system"] == "gmm"
    assert dfasv("identify", place, bob[3]).startswith("bob\n")
    assert dfasv("identify", place, eve[0], status=1).startswith("nobody\n")
    assert dfasv("same", "--model=gmm", eve[0], eve[1]).startswith("same")

    verifier = Verifier(place)
    assert not verifier.verify("ada", bob[3]).accepted
    assert verifier.verify("bob", bob[3]) and not verifier.verify("ada", bob[3])
    assert verifier.same(ada[0], bob[0]) == verifier.same(bob[0], ada[0])
    alone, among_two = verifier.verify("bob", bob[3], 0.005), verifier.identify(bob[3], 0.01)[0]
    assert among_two.threshold == pytest.approx(alone.threshold)
    with pytest.warns(EnrollmentWarning, match=f"not sound like one person: \\S*{bob[0].name} "):
        verifier.enroll("mixed", [*eve[:3], bob[0]])
    dfasv("forget", place, "ada")
    assert verifier.speakers() == ["bob", "mixed"]


@needs_shared("cases")
def test_sounds_without_a_voice_are_no_one(tmp_path, finished):
    gmm, speech = Verifier(tmp_path / "voices", model="gmm"), said_by("bob")[0]
    gmm.enroll("ada", said_by("ada")[:2])
    for sound in sorted((SHARED / "cases/no-voice").iterdir()):
        for attempt in (
            lambda sound=sound: gmm.enroll("x", sound),
            lambda sound=sound: gmm.verify("ada", sound),
            lambda sound=sound: Verifier(finished.exp).verify("ft0", sound),
        ):
            with pytest.raises(UserError, match="no speech"):
                attempt()
        samples, rate = soundfile.read(sound)
        start = soundfile.read(speech)[0][8000:40000][:: 16000 // rate]
        verdict = gmm.verify("ada", (np.concatenate([start, samples]), rate))
        assert not verdict.accepted and verdict.speech_seconds < 2.5


@needs_shared("cases")
def test_a_call_is_refused_until_a_side_is_named(tmp_path):
    call = SHARED / "cases/audio/two-people-with-crosstalk.flac"
    assert "--channel left" in dfasv("same", "--model=gmm", call, call, status=2)
    dfasv("same", "--model=gmm", "--channel=left", call, call)


def test_arrays_of_any_type_and_layout_score_as_the_file(voices, tiny):
    file = tiny / "my audio/ft1-test0.wav"
    expected, (whole, rate) = voices.score("ada", file), soundfile.read(file, dtype="int16")
    floats = whole / 32768
    for samples in (
        whole,
        floats,
        whole.tolist(),
        whole.astype(np.int32) << 16,
        np.column_stack([floats, floats]),
        np.stack([floats, floats]),
        floats[:, None].astype(np.float32),
    ):
        assert voices.score("ada", (samples, rate)) == pytest.approx(expected, abs=1e-4)
    for audio, message in (
        (floats, "no rate"),
        ((floats, None), "whole Hz"),
        ((floats, float("nan")), "whole Hz"),
        ((floats, float("inf")), "whole Hz"),
        ((floats, 8), "at least 8000"),
        ((rate, floats), "whole Hz"),
        ((floats.reshape(-1, 4, 2), rate), "the shape"),
        ((floats.reshape(-1, 40), rate), "the shape"),
        ((floats * np.nan, rate), "not finite"),
        ((floats * 1j, rate), "integers or floats"),
        ([], "a path"),
    ):
        with pytest.raises(UserError, match=message):
            voices.verify("ada", audio)
    with pytest.raises(UserError, match="between 0 and 1"):
        voices.verify("ada", file, false_accepts=1)


@pytest.mark.parametrize("in_experiment", [False, True])
def test_added_recordings_count_as_if_given_at_once(voices, copied, tiny, in_experiment):
    verifier = Verifier(copied.exp) if in_experiment else voices
    first, second, test = sorted(tiny.glob("my audio/mt1-*"))[:3]
    with pytest.warns(EnrollmentWarning, match="is short"):
        verifier.enroll("whole", [first, second], "m")
        verifier.enroll("parts", first, "m")
        verifier.enroll("parts", soundfile.read(second), add=True)
    whole, parts = (verifier.verify(name, test) for name in ("whole", "parts"))
    assert parts.llr == pytest.approx(whole.llr, abs=1e-4)
    with pytest.warns(EnrollmentWarning, match="is short"):  # A second copy adds nothing.
        verifier.enroll("parts", second, add=True)
    assert verifier.verify("parts", [test, soundfile.read(test)]) == parts


def test_slips_in_a_command_are_named(voices, tmp_path, tiny):
    place, files = tmp_path / "voices", sorted(tiny.glob("my audio/ft0-*"))
    assert "name before their files" in dfasv("enroll", place, *files, status=2)
    assert "0.01 for 1%" in dfasv("verify", place, "ada", files[0], "--false-accepts=1%", status=2)
    with pytest.raises(UserError, match="did you mean ada.*dfasv list"):
        voices.forget("adah")
    with pytest.warns(EnrollmentWarning, match="a new person .did you mean ada"):
        voices.enroll("adah", files, add=True)


def test_a_folder_of_voices_is_private_and_forgets_without_a_trace(voices, tmp_path, tiny, bundle):
    place = tmp_path / "voices"
    before = {path: path.read_bytes() for path in place.rglob("*") if path.is_file()}
    voices.enroll("../Zoë", sorted(tiny.glob("my audio/ft1-*")))
    assert voices.speakers() == ["../Zoë", "ada"]
    assert not any(stat.S_IMODE(p.stat().st_mode) & 0o077 for p in [place, *place.rglob("*")])
    write(place / "speakers/.left.npz.1.dfasv-part", "what a killed writer left")
    voices.forget("../Zoë")
    assert {path: path.read_bytes() for path in place.rglob("*") if path.is_file()} == before
    for attempt, message in (
        (lambda: voices.forget("adda"), "did you mean ada"),
        (lambda: Verifier(place, model="gmm"), "holds voices for the model tiny"),
        (lambda: Verifier(tiny), "neither a folder of voices nor an experiment"),
        (lambda: Verifier(tmp_path / "typo").speakers(), "holds no voices"),
    ):
        with pytest.raises(UserError, match=message):
            attempt()
    assert Verifier(place, model=bundle).speakers() == ["ada"] and not (tmp_path / "typo").exists()
    write(place / "voices.json", '{"format": 9, "model": "x"}')
    with pytest.raises(UserError, match="a newer dfasv"):
        Verifier(place)


def test_a_users_folder_with_our_names_in_it_is_not_taken_over(tmp_path, tiny):
    own = write(tmp_path / "work/model.dfasv", "my bundle")
    with pytest.raises(UserError, match="neither a folder of voices"):
        Verifier(own.parent, model="gmm").enroll("ada", tiny / "my audio/ft0-enroll0.wav")
    assert own.read_text() == "my bundle"


@pytest.mark.parametrize("in_experiment", [False, True])
def test_of_two_who_enroll_at_once_under_one_name_one_is_refused(
    tmp_path, copied, bundle, tiny, in_experiment
):
    place = [copied.exp] if in_experiment else [tmp_path / "voices", f"--model={bundle}"]
    files = [tiny / f"my audio/{speaker}-enroll0.wav" for speaker in ("ft0", "mt0")]
    processes = [start("enroll", *place, "ada", file) for file in files]
    outputs = [process.communicate()[0] for process in processes]
    statuses = [process.returncode for process in processes]
    assert sorted(statuses) == [0, 2] and "enrolled already" in outputs[statuses.index(2)]
    scores = [Verifier(place[0]).score("ada", file) for file in files]
    assert np.argmax(scores) == statuses.index(0)


def test_an_experiment_takes_todays_costs_and_keeps_its_speakers_private(copied, tiny):
    verifier, test = Verifier(copied.exp), tiny / "my audio/ft0-test0.wav"
    write(copied.folder / "conf/cost.conf", "--c-miss=1\n--p-target=0.5\n")
    assert verifier.verify("ft0", test).threshold == 0
    with warnings.catch_warnings(action="ignore"):
        verifier.enroll("ada", test)
    kept = [copied.exp / "speakers", *copied.exp.glob("speakers/**/*")]
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in kept)
    assert len(verifier.identify(test)) == 9
    verifier.forget("ada")
    assert [path.name for path in (copied.exp / "speakers").iterdir()] == [".lock"]


def test_a_band_is_told_from_the_sound_and_refused_without_a_calibration():
    wide = Audio(*soundfile.read(said_by("bob")[0]))
    narrow = wide.at(8000)
    for audio, band in zip((wide, narrow, degraded(narrow, "telephone", None)), Band, strict=True):
        assert main_band([audio.at(48000)]) == band
    engine = Voices(None, "gmm").engine()
    heard = hear(clips_of((narrow.at(16000).samples, 16000), None))
    assert engine.band(heard) == Band.NARROW
    wide_only = dataclasses.replace(engine.calibration, bands=(Band.WIDE,))
    with pytest.raises(UserError, match="telephone-band audio.*was not calibrated for it"):
        engine._replace(calibration=wide_only).voiceprint(heard)


@needs_shared("models/campplus.onnx")
def test_the_ready_made_network_is_known_by_its_probe(tmp_path):
    import onnx

    network, (ada, bob, _) = SHARED / "models/campplus.onnx", map(said_by, READERS)
    Verifier(tmp_path / "voices", model=network).enroll("ada", ada[:2])
    verifier = Verifier(tmp_path / "voices", model="campplus")  # it has its copy, and needs no hub
    assert verifier.verify("ada", ada[2]).accepted and not verifier.verify("ada", bob[0]).accepted
    other = onnx.load(network)
    weights = max(other.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    weights.raw_data = np.frombuffer(weights.raw_data, "f4")[::-1].tobytes()
    onnx.save(other, tmp_path / "other.onnx")
    with pytest.raises(UserError, match="is not the CAM\\+\\+ network"):
        Verifier(model=tmp_path / "other.onnx")


def test_an_unreachable_hub_names_the_model_that_needs_none(tmp_path, tiny, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "HF_HOME", str(tmp_path))
    monkeypatch.setitem(ENVIRONMENT, "HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    file = tiny / "my audio/ft0-enroll0.wav"
    assert "--model gmm" in dfasv("enroll", tmp_path / "voices", "ada", file, status=2)
    assert not (tmp_path / "voices").exists()
