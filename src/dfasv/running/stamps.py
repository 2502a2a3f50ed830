"""Stamps: what an output was made from, and whether all of that is still the same."""

import dataclasses
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import dfasv
from dfasv.errors import UserError
from dfasv.formats.files import digest, file_digest, read_json, replacing, status, write_json
from dfasv.running import conf
from dfasv.running.layout import Experiment, portable, recipe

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
def _code_digest(name: str) -> str | None:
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
            found[name] = _code_digest(name)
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


class Stale(NamedTuple):
    stage: int  # where to start again
    reason: str


class Inspector:
    """Tells whether outputs are fresh. With `as_built`, later edits of code, settings and the
    corpus do not count: it only asks whether the files are whole and belong together."""

    def __init__(self, experiment: Experiment, as_built: bool = False) -> None:
        self.experiment, self.as_built = experiment, as_built
        self.stamps: dict[Path, Stamp | None] = {}
        self.verdicts: dict[Path, Stale | None] = {}

    def owner(self, path: Path) -> Path:
        return self.experiment.data if path.is_relative_to(self.experiment.data) else path

    def stamp(self, folder: Path) -> Stamp | None:
        if folder not in self.stamps:
            self.stamps[folder] = read_stamp(folder)
        return self.stamps[folder]

    def require(self, path: Path) -> Stamp:
        folder = self.owner(path)
        if stale := self.stale(folder):
            raise UserError(
                f"{stale.reason}. Start from there: ./run.sh --stage {stale.stage}, with the same "
                "options"
            )
        stamp = self.stamp(folder)
        assert stamp
        return stamp

    def identity(self, path: Path) -> str:
        """A digest of the files at `path`. A rerun that makes the same bytes disturbs nothing."""
        folder = self.owner(path)
        part, outputs = path.relative_to(folder).parts, self.require(folder).outputs
        return digest(
            {n: o[1] for n, o in outputs.items() if tuple(n.split("/"))[: len(part)] == part}
        )

    def lineage(self, folders: Iterable[Path]) -> dict[Path, Stamp]:
        """The stamps of these folders, and of all that they were made from."""
        found, waiting = {}, list(folders)
        for folder in waiting:
            if folder not in found:
                found[folder] = self.require(folder)
                waiting += [self.owner(self.experiment.resolve(s)) for s in found[folder].inputs]
        return found

    def stale(self, folder: Path) -> Stale | None:
        if folder not in self.verdicts:
            self.verdicts[folder] = self._judge(folder)
        return self.verdicts[folder]

    def _judge(self, folder: Path) -> Stale | None:
        stamp, name = self.stamp(folder), portable(folder)
        if not stamp:
            return Stale(self._stage_of(folder), f"{name} is missing or unfinished")
        paths = {self.experiment.resolve(symbol): made for symbol, made in stamp.inputs.items()}
        if earlier := [stale for path in paths if (stale := self.stale(self.owner(path)))]:
            return min(earlier)
        changed = (
            f"{portable(p)} changed" for p, made in paths.items() if self.identity(p) != made
        )
        reason = next(changed, None) or self.damage(folder, stamp)
        if not reason and not self.as_built:
            reason = self._edits(stamp) or changed_source(stamp)
        return Stale(stamp.stage, f"{name} is stale: {reason}") if reason else None

    def _stage_of(self, folder: Path) -> int:
        if folder == self.experiment.data:
            return 1
        parts = folder.relative_to(self.experiment.root).parts
        kind = parts[2] if parts[0] == "variants" else parts[0]
        if kind == "frames" and "-" in folder.name:
            return 4
        if kind == "models" and "+" in folder.name:
            return 6
        stages = (
            "features",
            "ubm channel frames",
            "background subspaces models",
            "cohorts",
            "eigenvoices",
            "scores tnorm znorm",
        )
        return next((number for number, kinds in enumerate(stages, 2) if kind in kinds.split()), 8)

    def _edits(self, stamp: Stamp) -> str | None:
        variant = dataclasses.replace(self.experiment, variant=stamp.variant)
        for name, made in stamp.code.items():
            if _code_digest(name) != made:
                return f"{name.replace(':', '/')} was edited"
        for name, made_with in stamp.options.items():
            now = conf.resolve(conf.options_class(name), variant, stamp.flags.get(name, {}))
            if difference := changed_settings(made_with, dataclasses.asdict(now)):
                return difference
        return None

    def damage(self, folder: Path, stamp: Stamp) -> str | None:
        """Files are read again only if their status differs, as after a copy."""
        touched = [n for n, (made, _) in stamp.outputs.items() if status(folder / n) != made]
        for name in touched:
            if not (folder / name).is_file():
                return f"{name} is missing"
            if not stamp.holds(folder, name):
                return f"{name} was changed"
        if (touched or stamp.folder != str(folder)) and not self.as_built:
            for name, output in stamp.outputs.items():
                if name.endswith(".scp") and stamp.folder != str(folder):  # for Kaldi's programs
                    text = (folder / name).read_bytes()
                    with replacing(folder / name) as stream:
                        stream.write(
                            text.replace(f"{stamp.folder}/".encode(), f"{folder}/".encode())
                        )
                output[0] = status(folder / name)
            stamp.folder = str(folder)
            write_json(folder / STAMP, vars(stamp))
        return None


def changed_source(stamp: Stamp) -> str | None:
    """An experiment that was moved away from its whole corpus still works from its own files."""
    now = {path: status(path) for path in stamp.sources}
    changed = (f"{path} changed" for path, made in stamp.sources.items() if now[path] != made)
    return next(changed, None) if any(now.values()) or stamp.stage > 1 else None
