"""A joblib backend of forked workers: they start at once, with the libraries already loaded.

joblib's own either start a new interpreter for each worker or hang when one is killed.
"""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from typing import Any

from joblib import ParallelBackendBase

from dfasv.running.locking import die_with_parent
from dfasv.running.script import end_quietly_on_interrupt


def _start_worker() -> None:
    die_with_parent()
    end_quietly_on_interrupt()


@cache
def _executor(workers: int) -> ProcessPoolExecutor:
    """One pool for the whole script, so that workers keep what they have read."""
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker)


class ForkBackend(ParallelBackendBase):
    supports_retrieve_callback = True

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def configure(self, n_jobs: int = 1, parallel: Any = None, **_: Any) -> int:
        self.parallel, self.workers = parallel, n_jobs
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        try:
            future = _executor(self.workers).submit(func)
        except RuntimeError as broken:  # joblib submits from a thread that would swallow this
            future = Future()
            future.set_exception(broken)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()
