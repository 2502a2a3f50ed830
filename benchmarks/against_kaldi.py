#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

dfasv against Kaldi's programs (on the PATH) and scikit-learn, on the same cores and WAV files.

After the features, Kaldi is given ours, so that both sides work on the same frames. Commands that
take seconds are run three times, and the median counts.
"""

import timeit
from pathlib import Path

import numpy as np
from corpora import as_wav, multiply
from timing import (
    KALDI,
    Cost,
    apart,
    benchmark_parser,
    median,
    megabytes_in,
    min_dcf,
    private_recipe,
    timed,
)

from dfasv.commands import run
from dfasv.formats.archives import Archive, read_gmm
from dfasv.formats.datadir import SETS, DataDir
from dfasv.maths.gmm import side_by_side
from dfasv.maths.scoring import Frames, linear_form, score
from dfasv.maths.selection import align, best_gaussians, expect

STEPS = {  # Kaldi's step: our script, and what it writes
    "features": ("02_make_features.py", "features"),
    "ubm": ("03_train_ubm.py", "ubm"),
    "select": ("03_select_gaussians.py", "frames"),
    "enroll": ("04_enroll.py --adapter=none", "models"),
    "score": ("07_score.py --adapter=none", "scores"),
}


def show(name: str, ours: Cost, peer: Cost) -> None:
    own, theirs = (f"{cost.seconds:6.2f} s {cost.megabytes:4.0f} MB" for cost in (ours, peer))
    ratio = peer.seconds / ours.seconds
    print(f"{name:26} dfasv {own}, peer {theirs}: {ratio:5.2f} times", flush=True)


def held_out(gender: str) -> np.ndarray:
    features = Archive(Path("exp/b/features/enroll/feats.scp"))
    data = DataDir(Path("data/b/enroll"))
    own = (keys for speaker, keys in data.utterances.items() if data.genders[speaker] == gender)
    return np.concatenate([features[key][::5] for keys in own for key in keys])


def kernels(gender: str) -> None:
    ubm, features = read_gmm(Path(f"exp/b/ubm/{gender}/final.dubm")), held_out(gender)[:51200]
    blocks = np.array_split(side_by_side(features, features**2, 1.0), len(features) // 256)
    frames, model = Frames.of(features, *align(ubm, features, 5)), linear_form(ubm, ubm.means + 0.1)
    columns, chosen = ubm.coefficients.T.copy(), model[:5].T.copy()

    def products(count: int) -> None:
        for block in blocks:
            likelihoods = block @ columns
            if count == 2:
                np.matmul(likelihoods.T, block)

    pairs = {
        "EM": (lambda: expect(ubm, features), lambda: products(2)),
        "top-5": (lambda: best_gaussians(ubm, features, 5), lambda: products(1)),
        "scoring": (lambda: score(frames, model), lambda: frames.rows @ chosen),
    }
    for name, pair in pairs.items():
        own, bare = (1e6 * min(timeit.repeat(f, number=1)) / len(features) for f in pair)
        print(f"{name} kernel: {own:.3f} µs a frame, {own / bare:.2f} times its matrix products")


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--nj", type=int, default=2)
    parser.add_argument("--copies", type=int, default=1, help="of the corpus; above 1, only totals")
    given = parser.parse()
    private_recipe(given.work)
    apart(as_wav, given.data, Path("wav"))
    apart(multiply, Path("wav"), Path("copies"), dict.fromkeys(SETS, given.copies))
    whole = f"./run.sh --corpus=kaldi --adapter=none --stop-stage=7 --nj={given.nj}".split()
    timed(*whole, "--corpus-dir=wav", "--name=first")  # compiles the kernels
    total = median(*whole, "--corpus-dir=copies", "--name=b", anew=["data/b", "exp/b"])
    print(f"audio to MAP scores: {total.seconds:.2f} s, {megabytes_in('exp/b'):.0f} MB on disk")

    ours, theirs = ("--nj", given.nj, "data/b", "exp/b"), ("data/b", "kaldi", given.nj)
    peers = []
    for step, (script, output) in STEPS.items():
        peers.append(median(KALDI, step, *theirs))
        if given.copies == 1 or step == "features":
            own = median(*f"steps/{script}".split(), *ours, anew=[f"exp/b/{output}"])
            show(step, own, peers[-1])
        if step == "features":
            timed(KALDI, "lists", *theirs, FEATURES=str(Path("exp/b/features").resolve()))
    peer = Cost(sum(cost.seconds for cost in peers), max(cost.megabytes for cost in peers))
    show("audio to MAP scores", total, peer)
    for side, scores in (("dfasv", "exp/b/scores/map/scores"), ("Kaldi", "kaldi/scores")):
        print(f"minDCF of {side}: {min_dcf('data/b/trials', scores)}")
    if given.copies > 1:
        return

    one_pass = "benchmarks/em_pass.py", "b", "--nj", given.nj
    own = median(*one_pass)
    show("one EM pass, Kaldi", own, median(KALDI, "em", *theirs))
    show("one EM pass, scikit-learn", own, median(*one_pass, "--scikit-learn"))
    genders = sorted(set(DataDir(Path("data/b/enroll")).genders.values()))
    for gender in genders:
        speech, models = held_out(gender), (f"exp/b/ubm/{gender}/final", f"kaldi/{gender}")
        fits = [expect(read_gmm(Path(f"{m}.dubm")), speech)[1] / len(speech) for m in models]
        print(f"held-out log-likelihood, {gender}: dfasv {fits[0]:.3f}, Kaldi {fits[1]:.3f}")
    kernels(genders[-1])


if __name__ == "__main__":
    run(main)
