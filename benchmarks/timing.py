"""Time whole commands, start-up and I/O included."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from dfasv.commands import Parser
from dfasv.errors import UserError
from dfasv.pipeline.experiment import recipe
from dfasv.pipeline.importing import existing

REJECTED = 1  # The status of a verification that says no.
KALDI = "benchmarks/kaldi_recipe.sh"
DFASV = sys.executable, "-c", "from dfasv.cli import main; main()"


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process
    processor_seconds: float = 0.0  # of all its processes


def timed(*command: object, **environment: str) -> Cost:
    with tempfile.TemporaryFile() as said:
        started, settings = time.perf_counter(), os.environ | environment
        process = subprocess.Popen(list(map(str, command)), stdout=said, stderr=said, env=settings)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if os.waitstatus_to_exitcode(status) not in (0, REJECTED):
            said.seek(0)
            raise UserError(f"{command} failed:\n{said.read().decode(errors='replace')[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def median(*command: object, anew: Sequence[str] = ()) -> Cost:
    costs: list[Cost] = []
    while len(costs) < 3 and sum(cost.seconds for cost in costs) < 20:
        for folder in anew:
            shutil.rmtree(folder, ignore_errors=True)
        costs.append(timed(*command))
    return sorted(costs)[(len(costs) - 1) // 2]


def min_dcf(trials: str, scores: str) -> str:
    command = "utils/evaluate.py", trials, scores
    lines = subprocess.check_output(command, text=True).splitlines()
    names, values = lines[0].split(), lines[1].split()
    return values[names.index("min_dcf")]


def apart(function: Callable[..., None], *arguments: object) -> None:
    """Call it in another process, as each command's peak memory starts from this one's."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(function, *arguments).result()


def megabytes_in(folder: Path | str) -> float:
    """On disk, where a file with several names lies once."""
    sizes = {path.stat().st_ino: path.stat().st_size for path in Path(folder).rglob("*")}
    return sum(sizes.values()) / 1e6


def benchmark_parser(description: str | None) -> Parser:
    parser = Parser(description)
    parser.add_argument("data", type=existing, help="data/NAME, with genders and no segments")
    parser.add_argument("work", type=Path, help="a new folder")
    return parser


def private_recipe(work: Path) -> None:
    """Go to a copy of the recipe in a new folder, away from the user's experiments."""
    timed(*DFASV, "init", work)
    shutil.copytree(recipe() / "benchmarks", work / "benchmarks")
    os.chdir(work)
