"""The one job runner: joblib over local workers or a Dask cluster, with progress."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dfasv.commands import say
from dfasv.errors import UserError
from dfasv.maths.kernels import warm_up

LATE_SECONDS = 90  # NFS remembers for up to 60 seconds that a file was not there.
MOST_JOBS = 500  # for one output, since each job writes its own archives


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """More threads would change the order of sums, and with it the last bits of the results.

    It holds from the call on, or as a context manager until its end.
    """
    return _thread_pools().limit(limits=1)


def _patiently[T](work: Callable[[], T], seconds: float) -> T:
    """On a shared disk, a file that another machine has written may look absent for a minute."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return work()
        except (UserError, FileNotFoundError) as error:
            is_absent = any(isinstance(e, FileNotFoundError) for e in (error, error.__context__))
            if not is_absent or time.monotonic() >= deadline:
                raise
        time.sleep(1)


def _call[T](
    number: int, function: Callable[..., T], arguments: Sequence[Any], patience: float
) -> tuple[int, T]:
    one_blas_thread()
    return number, _patiently(lambda: function(*arguments), patience)


def _backend(scheduler: str | None, uses_kernels: bool) -> Any:
    if not scheduler:
        from dfasv.pipeline.pool import ForkBackend

        if uses_kernels:
            warm_up()
        return ForkBackend(nesting_level=0)
    if not find_spec("distributed"):
        raise UserError(f"--scheduler needs Dask: {sys.executable} -m pip install distributed")
    from dfasv.pipeline.cluster import ClusterBackend

    return ClusterBackend(scheduler)


class Runner:
    def __init__(self, nj: int | None, scheduler: str | None, uses_kernels: bool = False) -> None:
        self.nj, self.scheduler, self.uses_kernels = nj, scheduler, uses_kernels
        self.patience = LATE_SECONDS if scheduler else 0

    def wait_for(self, paths: Iterable[Path]) -> None:
        """Return once these files, which jobs have written, can be seen from here."""
        for path in paths:
            _patiently(path.stat, self.patience)

    def unordered[T](
        self, function: Callable[..., T], jobs: Sequence[Sequence[Any]]
    ) -> Iterator[tuple[int, T]]:
        """Each job's number and result, as it finishes."""
        if not jobs:
            return
        import joblib

        one_blas_thread()
        calls = (
            joblib.delayed(_call)(i, function, job, self.patience) for i, job in enumerate(jobs)
        )
        self.nj = self.nj or joblib.cpu_count()
        parallel = joblib.Parallel(
            self.nj,
            _backend(self.scheduler, self.uses_kernels),
            return_as="generator_unordered",
            pre_dispatch="all",
            batch_size=1,
        )
        try:
            yield from parallel(calls)
        except Exception as error:
            if not self.scheduler:
                from dfasv.pipeline.pool import end_workers

                # Waiting jobs must not be sent off once the script and its functions are gone.
                end_workers(wait=False)
            lost = isinstance(error, BrokenExecutor | CancelledError)
            if lost or type(error).__module__.startswith("distributed"):
                raise UserError(
                    "a worker was killed or lost, perhaps for lack of memory. Run the same command "
                    "again: a stage keeps its finished jobs, and takes a smaller --nj"
                ) from None
            raise

    def map[T](self, function: Callable[..., T], jobs: Sequence[Sequence[Any]]) -> list[T]:
        """The results in the jobs' order, so that sums do not depend on --nj."""
        results = dict(self.unordered(function, jobs))
        return [results[i] for i in range(len(jobs))]


def progress[T](items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """A bar on a terminal, and otherwise a plain line every ten seconds."""
    if os.isatty(2) and total:
        from tqdm import tqdm

        tqdm.monitor_interval = 0  # its thread must not be alive when workers fork
        yield from tqdm(items, desc=label, total=total, leave=False, unit="job", delay=0.3)
        return
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last > 10:
            say(f"  {label}: {done} of {total}")
            last = time.monotonic()


def batches[T](items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def by_weight[T](weights: dict[T, int], limit: int) -> list[list[T]]:
    """The keys in order, in batches that each end once they weigh `limit`."""
    result: list[list[T]] = []
    held = 0
    for key, weight in weights.items():
        if not result or held >= limit:
            result.append([])
            held = 0
        result[-1].append(key)
        held += weight
    return result


def speaker_batches(genders: dict[str, str], least: int = 1) -> list[tuple[Sequence[str], str]]:
    """Speakers of one gender, and that gender. A job has one speaker unless there are very many."""
    size = max(least, math.ceil(len(genders) / MOST_JOBS))
    return [
        (batch, gender)
        for gender in dict.fromkeys(genders.values())
        for batch in batches([name for name in genders if genders[name] == gender], size)
    ]
