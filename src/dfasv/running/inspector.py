"""Tell whether an output is fresh: whole, and made from today's inputs, settings and code."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from dfasv.errors import UserError
from dfasv.formats.files import digest, replacing, status, write_json
from dfasv.running import conf
from dfasv.running.layout import Experiment, portable
from dfasv.running.stamps import STAMP, Stamp, changed_settings, code_digest, read_stamp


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
        self.edits: dict[Path, str | None] = {}

    def forget(self, folder: Path) -> None:
        """This output is about to be made again."""
        self.stamps.pop(folder, None)
        self.edits.pop(folder, None)
        self.verdicts.clear()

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
            return Stale(self.experiment.stage_of(folder), f"{name} is missing or unfinished")
        paths = {self.experiment.resolve(symbol): made for symbol, made in stamp.inputs.items()}
        if earlier := [stale for path in paths if (stale := self.stale(self.owner(path)))]:
            return min(earlier)
        changed = (
            f"{portable(p)} changed" for p, made in paths.items() if self.identity(p) != made
        )
        reason = next(changed, None) or self.damage(folder, stamp)
        if not reason and not self.as_built:
            if folder not in self.edits:  # a corpus has many files to look at, so look once
                self.edits[folder] = self._edits(stamp) or changed_source(stamp)
            reason = self.edits[folder]
        return Stale(stamp.stage, f"{name} is stale: {reason}") if reason else None

    def _edits(self, stamp: Stamp) -> str | None:
        variant = dataclasses.replace(self.experiment, variant=stamp.variant)
        for name, made in stamp.code.items():
            if code_digest(name) != made:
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
                    old, new = f"{stamp.folder}/".encode(), f"{folder}/".encode()
                    with replacing(folder / name) as stream:
                        stream.write((folder / name).read_bytes().replace(old, new))
                output[0] = status(folder / name)
            stamp.folder = str(folder)
            write_json(folder / STAMP, vars(stamp))
        return None


def changed_source(stamp: Stamp) -> str | None:
    """An experiment that was moved away from its whole corpus still works from its own files."""
    now = {path: status(path) for path in stamp.sources}
    changed = (f"{path} changed" for path, made in stamp.sources.items() if now[path] != made)
    return next(changed, None) if any(now.values()) or stamp.stage > 1 else None
