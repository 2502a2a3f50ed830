import struct
import subprocess

import av
import numpy as np
import pytest
import soundfile
import soxr

from dfasv.formats import audio, decoding, sources
from dfasv.formats.containers import BadAudio, TwoSides
from dfasv.formats.datadir import Segment
from dfasv.maths.voices import speak
from dfasv.systems.recordings import read_segments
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
    monkeypatch.setenv("PATH", "")  # No program is needed.
    assert len(read(tmp_path / "a.m4a")) == pytest.approx(len(VOICE), abs=1024)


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
    for entry in (path, f"cat {path} |"):
        ours = read(entry)
        if "ipod" in options:  # Older versions of ffmpeg keep the padding of the last frame.
            decoded = decoded[: max(len(ours), len(samples))]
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
        with pytest.raises(TwoSides):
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
    middle, rest, over, past = read_segments(source, [Segment("r", *span) for span in spans])
    assert np.array_equal(middle.samples, read(path)[16080:28000])
    assert np.array_equal(rest.samples, over.samples) and "past the recording's end" in str(past)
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


def test_sph2pipe_gives_a_mono_file_for_either_side(tmp_path):
    sphere = saved(tmp_path / "a$b.sph", format="NIST")
    assert np.array_equal(read(f"sph2pipe -f wav -p -c 2 '{sphere}' |"), read(sphere))
    for entry, channel in ((sphere, 1), (f"sph2pipe -c 3 '{sphere}' |", None)):
        with pytest.raises(BadAudio, match="only 1 channel"):
            read(entry, channel)


@needs_shared("cases")
@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("q-at-byte-36.aac", 10.24),
        ("browser.webm", 4),
        ("browser-named.wav", 4),
        ("phone.amr", 4),
        ("phone.mp4", 4),
        ("phone-with-silence-frames.3gp", 8),
    ],
)
def test_browsers_and_phones_are_read_whole(name, seconds):
    samples = read(SHARED / "cases/audio" / name)
    assert len(samples) / 8000 == pytest.approx(seconds, abs=0.07) and samples.std() > 0.005


def encoded(path, codec, kind=None, **options):
    with av.open(path, "w", kind, options) as container:
        track = container.add_stream(codec, rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(VOICE[None].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        container.mux([*track.encode(frame), *track.encode(None)])
    return path


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.mka", "flac", {}), ("a.m4a", "alac", {"movflags": "faststart"}), ("a.oga", "flac", {})],
)
def test_the_general_decoder_is_exact_and_checks_the_length(tmp_path, name, codec, options):
    path = encoded(tmp_path / name, codec, **options)
    np.testing.assert_allclose(read(path), VOICE, atol=2**-14)
    write(path, path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(BadAudio, match="cut short"):
        read(path)


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(read(encoded(tmp_path / "a.aac", "aac", "adts"))) >= len(VOICE)
    for name, text in (
        ("a.ffconcat", "ffconcat version 1.0\nfile a.aac\n"),
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\na.aac\n#EXT-X-ENDLIST\n"),
    ):
        with av.open(write(tmp_path / name, text)) as unguarded:
            assert next(unguarded.decode(audio=0)).samples
        with pytest.raises(BadAudio):
            read(tmp_path / name)


def test_an_inverted_channel_does_not_cancel_the_other(tmp_path, monkeypatch):
    monkeypatch.setattr(audio, "BLOCK", 5000)
    late = np.r_[np.zeros(12000), VOICE]
    np.testing.assert_allclose(read(saved(tmp_path / "a.wav", np.c_[late, -late])), late, atol=1e-4)
    offset = saved(tmp_path / "b.wav", np.c_[VOICE / 9 + 0.2, VOICE / 9 - 0.2])
    np.testing.assert_allclose(read(offset), VOICE / 9, atol=1e-4)


@pytest.mark.parametrize("leak", [0.1, 0.25, 0.45])
def test_crosstalk_does_not_hide_a_second_person(tmp_path, random, leak):
    first, second = np.r_[VOICE, 0 * OTHER], np.r_[0 * VOICE, OTHER]
    call = np.c_[first + leak * second, second + leak * first]
    with pytest.raises(TwoSides):
        read(saved(tmp_path / "a.wav", call))
    hiss = random.normal(0, leak * VOICE.std(), len(VOICE))
    for other_channel in (hiss, VOICE * leak + hiss):
        assert len(read(saved(tmp_path / "b.wav", np.c_[VOICE, other_channel]))) == len(VOICE)


@needs_shared("cases")
def test_the_stereo_cases():
    cases = SHARED / "cases/audio"
    assert np.array_equal(read(cases / "one-channel-inverted.flac"), read(cases / "plain.flac"))
    with pytest.raises(TwoSides):
        read(cases / "two-people-with-crosstalk.flac")


def test_an_index_that_points_nowhere_prints_no_traceback(tmp_path, capfd):
    whole = encoded(tmp_path / "a.caf", "alac").read_bytes()
    size = whole.index(b"data") + 4
    with pytest.raises(BadAudio):
        read(write(tmp_path / "b", whole[:size] + b"\x7f" + whole[size + 1 :]))
    assert "Traceback" not in capfd.readouterr().err
