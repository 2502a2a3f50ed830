"""A tiny corpus, a private copy of the recipe, and small models for the mathematics."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.special import logsumexp
from scipy.stats import norm

from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, score_pairs
from dfasv.maths.selection import align
from dfasv.maths.voices import speak

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith("DFASV_")} | {
    "DFASV_PYTHON": sys.executable,
    "PYTHONPATH": str(ROOT / "src"),
}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def needs_shared(name):
    return pytest.mark.skipif(not (SHARED / name).exists(), reason=f"../shared/{name} is absent")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def record(path, speaker, seconds=4, **how):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path, speak(speaker, speaker[0], "/".join(path.parts[-2:]), seconds), 8000, **how
    )
    return path


def make_corpus(folder):
    plan = {"background": ("b", 6, 1, 10), "enroll": ("t", 4, 2, 4), "test": ("t", 4, 3, 3)}
    for part, (role, count, takes, seconds) in plan.items():
        speakers = [f"{gender}{role}{n}" for gender in "fm" for n in range(count)]
        keys = {f"{s}-{part}{take}": s for s in speakers for take in range(takes)}
        for key, speaker in keys.items():
            record(folder / "my audio" / f"{key}.wav", speaker, seconds)
        write(folder / part / "wav.scp", "".join(f"{k} my audio/{k}.wav\n" for k in keys))
        write(folder / part / "utt2spk", "".join(f"{k} {s}\n" for k, s in keys.items()))
        write(folder / part / "spk2gender", "".join(f"{s} {s[0]}\n" for s in speakers))
    pairs = [(m, k, s) for k, s in keys.items() for m in speakers if m[0] == s[0]]
    write(folder / "trials", "".join(f"{m} {k} {'non' * (m != s)}target\n" for m, k, s in pairs))
    return folder


class Recipe:
    def __init__(self, folder, name="tiny"):
        self.folder, self.exp, self.data = folder, folder / "exp" / name, folder / "data" / name

    @classmethod
    def new(cls, folder, name="tiny"):
        for part in ("conf", "local", "steps", "utils"):
            shutil.copytree(ROOT / part, folder / part)
        for part in ("run.sh", "path.sh"):
            shutil.copy(ROOT / part, folder)
        write(folder / "conf/ubm.conf", "--num-gauss=16\n--num-iters=4\n")
        write(folder / "conf/dfa.conf", "--least-seconds=0\n")  # The tests' enrollments are short.
        write(folder / "conf/bootstrap.conf", "--replicates=50\n")
        write(folder / "conf/decisions.conf", "--cuts=2\n--filtered=0.15\n")
        return cls(folder, name)

    def start(self, *words, script="./run.sh", **how):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(
            [script, *map(str, words)], cwd=self.folder, env=ENVIRONMENT, **pipes, **how
        )

    def run(self, *words, status=0, **how):
        process = self.start(*words, **how)
        output = process.communicate(timeout=400)[0]
        assert process.returncode == status and "Traceback" not in output, output
        return output

    def refuses(self, *words, **how):
        return self.run(*words, status=2, **how)

    def score_bytes(self):
        return {path.parent.name: path.read_bytes() for path in self.exp.glob("scores/*/scores")}

    def scores(self, system):
        rows = map(str.split, self.score_bytes()[system].decode().splitlines())
        return {(model, test): float(score) for model, test, score in rows}

    def results(self):
        return (
            pd.read_csv(self.exp / "results.tsv", sep="\t")
            .query("subset == 'all'")
            .set_index("system")
        )


def made(output):
    """The folders, under data/NAME or exp/NAME, that a run made."""
    lines = [line for line in output.splitlines() if ": making " in line]
    paths = [line.partition(": making ")[2].split("/") for line in lines]
    return ["/".join(path[2:]) or {"data": "data", "exp": "report"}[path[0]] for path in paths]


def random_gmm(random, count=12, dim=4):
    shape = count, dim
    return Gmm(
        random.dirichlet(np.full(count, 5)),
        random.normal(size=shape),
        random.uniform(0.4, 1.5, shape),
    )


def log_densities(gmm, features, means=None):
    means = gmm.means if means is None else means
    return np.log(gmm.weights) + norm.logpdf(features[:, None], means, np.sqrt(gmm.variances)).sum(
        2
    )


def naive_score(ubm, means, features, index):
    own, theirs = (
        np.take_along_axis(log_densities(ubm, features, m), index.astype(int), 1)
        for m in (means, None)
    )
    return (logsumexp(own, 1) - logsumexp(theirs, 1)).mean()


def score_pair(frames, ubm, target, anti):
    """Eq. 1 for one speaker and every segment."""
    return score_pairs(frames, ubm, [(target, anti)], [np.arange(len(frames.bounds))])[0]


def frames_of(ubm, features, top=3):
    return Frames.of(features, *align(ubm, features, top))
