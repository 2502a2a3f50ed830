"""Enrollment methods and adapters: one file each, whether ours or a user's.

A function gets what its parameters name. An `options` parameter gets the settings of its
annotated class. A number that ends the name, as in e-mvse70, is how many eigenvoices it gets.
"""

import inspect
import string
import sys
import traceback
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dfasv.errors import UserError, suggest
from dfasv.formats.files import digest, status
from dfasv.settings import Options


@dataclass(frozen=True)
class Plugin:
    """A method's script. It is small enough to send to a job, which loads the file for itself."""

    path: Path
    function: str
    number: int | None
    options: tuple[Options, ...] = ()  # its settings, if it takes any

    @property
    def module(self) -> types.ModuleType:
        return self._guarded(lambda: _execute(self.path, status(self.path)))

    def has(self, function: str) -> bool:
        return callable(getattr(self.module, function, None))

    def wants(self, parameter: str) -> bool:
        return parameter in inspect.signature(getattr(self.module, self.function)).parameters

    def with_settings(self, settings: Callable[[type[Options]], Options]) -> Plugin:
        """`settings` gives the values for the class that the function asks for."""
        if not self.wants("options"):
            return self
        kind = typing.get_type_hints(getattr(self.module, self.function)).get("options")
        if not getattr(kind, "__module__", "").startswith("dfasv.maths"):
            raise UserError(
                f"{self.path}: annotate `options` with one of dfasv's classes; keep your own "
                "settings as constants"
            )
        return replace(self, options=(settings(typing.cast(type[Options], kind)),))

    def call(self, name: str, **offered: Any) -> Any:
        function = getattr(self.module, name)
        wanted = inspect.signature(function).parameters
        offered["options"] = self.options[0] if self.options else None
        for key, parameter in wanted.items():
            if key not in offered and parameter.default is parameter.empty:
                raise UserError(
                    f"{self.path}: {name}() cannot be given `{key}`; {suggest(key, offered)}"
                )
        given = {key: value for key, value in offered.items() if key in wanted}
        return self._guarded(lambda: function(**given))

    def checked_means(self, means: Any, shape: tuple[int, ...]) -> np.ndarray:
        if not isinstance(means, np.ndarray) or means.shape != shape:
            found = getattr(means, "shape", type(means).__name__)
            raise UserError(f"{self.path}: return means of shape {shape}, not {found}")
        if not np.abs(means).max() < 1e15:  # A NaN fails this test too.
            raise UserError(
                f"{self.path}: {self.function}() returned means that are not finite; "
                "a Gaussian may have no frames, so look for a division by its count"
            )
        return means.astype(np.float32)

    def _guarded(self, action: Callable[[], Any]) -> Any:
        """Run the script's code, and report a fault in it with the script's own line."""
        try:
            return action()
        except UserError, MemoryError, OSError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
            line = lines[-1] if lines else getattr(error, "lineno", 1)
            cure = "work on a .copy() of that array" if "read-only" in str(error) else "mend it"
            raise UserError(
                f"{self.path}:{line}: {type(error).__name__}: {error}; {cure}, then run again"
            ) from None


@cache
def _execute(path: Path, version: str) -> types.ModuleType:
    """Load a script without importlib, whose cache can miss an edit made within a second."""
    module = types.ModuleType(f"dfasv_plugin_{digest([str(path), version])}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return module


def packaged_recipe() -> Path:
    """The recipe that came with the library: a copy inside a wheel, else the checkout."""
    library = Path(__file__).parent.parent
    return library / "recipe" if (library / "recipe").is_dir() else library.parent.parent


def _looks_built_in(path: Path, stem: str, folder: Path, function: str) -> bool:
    """Whether a user's script has the name of one in `folder`, such as mve.py or e-mvse70.py."""
    if path.parent == folder:
        return False
    if (folder / path.name).exists():
        return True
    unnumbered = Plugin(folder / f"{Path(stem).name}.py", function, None)
    return unnumbered.path.is_file() and unnumbered.wants("eigenvoices")


def load(function: str, name: str, home: Path) -> Plugin:
    """`function` is enroll or adapt; the built-in ones are steps/FUNCTION/NAME.py under `home`."""
    folder = home / "steps" / function
    own = name.endswith(".py")  # It is a user's own script, and not a built-in method.
    stem = name.removesuffix(".py").rstrip(string.digits)
    digits = name.removesuffix(".py").removeprefix(stem)
    choices = [home / name] if own else [folder / f"{name}.py", folder / f"{stem}.py"]
    path = next(filter(Path.is_file, choices), None)
    if not path:
        if own:
            raise UserError(f"{choices[0]}: no such script; check the path")
        built_in = [file.stem for file in folder.glob("*.py")]
        raise UserError(f"unknown method {name}; {suggest(name, built_in)}")
    if own and ("+" in path.stem or _looks_built_in(path, stem, folder, function)):
        raise UserError(
            f"{path}: systems are named after this file; "
            "rename it, unlike a built-in method and without '+'"
        )
    plugin = Plugin(path, function, int(digits) if digits else None)
    if not plugin.has(function):
        raise UserError(f"{path}: it must define {function}(); see docs/extending.md")
    if not own and path.stem != name and not plugin.wants("eigenvoices"):
        raise UserError(f"unknown method {name}; did you mean {stem}?")
    if not own and stem.endswith("e-mvse") and not plugin.number:  # The paper's Z is a choice.
        raise UserError(f"{name} needs its number of eigenvoices, as in {stem}70")
    return plugin
