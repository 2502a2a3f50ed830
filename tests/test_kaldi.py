"""Kaldi's own programs read what we write, and agree with what we compute."""

import re
import subprocess

import kaldiio
import numpy as np
from scipy.special import logsumexp

from dfasv.formats.archives import Archive, read_gmm, write_gmm
from dfasv.maths.gmm import Gmm, side_by_side
from helpers import needs, write

pytestmark = needs("gmm-global-info")


def kaldi(*words, cwd=None):
    return subprocess.run(
        list(map(str, words)), check=True, capture_output=True, text=True, cwd=cwd
    ).stdout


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
