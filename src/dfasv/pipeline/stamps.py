"""Stamps: what an output was made from."""

import dataclasses
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import dfasv
from dfasv.errors import UserError
from dfasv.formats.datadir import SETS
from dfasv.formats.files import digest, file_digest, read_json, status
from dfasv.pipeline import conf
from dfasv.settings import Options

FORMAT = 2
STAMP = "stamp.json"
# Only stage 2 cares where a set's audio is, so a corpus can move and nothing is trained again.
SPEAKER_TABLES = ("utt2spk", "spk2gender", "utt2genders")


@dataclasses.dataclass
class Stamp:
    stage: int
    variant: str  # the label of its `Setup`
    code: dict[str, Any]  # script or library module -> [digest of its bytes, fingerprint]
    options: dict[str, dict[str, Any]]  # conf name -> resolved settings
    arguments: dict[str, Any]
    inputs: dict[str, str]  # `Experiment.symbol` -> identity of its files
    flags: dict[str, dict[str, Any]]  # the settings that came from the command line
    sources: dict[str, str | None] = dataclasses.field(default_factory=dict)  # outside files
    outputs: dict[str, list[Any]] = dataclasses.field(default_factory=dict)  # [status, digest]
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)
    folder: str = ""  # where it was written, which its scp files name
    format: int = FORMAT
    version: str = dfasv.__version__
    inherited: bool = False  # made in format 1, which did not record the code as we do

    @property
    def cleaned(self) -> list[str]:
        """The outputs that utils/clean.py has deleted. What was made from them stays fresh."""
        return self.notes.get("cleaned", [])

    def settings[T: Options](self, kind: type[T]) -> T:
        return kind(**self.options[kind.conf])

    def files_under(self, part: str) -> list[str]:
        """The outputs that count for a part of the folder: all, a set, or one file."""
        if part == ".":
            return list(self.outputs)
        wanted = [f"{part}/{table}" for table in SPEAKER_TABLES] if part in SETS else [part]
        return [name for name in wanted if name in self.outputs]

    def identity(self, part: str = ".") -> str:
        """A digest of these files. A rerun that makes the same bytes disturbs nothing."""
        return digest({name: self.outputs[name][1] for name in self.files_under(part)})

    def holds(self, folder: Path, name: str) -> bool:
        """Whether an output still has its content. An scp may name the old folder or this one."""
        digests = (content_digest(folder / name, named) for named in (self.folder, str(folder)))
        return self.outputs[name][1] in digests

    def touched(self, folder: Path, part: str = ".") -> list[str]:
        """The outputs whose status has changed, as it does in a copy."""
        cleaned = set(self.cleaned)
        names = [name for name in self.files_under(part) if name not in cleaned]
        return [name for name in names if status(f"{folder}/{name}") != self.outputs[name][0]]

    def damage(self, folder: Path, touched: list[str]) -> str | None:
        for name in touched:
            if not (folder / name).is_file():
                return f"{name} is missing"
            if not self.holds(folder, name):
                return f"{name} was changed"
        return None


def read_stamp(folder: Path) -> Stamp | None:
    """A folder's stamp as it is stored, in any format that we know."""
    return _read_stamp(folder, status(folder / STAMP))


@lru_cache(256)
def _read_stamp(folder: Path, _version: str | None) -> Stamp | None:
    """Stamps are cached, as every step reads that of data/NAME, which lists the whole corpus."""
    record = read_json(folder / STAMP)
    if isinstance(record, dict) and record.get("format", 0) > FORMAT:
        raise UserError(f"{folder}: written by a newer dfasv; upgrade, or choose another --name")
    with suppress(TypeError):
        return Stamp(**record)
    return None


def content_digest(path: Path, folder: str) -> str:
    """An scp counts as the same wherever its folder is."""
    if path.suffix == ".scp":
        return digest(path.read_text("utf-8", "replace").replace(f"{folder}/", ""))
    return file_digest(path)


def changed_settings(before: dict[str, Any], after: dict[str, Any]) -> str:
    """The differences in the form 'num-gauss 512 -> 1024', or nothing."""
    changes = []
    for key in before | after:
        if before.get(key) != after.get(key):
            old, new = before.get(key, "unset"), after.get(key, "unset")
            name = conf.dashed(key).lstrip("-")
            changes.append(f"{name} {conf.shown(old)} -> {conf.shown(new)}")
    return ", ".join(changes)
