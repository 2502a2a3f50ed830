"""A joblib backend of forked workers: they start at once, with the libraries already loaded.

joblib's own either start a new interpreter for each worker or hang when one is killed.
"""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any

from joblib import ParallelBackendBase

from dfasv.commands import end_quietly_on_interrupt
from dfasv.pipeline.locking import die_with_parent


def _start_worker() -> None:
    die_with_parent()
    end_quietly_on_interrupt()


_pools: dict[int, ProcessPoolExecutor] = {}


def _executor(workers: int) -> ProcessPoolExecutor:
    """One pool for the whole script, so that workers keep what they have read."""
    if workers not in _pools:
        context = multiprocessing.get_context("fork")
        _pools[workers] = ProcessPoolExecutor(workers, context, _start_worker)
    return _pools[workers]


def end_workers(wait: bool) -> None:
    """The next script needs workers that know its functions. After a fault, some are still busy."""
    if not wait:
        for child in multiprocessing.active_children():
            child.kill()
    while _pools:
        _, pool = _pools.popitem()
        pool.shutdown(cancel_futures=True)


class ExecutorBackend(ParallelBackendBase):
    """Lets joblib run its jobs on any executor of futures."""

    supports_retrieve_callback = True

    def start(self, job: Callable[[], Any]) -> Future[Any]:
        raise NotImplementedError

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def configure(self, n_jobs: int = 1, parallel: Any = None, **_: Any) -> int:
        self.parallel = parallel
        self.workers = self.effective_n_jobs(n_jobs)
        return self.workers

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        try:
            future = self.start(func)
        except RuntimeError as broken:  # joblib submits from a thread that would swallow this
            future = Future()
            future.set_exception(broken)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()


class ForkBackend(ExecutorBackend):
    def start(self, job: Callable[[], Any]) -> Future[Any]:
        return _executor(self.workers).submit(job)
