"""Stamps: what an output was made from."""

import dataclasses
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import dfasv
from dfasv.errors import UserError
from dfasv.formats.files import digest, file_digest, read_json
from dfasv.running import conf
from dfasv.running.layout import portable, recipe

FORMAT = 1
STAMP = "stamp.json"
LIBRARY = Path(dfasv.__file__).parent
IMPORT = re.compile(r"^\s*(?:from (dfasv[\w.]*) import (\([^)]*|.*)|import (dfasv[\w.]*))", re.M)


@dataclasses.dataclass
class Stamp:
    stage: int
    variant: str
    code: dict[str, str | None]  # script or library module -> digest
    options: dict[str, dict[str, Any]]  # conf name -> resolved settings
    arguments: dict[str, Any]
    inputs: dict[str, str]  # `Experiment.symbol` -> digest of its files
    flags: dict[str, dict[str, Any]]  # the settings that came from the command line
    sources: dict[str, str | None] = dataclasses.field(default_factory=dict)  # outside files
    outputs: dict[str, list[Any]] = dataclasses.field(default_factory=dict)  # [status, digest]
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)
    folder: str = ""  # where it was written, which its scp files name
    format: int = FORMAT

    def settings(self, kind: type[conf.T]) -> conf.T:
        return kind(**self.options[kind.conf])

    def holds(self, folder: Path, name: str) -> bool:
        """Whether an output still has its content. An scp may name the old folder or this one."""
        digests = (content_digest(folder / name, named) for named in (self.folder, str(folder)))
        return self.outputs[name][1] in digests


def read_stamp(folder: Path) -> Stamp | None:
    record = read_json(folder / STAMP)
    if isinstance(record, dict) and record.get("format", 0) > FORMAT:
        raise UserError(f"{folder}: written by a newer dfasv; upgrade, or choose another --name")
    with suppress(TypeError):
        return Stamp(**record)
    return None


def _code_file(name: str) -> Path:
    return LIBRARY / name[6:] if name.startswith("dfasv:") else recipe() / name


@cache
def code_digest(name: str) -> str | None:
    return file_digest(_code_file(name)) if _code_file(name).is_file() else None


def code_digests(scripts: Iterable[Path]) -> dict[str, str | None]:
    """Digests of the scripts, and of the library modules that they import, however late."""
    found = {}
    waiting = [
        f"dfasv:{s.relative_to(LIBRARY)}" if s.is_relative_to(LIBRARY) else portable(s)
        for s in scripts
    ]
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = code_digest(name)
            waiting += _imports(name)
    return found


@cache
def _imports(name: str) -> list[str]:
    modules = []
    for package, members, plain in IMPORT.findall(_code_file(name).read_text("utf-8", "replace")):
        modules += [package or plain, *(f"{package}.{m}" for m in re.findall(r"\w+", members))]
    files = ["/".join(module.split(".")[1:]) + ".py" for module in modules]
    return [f"dfasv:{file}" for file in files if (LIBRARY / file).is_file()]


def content_digest(path: Path, folder: str) -> str:
    """An scp counts as the same wherever its folder is."""
    if path.suffix == ".scp":
        return digest(path.read_text("utf-8", "replace").replace(f"{folder}/", ""))
    return file_digest(path)


def changed_settings(before: dict[str, Any], after: dict[str, Any]) -> str:
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    return ", ".join(
        f"{conf.flag(key)[2:]} {conf.shown(before.get(key))} -> {conf.shown(after.get(key))}"
        for key in changed
    )
