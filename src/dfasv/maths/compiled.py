"""Compile with numba at the first call, so that a stage with nothing to do never imports it."""

import sys
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any


@cache
def load_numba() -> Any:
    """numba, ready to run kernels. Workers that are forked after this need not load it again."""
    import numba.core.registry

    # Only to see if BLAS exists, numba would import scipy.linalg: a quarter second in each stage.
    blas = "scipy.linalg.cython_blas"
    hidden = sys.modules.setdefault(blas, None) is None  # type: ignore[arg-type]
    try:
        numba.core.registry.cpu_target.target_context.refresh()
    finally:
        if hidden:
            del sys.modules[blas]
    return numba


class Kernel:
    def __init__(self, function: Callable[..., Any], signature: str) -> None:
        self.function, self.signature = function, signature

    @cached_property
    def dispatcher(self) -> Any:
        numba = load_numba()
        flags = {"fastmath": True, "error_model": "numpy", "nogil": True}
        try:
            return numba.njit(self.signature, cache=True, **flags)(self.function)
        except (RuntimeError, OSError):  # nowhere to write the cache, or no room there
            return numba.njit(self.signature, **flags)(self.function)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another. Keep both in one file: numba's cache watches only that."""
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)


def kernel(signature: str) -> Callable[[Callable[..., Any]], Kernel]:
    """One fixed signature a kernel: workers that cache different ones at once can mix them up."""
    return lambda function: Kernel(function, signature)
