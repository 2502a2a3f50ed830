"""How kernels are declared, and the folder in which numba keeps their machine code."""

import hashlib
import os
import pickle
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from threading import Lock
from typing import Any

import llvmlite.binding
import numba
import numba.extending
import platformdirs

# Kernels allocate nothing, so they do without numba's reference counts (_nrt), which cost time.
FLAGS: dict[str, Any] = {
    "fastmath": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
type Loop = Callable[..., Any]

_configuring = Lock()


def reads(kind: Any, axes: int) -> Any:
    """The type of a contiguous array that a kernel only reads."""
    return numba.types.Array(kind, axes, "C", readonly=True)


def writes(kind: Any, axes: int) -> Any:
    """The type of a contiguous array that a kernel fills."""
    return numba.types.Array(kind, axes, "C")


def inlined(function: Loop) -> Any:
    """Declare a function that only kernels call."""
    flags: dict[str, Any] = FLAGS | {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**flags)(function)


def intrinsic(function: Loop) -> Any:
    """Declare a function that writes LLVM code. Kernels call it without its first argument."""
    return numba.extending.intrinsic(function)


def kernel(*argument_types: Any) -> Callable[[Callable[..., Loop]], Callable[..., Loop]]:
    """Declare a function that takes sizes and returns a loop over arguments of these types.

    The loop is compiled once for each set of sizes. They are constants to the compiler, which can
    then unroll over them. So a kernel is called in two steps: `score(width, top)(rows, ...)`.
    """

    def declare(make_loop: Callable[..., Loop]) -> Callable[..., Loop]:
        @cache
        @wraps(make_loop)
        def compiled(*sizes: int) -> Loop:
            loop = make_loop(*map(int, sizes))
            # numba names its files after the function. Two processes that add different versions
            # under one name can swap them, so each version gets a name of its own.
            loop.__qualname__ = "_".join([make_loop.__name__, *map(str, sizes)])
            return _compile(loop, argument_types)

        return compiled

    return declare


def _compile(loop: Loop, argument_types: tuple[Any, ...]) -> Loop:
    config: Any = numba.config
    with _configuring:
        # These settings belong to the whole process, which may be a user's, so they are put back.
        before = config.CACHE_DIR, config.SLP_VECTORIZE
        folder = cache_folder()
        config.CACHE_DIR = str(folder)
        config.SLP_VECTORIZE = 1  # Without it, loops of a known length are unrolled but scalar.
        try:
            dispatcher = numba.njit(cache=folder is not None, nogil=True, **FLAGS)(loop)
            try:
                dispatcher.compile(argument_types)
            except EOFError, pickle.UnpicklingError:
                dispatcher.recompile()  # This forgets the damaged file.
                dispatcher.compile(argument_types)
        finally:
            config.CACHE_DIR, config.SLP_VECTORIZE = before
    dispatcher.disable_compile()
    return dispatcher


@cache
def cache_folder() -> Path | None:
    """The first folder that can be written, or None if every process must compile for itself."""
    for find_parent in (_users_cache, _private_temporary_folder):
        with suppress(OSError, RuntimeError):
            folder = find_parent() / f"kernels-{_version()}"
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _users_cache() -> Path:
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("dfasv"))
    return folder.expanduser()  # This raises RuntimeError for a user who has no home.


def _private_temporary_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"dfasv-cache-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    is_open_to_others = status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    if status.st_uid != os.getuid() or is_open_to_others:
        raise PermissionError(f"another user could put code into {folder}")
    return folder


def _version() -> str:
    """A digest of what decides the machine code.

    numba itself notices neither a changed helper in another file nor settings such as
    NUMBA_BOUNDSCHECK. Machines that share a home folder may differ in their processors.
    """
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    settings = sorted(
        (name, value) for name, value in os.environ.items() if name.startswith("NUMBA_")
    )
    processor = llvmlite.binding.get_host_cpu_name()
    return hashlib.sha256(repr((sources, settings, processor)).encode()).hexdigest()[:16]
