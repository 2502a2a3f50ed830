"""Kernels: loops that numba compiles once, and that later runs load without importing numba.

Starting numba takes a third of a second, in each of a run's dozen scripts. So a kernel becomes a
C function, whose machine code we keep and llvmlite loads. That leaves out numba's runtime: a
kernel takes its outputs as arguments, cannot raise, and gets its own arrays from `simd.scratch`.
"""

import ctypes
import re
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from threading import Lock
from types import FunctionType
from typing import Any

import numpy as np

from dfasv.cache import cached_bytes

FLAGS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}
_loading = Lock()


class Inlined:
    """A function that only kernels call. numba first sees it when there is compiling to do."""

    def __init__(self, function: Any, is_intrinsic: bool) -> None:
        self.function, self.is_intrinsic = function, is_intrinsic

    @property
    def calls(self) -> dict[str, "Inlined"]:
        names, known = self.function.__code__.co_names, self.function.__globals__
        return {name: known[name] for name in names if isinstance(known.get(name), Inlined)}

    @property
    def files(self) -> set[str]:
        return {self.function.__code__.co_filename}.union(*(f.files for f in self.calls.values()))

    @cached_property
    def for_numba(self) -> Any:
        import numba.extending

        if self.is_intrinsic:
            return numba.extending.intrinsic(self.function)
        known = self.function.__globals__ | {name: f.for_numba for name, f in self.calls.items()}
        return numba.njit(FunctionType(self.function.__code__, known), forceinline=True, **FLAGS)


def inlined(function: Callable[..., Any]) -> Any:
    return Inlined(function, is_intrinsic=False)


def intrinsic(function: Callable[..., Any]) -> Any:
    """As numba.extending.intrinsic: the function writes LLVM code."""
    return Inlined(function, is_intrinsic=True)


def kernel(signature: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The signature has a word for each argument: f4[:,N] is a contiguous float32 matrix.

    N is a size that is compiled in, so that loops over it are unrolled; alone, it is an integer
    that is. Each set of such values has its own machine code.
    """
    return lambda function: Kernel(function, signature)


class Kernel:
    def __init__(self, function: Callable[..., None], signature: str) -> None:
        self.body, self.name = inlined(function), function.__name__
        words = (re.findall(r"\w+|:", word) for word in signature.split())
        self.forms = [(None if kind == "N" else np.dtype(kind), axes) for kind, *axes in words]
        self.loaded: dict[tuple[int, ...], Any] = {}

    def __call__(self, *arguments: Any) -> None:
        passed, fixed = list[Any](), list[int]()
        for (dtype, axes), value in zip(self.forms, arguments, strict=True):
            if not axes:
                (fixed if dtype is None else passed).append(value)
                continue
            if value.dtype != dtype or not value.flags.c_contiguous:
                raise TypeError(f"{self.name} needs a contiguous array of {dtype}")
            passed.append(value.ctypes.data)
            for axis, size in zip(axes, value.shape, strict=True):
                (fixed if axis == "N" else passed).append(size)
        sizes = tuple(map(int, fixed))
        if sizes not in self.loaded:
            with _loading:
                self.loaded[sizes] = self._load(sizes)
        self.loaded[sizes](*passed)

    def _entry(self, sizes: tuple[int, ...]) -> tuple[str, list[Any]]:
        """The source of a function that takes only addresses and numbers, and their types."""
        fixed, types, arguments = map(str, sizes), list[Any](), []

        def parameter(kind: Any) -> str:
            types.append(kind)
            return f"p{len(types) - 1}"

        for dtype, axes in self.forms:
            if axes:
                address = parameter(ctypes.c_void_p)
                shape = [next(fixed) if a == "N" else parameter(ctypes.c_int64) for a in axes]
                arguments.append(f"carray({address}, ({', '.join(shape)},), np.{dtype})")
            elif dtype is None:
                arguments.append(next(fixed))
            else:
                arguments.append(parameter(np.ctypeslib.as_ctypes_type(dtype)))
        parameters = ", ".join(f"p{i}" for i in range(len(types)))
        return f"lambda {parameters}: body({', '.join(arguments)})", types

    def _load(self, sizes: tuple[int, ...]) -> Any:
        import llvmlite
        from llvmlite import binding as llvm

        entry, types = self._entry(sizes)
        sources = [Path(file).read_bytes() for file in sorted({__file__, *self.body.files})]
        made_from = entry, sources, llvmlite.__version__, _processor()
        code = cached_bytes(self.name, made_from, lambda: self._compile(entry, types))
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        function: Any = ctypes.CFUNCTYPE(None, *types)(engine.get_function_address("entry"))
        function.engine = engine  # it owns the code
        return function

    def _compile(self, entry: str, types: list[Any]) -> bytes:
        import numba
        from llvmlite import binding as llvm
        from numba.core.typing.ctypes_utils import from_ctypes

        function = eval(entry, {"body": self.body.for_numba, "carray": numba.carray, "np": np})
        compiled = numba.cfunc(numba.void(*map(from_ctypes, types)), **FLAGS)(function)
        module = llvm.parse_assembly(compiled.inspect_llvm())
        module.get_function(compiled.native_name).name = "entry"
        # numba leaves loops of a known length unrolled but scalar, so vectorize once more.
        machine, tuning = _machine(), llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.slp_vectorization = True
        passes = llvm.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(module, passes)
        return machine.emit_object(module)


@cache
def _processor() -> tuple[str, str]:
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    from llvmlite import binding as llvm

    name, features = _processor()
    return llvm.Target.from_default_triple().create_target_machine(name, features, 3, jit=True)
