#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

I-vector training and extraction against Kaldi's programs (on the PATH), from WAV files.

Both sides have the same sizes and the same kind of features, and our PLDA scores the vectors of
both. Kaldi's extractor starts at random, so it is timed with several numbers of iterations.
"""

import shutil
from pathlib import Path

from corpora import as_wav
from timing import KALDI, apart, benchmark_parser, median, min_dcf, private_recipe, timed

from dfasv.commands import listed, run
from dfasv.formats.datadir import SETS


def recipe(extractor: str, name: str, nj: int) -> list[str]:
    systems = f"--extractor={extractor} --backend=plda --enroll=none --adapter=none"
    return f"./run.sh --corpus=kaldi --corpus-dir=wav --name={name} {systems} --nj={nj}".split()


def accuracy(extractor: str, name: str, nj: int) -> str:
    timed(*recipe(extractor, name, nj), "--stop-stage=7")
    return min_dcf(f"data/{name}/trials", f"exp/{name}/scores/{extractor}+plda/scores")


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--nj", type=int, default=2)
    parser.add_argument("--iterations", type=listed(int), default=[2, 3, 5], help="Kaldi's")
    given = parser.parse()
    private_recipe(given.work)
    apart(as_wav, given.data, Path("wav"))
    cost = accuracy("ivector", "ours", given.nj)  # This also compiles the kernels.
    stage_3 = [*recipe("ivector", "ours", given.nj), "--stage=3", "--stop-stage=3"]
    ours = median(*stage_3, anew=["exp/ours/extractors", "exp/ours/vectors"])
    print(f"dfasv: {ours.seconds:.2f} s, minDCF {cost}", flush=True)

    arguments = ["data/ours", "kaldi", given.nj]
    features = median(KALDI, "ivector_features", *arguments)
    for iterations in given.iterations:
        training = timed(KALDI, "extractor", *arguments, ITERATIONS=str(iterations))
        seconds = features.seconds + training.seconds + timed(KALDI, "ivectors", *arguments).seconds
        for part in SETS:
            shutil.copy(f"kaldi/{part}.xvector.scp", f"wav/{part}/xvector.scp")
        cost = accuracy("xvector", f"kaldi-{iterations}", given.nj)
        times = f"{seconds:.2f} s, {seconds / ours.seconds:.2f} times ours"
        print(f"Kaldi, {iterations} iterations: {times}, minDCF {cost}", flush=True)


if __name__ == "__main__":
    run(main)
