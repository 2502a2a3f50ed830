#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Print the wanted numbers of eigenvoices, capped at what the background speakers allow.

The scripts that run a whole study call this. A cap is noted for the report.
"""

import sys

from dfasv.commands import Parser, listed, positive, run
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import most_eigenvoices


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("--wanted", type=listed(positive(int)), required=True, help="as in 70,140")
    stage = Stage(6, parser)
    experiment, wanted = stage.experiment, stage.arguments.wanted
    background = stage.folder(stage.layout(stage.designs[0]).background)
    most = most_eigenvoices(background, stage.folder(experiment.main.enroll.data))
    remarks = experiment.recall().get("remarks", {})
    for size in wanted:
        remarks.pop(f"Z={size}", None)
        if size > most:
            fate = f"capped at {most}" if most else "skipped"
            remarks[f"Z={size}"] = (
                f"E-MVSE with Z = {size} is {fate}: a UBM has only {most + 1} background speakers."
            )
            print(remarks[f"Z={size}"], file=sys.stderr)
    experiment.remember(remarks=remarks)
    print(*sorted({min(size, most) for size in wanted} - {0}))


if __name__ == "__main__":
    run(main)
