"""Kaldi's own programs read what we write, and agree with what we compute."""

import re
import subprocess

import kaldiio
import numpy as np
import pytest
import soundfile
import soxr
from scipy.special import logsumexp

from dfasv.errors import UserError
from dfasv.formats.archives import Archive, read_gmm, write_ark, write_gmm
from dfasv.formats.records import Codebook, encode_selection, read_selection
from dfasv.maths.cepstra import Analyser, MfccOptions
from dfasv.maths.fbank import FbankOptions, log_mel
from dfasv.maths.features import make_features, possible_values
from dfasv.maths.gmm import Gmm, side_by_side
from dfasv.maths.selection import best_gaussians
from dfasv.maths.voices import speak
from helpers import needs, random_gmm, write

pytestmark = needs("gmm-global-info")


def kaldi(*words, cwd=None):
    return subprocess.run(
        list(map(str, words)), check=True, capture_output=True, text=True, cwd=cwd
    ).stdout


def computed_by_kaldi(program, folder, rate, seconds, *options):
    """A voice with some silence after it, on the 16-bit scale, and Kaldi's features of that."""
    voice = soxr.resample(speak("f1", "f", "one", 3), 8000, rate)
    voice += np.random.default_rng(0).normal(0, 0.003, len(voice))
    samples = np.append(20000 * voice, np.zeros(rate))[: round(seconds * rate)].astype(np.int16)
    soundfile.write(folder / "a.wav", samples, rate)
    write(folder / "list", "a a.wav\n")
    options = "--dither=0", f"--sample-frequency={rate}", *options
    kaldi(program, *options, "scp:list", "ark:out", cwd=folder)
    return samples.astype(np.float32), dict(kaldiio.load_ark(str(folder / "out")))["a"]


@pytest.mark.parametrize(
    ("rate", "window", "snip", "seconds"),
    [
        (16000, "povey", True, 3.5),
        (16000, "hamming", False, 2.004),
        (16000, "povey", False, 0.011),
        (8000, "povey", False, 2.006),
        (22050, "hamming", False, 2),
        (44100, "povey", True, 2),
    ],
)
def test_log_mel_filter_banks(tmp_path, rate, window, snip, seconds):
    flags = "--num-mel-bins=80", f"--window-type={window}", f"--snip-edges={str(snip).lower()}"
    samples, theirs = computed_by_kaldi("compute-fbank-feats", tmp_path, rate, seconds, *flags)
    ours = log_mel(samples, FbankOptions(rate, 80, window, snip))
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, atol=5e-3)


@pytest.mark.parametrize(("scale", "tolerance"), [("kaldi", 1e-3), ("mel", 0.06)])
@pytest.mark.parametrize(("rate", "top", "bins"), [(8000, 3800, 23), (16000, 7600, 40)])
def test_cepstra(tmp_path, rate, top, bins, scale, tolerance):
    """The default's triangles are straight in Hz, not in mels, which changes the cepstra little."""
    flags = ["--frame-length=32", "--window-type=hamming", "--low-freq=100", "--cepstral-lifter=0"]
    flags += ["--num-ceps=15", f"--high-freq={top}", f"--num-mel-bins={bins}"]
    samples, theirs = computed_by_kaldi("compute-mfcc-feats", tmp_path, rate, 2.5, *flags)
    options = MfccOptions(rate, high_freq=top, num_mel_bins=bins, filter_scale=scale)
    analyser = Analyser(options)
    analyser.feed(samples)
    np.testing.assert_allclose(analyser.cepstra(), theirs, atol=tolerance)


