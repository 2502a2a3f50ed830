"""joblib's backend for a Dask scheduler."""

from concurrent.futures import Future
from functools import cache
from typing import Any

import distributed
from joblib._dask import DaskDistributedBackend

from dfasv.errors import UserError
from dfasv.running.commands import say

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


class ClusterBackend(DaskDistributedBackend):
    def __init__(self, address: str) -> None:
        super().__init__(client=_connect(address))

    def effective_n_jobs(self, n_jobs: int) -> int:
        """Given 1, joblib would run the jobs here, and not on the one worker."""
        return max(2, super().effective_n_jobs(n_jobs))

    def submit(self, func: Any, callback: Any = None) -> Future[Any]:
        """joblib would wait for ever for a job that Dask gives up, as when it kills each worker."""
        future = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, BaseException):
            raise out
        return super().retrieve_result_callback(out)
