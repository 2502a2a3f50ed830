#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && exec "$python" "$0" "$@"'
"""How each stage's time and memory grow, on copies of a corpus under new names.

The copies share their audio, so the scores mean nothing.
"""

from pathlib import Path

from timing import private_recipe, timed

from dfasv.formats.datadir import SETS
from dfasv.formats.tables import read_lines, read_pairs, write_rows
from dfasv.running.commands import Parser, listed, run
from dfasv.running.preparing import existing


def multiply(data: Path, corpus: Path, copies: dict[str, int], thinning: int) -> None:
    for part in SETS:
        for name in ("wav.scp", "utt2spk", "spk2gender"):
            table = read_pairs(data / part / name).items()
            rows = [
                (f"{n}-{k}", f"{n}-{v}" if name == "utt2spk" else v)
                for n in range(copies[part])
                for k, v in table
            ]
            write_rows(corpus / part / name, rows)
    trials = [line.split() for _, line in read_lines(data / "trials")][::thinning]
    write_rows(
        corpus / "trials",
        ((f"{n}-{m}", f"{n}-{t}", *rest) for n in range(copies["test"]) for m, t, *rest in trials),
    )


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("data", type=existing, help="data/NAME, with genders and no segments")
    parser.add_argument("work", type=Path, help="a new folder")
    parser.add_argument(
        "--copies",
        type=listed(str),
        default=["1:1:1", "10:10:10"],
        help="BACKGROUND:ENROLL:TEST,...",
    )
    parser.add_argument("--thinning", type=int, default=1, help="keep one trial in this many")
    parser.add_argument("--stop-stage", type=int, default=8)
    parser.add_argument("--nj", type=int, default=2)
    given = parser.parse()
    private_recipe(given.work)
    for sizes in given.copies:
        corpus = Path(sizes.replace(":", "-"))
        multiply(
            given.data,
            corpus,
            dict(zip(SETS, map(int, sizes.split(":")), strict=True)),
            given.thinning,
        )
        for stage in range(1, given.stop_stage + 1):
            cost = timed(
                "./run.sh",
                "--corpus=kaldi",
                f"--corpus-dir={corpus}",
                f"--nj={given.nj}",
                f"--stage={stage}",
                f"--stop-stage={stage}",
            )
            print(
                f"copies {sizes}, stage {stage}: {cost.seconds:6.1f} s, {cost.megabytes:4.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    run(main)
