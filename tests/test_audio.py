import struct
import subprocess

import numpy as np
import pytest
import soundfile
import soxr

from dfasv.formats import audio, decoding, sources
from dfasv.formats.containers import BadAudio
from dfasv.formats.datadir import Segment
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.voices import speak
from dfasv.running.frontend import analyse
from helpers import SHARED, needs, needs_shared, write

VOICE, OTHER = (speak(name, name[0], "one", 6) for name in ("m1", "f2"))


def read(entry, channel=None):
    with audio.open_audio(sources.parse_source(str(entry))) as recording:
        return np.concatenate(list(recording.samples(8000, [channel])))[:, 0]


def saved(path, samples=VOICE, rate=8000, **how):
    soundfile.write(path, samples, rate, **how)
    return path


@pytest.mark.parametrize("rate", [8000, 48000])
@pytest.mark.parametrize(
    ("kind", "coding", "error"),
    [("WAV", c, 0.03) for c in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "ULAW", "ALAW")]
    + [
        ("WAV", "PCM_U8", 0.2),
        ("WAV", "GSM610", 0.5),
        ("RF64", "PCM_16", 0.02),
        ("NIST", "PCM_16", 0.02),
        ("NIST", "ULAW", 0.03),
    ]
    + [
        ("FLAC", "PCM_16", 0.02),
        ("OGG", "VORBIS", 0.3),
        ("OGG", "OPUS", 0.5),
        ("MP3", "MPEG_LAYER_III", 0.3),
    ],
)
def test_every_format_gives_one_scale_and_rate_and_truncation_is_caught(
    tmp_path, kind, coding, error, rate
):
    path = saved(
        tmp_path / "A B.AUDIO", soxr.resample(VOICE, 8000, rate), rate, format=kind, subtype=coding
    )
    assert np.std(read(path)[: len(VOICE)] - VOICE) < (error + 0.04 * (rate > 8000)) * VOICE.std()
    write(path, path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(BadAudio):
        read(path)


def test_empty_missing_and_non_finite(tmp_path):
    for entry, message in (
        (write(tmp_path / "a.wav", ""), "empty"),
        (write(tmp_path / "b.wav", "not audio at all, just text"), "not audio"),
        (saved(tmp_path / "c.wav", VOICE[:0]), "empty"),
        (saved(tmp_path / "d.wav", np.append(VOICE, np.nan), subtype="FLOAT"), "not finite"),
        (saved(tmp_path / "e.wav", rate=4000), "below 8000"),
        (tmp_path / "f.wav", "no such file"),
        (
            f"cat {saved(tmp_path / 'g.wav')}; echo oh dear >&2; exit 3 |",
            "cat .* status 3: oh dear",
        ),
    ):
        with pytest.raises(BadAudio, match=message):
            read(entry)


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_pipes_with_placeholder_lengths(tmp_path, length):
    whole = saved(tmp_path / "a.wav").read_bytes()
    write(tmp_path / "b.wav", whole[:40] + struct.pack("<I", length) + whole[44:])
    assert np.array_equal(read(f"cat {tmp_path}/b.wav |"), read(tmp_path / "a.wav"))


@needs("sox")
@needs("ffmpeg")
def test_sox_and_m4a(tmp_path, monkeypatch):
    flac = saved(tmp_path / "a.flac")
    assert np.array_equal(read(f"sox {flac} -t wav - |"), read(flac))
    subprocess.run(["ffmpeg", "-v", "error", "-i", flac, tmp_path / "a.m4a"], check=True)
    assert np.corrcoef(read(tmp_path / "a.m4a")[: len(VOICE)], VOICE)[0, 1] > 0.95
    monkeypatch.setenv("PATH", "")
    with pytest.raises(BadAudio, match="ffmpeg; install it"):
        read(tmp_path / "a.m4a")


@needs("ffmpeg")
@pytest.mark.parametrize(
    "options", ["-q:a 2 -write_xing 0 -f mp3", "-q:a 2 -f mp3", "-f flac", "-f ipod", "-f adts"]
)
def test_compressed_audio_is_read_whole_across_blocks(tmp_path, monkeypatch, options):
    monkeypatch.setattr(audio, "BLOCK", 5000)
    # The loud start makes the first frame large, so a length guessed from it is too short.
    samples = np.r_[np.random.default_rng(0).uniform(-0.5, 0.5, 4000), np.zeros(40000), VOICE]
    path = tmp_path / ("b.aac" if "adts" in options else "b.raw")
    convert = f"ffmpeg -v error -i {saved(tmp_path / 'a.wav', samples)} {options}"
    subprocess.run(f"{convert} {'- >' * ('flac' in options)}{path}", shell=True, check=True)
    decoded = read(f"ffmpeg -v error -i file:/dev/stdin -f wav - <{path} |")
    for entry in (path, f"cat {path} |")[: 2 - ("adts" in options)]:
        ours = read(entry)
        lag = len(ours) - len(decoded)  # ffmpeg drops an MP3 encoder's delay
        assert 0 <= lag < 1200 and np.abs(ours[lag:] - decoded).max() < 1e-3
    assert audio.seconds_of(sources.Source(str(path))) == pytest.approx(len(ours) / 8000)


def test_entries_as_kaldi_recipes_write_them(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    sphere = saved(tmp_path / "a.sph", format="NIST")
    assert np.array_equal(read("sph2pipe -f wav ~/*.sph |"), read(sphere))
    wav = saved(tmp_path / "a.wav")
    assert np.array_equal(read(f"(cat {wav}; yes) | head -c {wav.stat().st_size} |"), read(wav))
    for entry, cure in ((f"sph2pipe -t 50:60 {sphere} |", "START:END"), (f"{wav}:2", "wav-copy")):
        with pytest.raises(BadAudio, match=cure):
            read(entry)


def test_stereo_is_mixed_but_a_call_is_not(tmp_path):
    np.testing.assert_allclose(
        read(saved(tmp_path / "a.wav", np.c_[VOICE, VOICE / 2])), 0.75 * VOICE, atol=1e-4
    )
    first = np.arange(len(VOICE)) // 8000 % 2
    sphere = saved(tmp_path / "b c.sph", np.c_[VOICE, OTHER], format="NIST")
    for path in (sphere, saved(tmp_path / "c.wav", np.c_[VOICE * first, OTHER * (1 - first)])):
        with pytest.raises(BadAudio, match="sides of a call; name one"):
            read(path)
    for samples in (read(sphere, 1), read(f"/no/such/sph2pipe -f wav -p -c 2 '{sphere}' |")):
        np.testing.assert_allclose(samples, OTHER, atol=1e-4)
    np.testing.assert_allclose(
        read(f"sph2pipe -c 1 -t 1:2 '{sphere}' |"), VOICE[8000:16000], atol=1e-4
    )
    with pytest.raises(BadAudio, match="only 2 channel"):
        read(sphere, 2)


@needs_shared("shorten")
def test_shorten(tmp_path):
    folder = SHARED / "shorten"
    for name, channel in (("pcm-mono", 0), ("pcm-stereo", 1)):
        samples, _ = soundfile.read(folder / f"{name}.wav", always_2d=True)
        assert np.array_equal(read(folder / f"{name}.sph", channel), samples[:, channel])
    samples, _ = soundfile.read(
        folder / "ulaw-mono.ulaw", format="RAW", subtype="ULAW", samplerate=8000, channels=1
    )
    assert np.array_equal(read(folder / "ulaw-mono.sph"), samples)
    whole = (folder / "pcm-mono.sph").read_bytes()
    with pytest.raises(BadAudio):
        read(write(tmp_path / "cut.sph", whole[: (len(whole) + 1024) // 2]))


def test_segments_round_to_samples_and_decode_once(tmp_path):
    path, end = saved(tmp_path / "a.wav"), len(VOICE) / 8000
    source = sources.Source(command=f"echo >> {tmp_path}/calls; cat {path}")
    spans = [(2.01, 3.5), (1, -1), (1, end + 0.4), (1, end + 0.6)]
    middle, rest, over, past = analyse(
        source, [Segment("r", *span) for span in spans], MfccOptions()
    )
    cut = saved(tmp_path / "b.wav", soundfile.read(path, dtype="int16")[0][16080:28000])
    assert np.array_equal(
        middle, analyse(sources.Source(str(cut)), [Segment("r")], MfccOptions())[0]
    )
    assert np.array_equal(rest, over) and "past the recording's end" in str(past)
    assert (tmp_path / "calls").read_text() == "\n"


def test_limits_are_refused_at_once(tmp_path, monkeypatch):
    header, size = saved(tmp_path / "a.wav").read_bytes()[:40], 7 * 3600 * 16000
    with write(tmp_path / "a.wav", header + struct.pack("<I", size)).open("r+b") as stream:
        stream.truncate(44 + size)
    with pytest.raises(BadAudio, match="limit of 6 hours"):
        read(tmp_path / "a.wav")
    monkeypatch.setattr(decoding, "LARGEST_PIPE", 10**6)
    with pytest.raises(BadAudio, match="more than the limit"):
        read("yes |")
