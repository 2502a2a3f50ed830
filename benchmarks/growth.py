#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

How each stage's time and memory grow with copies of a corpus, and what more cores gain.
"""

import shutil
from pathlib import Path

from corpora import as_wav, multiply
from timing import apart, benchmark_parser, private_recipe, timed

from dfasv.commands import listed, run
from dfasv.formats.datadir import SETS


def main() -> None:
    parser = benchmark_parser(__doc__)
    add = parser.add_argument
    add("--copies", type=listed(str), default="1:1:1,10:10:10", help="BACKGROUND:ENROLL:TEST,...")
    add("--stop-stage", type=int, default=8)
    add("--nj", type=listed(int), default="1,2")
    given = parser.parse()
    private_recipe(given.work)
    apart(as_wav, given.data, Path("wav"))
    timed("./run.sh", "--corpus=kaldi", "--corpus-dir=wav")  # compiles the kernels
    for sizes in given.copies:
        corpus = Path(sizes.replace(":", "-"))
        multiply(Path("wav"), corpus, dict(zip(SETS, map(int, sizes.split(":")), strict=True)))
        for nj in given.nj:
            command = "./run.sh", "--corpus=kaldi", f"--corpus-dir={corpus}", f"--nj={nj}"
            stages = range(1, given.stop_stage + 1)
            costs = [timed(*command, "--stage", n, "--stop-stage", n) for n in stages]
            seconds, megabytes, _ = zip(*costs, strict=True)
            print(f"copies {sizes}, --nj {nj}: {sum(seconds):.1f} s. By stage:")
            print("   s", *(f"{value:6.1f}" for value in seconds))
            print("  MB", *(f"{value:6.0f}" for value in megabytes), flush=True)
            for folder in ("data", "exp"):
                shutil.rmtree(Path(folder, corpus))


if __name__ == "__main__":
    run(main)
