#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Each stage's time and memory on a corpus of VoxCeleb's shape, with the audio cut very short.
"""

from pathlib import Path

from corpora import like_voxceleb
from timing import apart, benchmark_parser, megabytes_in, private_recipe, timed

from dfasv.commands import run


def main() -> None:
    parser = benchmark_parser(__doc__)
    add = parser.add_argument
    add("--share", type=float, default=1.0, help="of VoxCeleb's speakers, utterances and trials")
    add("--test-share", type=float, help="of the models, tests and trials; by default --share")
    add("--seconds", type=float, default=0.5, help="of each utterance")
    add("--adapter", default="none")
    add("--nj", type=int, default=2)
    given = parser.parse()
    private_recipe(given.work)
    shares = {"background": given.share, "test": given.test_share or given.share}
    apart(like_voxceleb, given.data, Path("vox"), shares, given.seconds)
    options = f"--corpus=kaldi --corpus-dir=vox --adapter={given.adapter} --nj={given.nj}"
    for stage in range(1, 9):
        cost = timed("./run.sh", *options.split(), "--stage", stage, "--stop-stage", stage)
        times = f"{cost.seconds:.0f} s, {cost.processor_seconds:.0f} s of processor time"
        print(f"stage {stage}: {times}, {cost.megabytes:.0f} MB", flush=True)
    for folder in ("exp/vox/models", "exp/vox"):
        print(f"{folder}: {megabytes_in(folder):.0f} MB on disk")


if __name__ == "__main__":
    run(main)