@pytest.mark.parametrize(
    "options",
    [MfccOptions(), MfccOptions(rounded=True), MfccOptions(normalization="none", rounded=True)],
)
def test_compressed_features_and_selections(tmp_path, random, options):
    analyser, codebook = Analyser(options), Codebook(possible_values(options))
    analyser.feed(speak("f1", "f", "one", 5))
    features, ubm = make_features(analyser.cepstra(), options), random_gmm(random, 40, 30)
    records = {"feats": codebook.encode(features)}
    records["ours"] = encode_selection(best_gaussians(ubm, features, 5))
    for name, record in records.items():
        write(
            tmp_path / f"{name}.scp", f"a {name}:{write_ark(tmp_path / name, {'a': record})['a']}"
        )
    share = 0.26 if options == MfccOptions(rounded=True) else 0.51
    assert len(records["feats"]) < share * features.nbytes
    assert np.array_equal(Archive(tmp_path / "feats.scp", codebook.read)["a"], features)
    assert isinstance(codebook.encode(features + np.float32(1e-3)), np.ndarray)

    write_gmm(tmp_path / "ubm", ubm)
    kaldi("copy-feats", "scp:feats.scp", "ark:plain", cwd=tmp_path)
    np.testing.assert_allclose(
        dict(kaldiio.load_ark(f"{tmp_path}/plain"))["a"], features, atol=1e-4
    )
    kaldi("gmm-gselect", "--n=5", "ubm", "ark:feats", "ark,scp:theirs,theirs.scp", cwd=tmp_path)
    ours, theirs = (Archive(tmp_path / f"{n}.scp", read_selection)["a"] for n in ("ours", "theirs"))
    assert (ours == theirs).mean() > 0.995
    kaldi("gmm-global-acc-stats", "--gselect=scp:ours.scp", "ubm", "ark:feats", "acc", cwd=tmp_path)
    write(tmp_path / "ours", (tmp_path / "ours").read_bytes()[:-1])
    with pytest.raises(UserError, match="cut short"):
        Archive(tmp_path / "ours.scp", read_selection)["a"]


def in_order(indices):
    return " ".join(sorted(indices[0][:-1].split(), key=int)) + " ;"


def test_likelihoods_selection_and_scores(finished, tmp_path):
    model, scp = finished.exp / "ubm/f/final.dubm", finished.exp / "features/test/feats.scp"
    assert "number of gaussians 16" in kaldi("gmm-global-info", model)
    kaldi("copy-feats", f"scp:{scp}", f"ark:{tmp_path}/feats")
    kaldi("gmm-global-get-frame-likes", model, f"scp:{scp}", f"ark:{tmp_path}/likes")
    ubm, ours, copies = read_gmm(model), Archive(scp), dict(kaldiio.load_ark(f"{tmp_path}/feats"))
    assert len(copies) == 24
    for key, likes in kaldiio.load_ark(f"{tmp_path}/likes"):
        assert np.array_equal(copies[key], ours[key])
        np.testing.assert_allclose(
            logsumexp(side_by_side(ours[key], ours[key] ** 2, 1.0) @ ubm.coefficients.T, 1),
            likes,
            atol=1e-3,
        )

    write_gmm(
        tmp_path / "ft0",
        Gmm(ubm.weights, Archive(finished.exp / "models/map/target.scp")["ft0"], ubm.variances),
    )
    kaldi("gmm-gselect", "--n=5", model, f"scp:{scp}", f"ark,t:{tmp_path}/top")
    # Kaldi takes a list whose ends are 4 apart for a run of neighbours, unless it is sorted.
    text = (tmp_path / "top").read_text()
    write(tmp_path / "top", re.sub(r"(?<= )[\d ]+;", in_order, text))
    own, theirs = (
        dict(
            map(
                str.split,
                kaldi(
                    "gmm-global-get-frame-likes",
                    "--average",
                    f"--gselect=ark:{tmp_path}/top",
                    m,
                    f"scp:{scp}",
                    "ark,t:-",
                ).splitlines(),
            )
        )
        for m in (tmp_path / "ft0", model)
    )
    scores = {
        test: score for (model, test), score in finished.scores("map").items() if model == "ft0"
    }
    np.testing.assert_allclose(
        list(scores.values()), [float(own[t]) - float(theirs[t]) for t in scores], atol=1e-3
    )


def test_features_that_kaldi_made(fresh, corpus):
    for part in ("background", "enroll", "test"):
        write(corpus / "list", (corpus / part / "wav.scp").read_text())
        (corpus / part / "wav.scp").unlink()
        kaldi(
            "compute-mfcc-feats",
            "--sample-frequency=8000",
            "--dither=0",
            "scp:list",
            "ark:raw",
            cwd=corpus,
        )
        kaldi(
            "copy-feats",
            "--compress",
            "ark:raw",
            f"ark,scp:{part}.ark,{part}/feats.scp",
            cwd=corpus,
        )
        kaldi("compute-vad", "ark:raw", f"ark,scp:{part}.vad,{part}/vad.scp", cwd=corpus)
    fresh.run("--corpus", "kaldi", "--corpus-dir", corpus, "--enroll-seconds", 4)
    key, vad = next(iter(kaldiio.load_ark(str(corpus / "test.vad"))))
    assert Archive(fresh.exp / "features/test/feats.scp")[key].shape == (vad.sum(), 26)
    assert fresh.results().eer["map-4s"] < 45
