"""joblib's backend for a Dask scheduler."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from typing import Any

import distributed

from dfasv.commands import say
from dfasv.errors import UserError
from dfasv.pipeline.pool import ExecutorBackend

CONNECT_SECONDS, WORKER_SECONDS = 5, 600


@cache
def _connect(address: str) -> distributed.Client:
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
        if not client.nthreads():
            say(f"waiting for a worker to join {address}")
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except (OSError, ValueError) as error:
        raise UserError(
            f"cannot use the Dask scheduler at {address} ({error}); start it and its workers, "
            "or leave out --scheduler"
        ) from None
    try:
        client.run_on_scheduler(__import__, "dfasv")
        client.run(__import__, "dfasv")
    except ImportError:
        raise UserError(
            "the Dask scheduler or a worker cannot import dfasv; start them after `. ./path.sh`"
        ) from None
    return client


class ClusterBackend(ExecutorBackend):
    def __init__(self, address: str) -> None:
        super().__init__(nesting_level=0)
        self.executor = _connect(address).get_executor(pure=False)

    def effective_n_jobs(self, n_jobs: int) -> int:
        """Given 1, joblib would run the jobs here, and not on the cluster."""
        return max(2, n_jobs)

    def start(self, job: Callable[[], Any]) -> Future[Any]:
        return self.executor.submit(job)
