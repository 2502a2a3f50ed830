"""Tell whether an output is fresh: whole, and made from today's inputs, settings and code."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from dfasv.errors import UserError
from dfasv.formats.files import replacing, status, write_json
from dfasv.pipeline import code, conf
from dfasv.pipeline.experiment import MAIN, Experiment, Setup, portable
from dfasv.pipeline.history import STAGING, History
from dfasv.pipeline.layout import STAGES
from dfasv.pipeline.stamps import STAMP, Stamp, changed_settings


class Stale(NamedTuple):
    stage: int  # where to start again
    reason: str


# The steps of one run share what they have found of the corpus, which has many files to look at.
_source_faults: dict[tuple[Path, str | None], str | None] = {}


class Inspector:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.history = History(experiment)
        self.settings = conf.Settings(experiment)
        self.stages: dict[Path, int] = {}  # of the outputs that STAGES does not tell
        self._verdicts: dict[Path, Stale | None] = {}
        self._faults: dict[Path, str | None] = {}

    def forget(self, folder: Path) -> None:
        """Drop what is known of an output, which has been made again."""
        self.history.stamps.pop(folder, None)
        self._faults.pop(folder, None)
        self._verdicts.clear()

    def stamp(self, folder: Path) -> Stamp | None:
        return self.history.stamp(folder)

    def require(self, path: Path) -> Stamp:
        folder = self.experiment.owner(path)
        if stale := self.stale(folder):
            raise UserError(
                f"{stale.reason}. Start from there: ./run.sh --stage {stale.stage}, with the same "
                "options"
            )
        stamp = self.stamp(folder)
        assert stamp
        return stamp

    def identity(self, path: Path) -> str:
        return self.require(path).identity(str(path.relative_to(self.experiment.owner(path))))

    def lineage(self, folders: Iterable[Path]) -> dict[Path, Stamp]:
        """The stamps of these folders, and of all that they were made from."""
        experiment = self.experiment
        found = {}
        waiting = list(folders)
        for folder in waiting:  # The list grows while it is walked.
            if folder not in found:
                found[folder] = self.require(folder)
                waiting += [experiment.owner(experiment.resolve(s)) for s in found[folder].inputs]
        return found

    def scored(self, condition: str = MAIN) -> dict[str, Stale | None]:
        """Every system that was ever scored on a condition, and why it is stale if it is."""
        stamps = sorted(self.experiment.scores("", condition).glob(f"*/{STAMP}"))
        return {path.parent.name: self.stale(path.parent) for path in stamps}

    def fresh_systems(self, condition: str = MAIN) -> list[str]:
        return [name for name, stale in self.scored(condition).items() if not stale]

    def stale(self, folder: Path) -> Stale | None:
        if folder not in self._verdicts:
            self._verdicts[folder] = self._judge(folder)
        return self._verdicts[folder]

    def _judge(self, folder: Path) -> Stale | None:
        experiment = self.experiment
        stamp = self.stamp(folder)
        if not stamp:
            kind = experiment.role_of(folder).partition("/")[0]
            stage = self.stages.get(folder, STAGES.get(kind, 8))
            return Stale(stage, f"{portable(folder)} is missing or unfinished")
        inputs = {experiment.resolve(symbol): made for symbol, made in stamp.inputs.items()}
        verdicts = [self.stale(experiment.owner(path)) for path in inputs]
        stale_inputs = [verdict for verdict in verdicts if verdict]
        if stale_inputs:
            return min(stale_inputs)  # The earliest stage is where to start again.
        reason = self._changed_input(inputs) or self._edits(stamp) or self.fault(folder, stamp)
        return Stale(stamp.stage, f"{portable(folder)} is stale: {reason}") if reason else None

    def _changed_input(self, inputs: dict[Path, str]) -> str | None:
        for path, made in inputs.items():
            if self.identity(path) != made:
                return f"{portable(path)} changed"
        return None

    def _edits(self, stamp: Stamp) -> str | None:
        if not sources_are_gone(stamp):
            edit = code.edited(stamp.code, self.experiment.home)
            if edit:
                return edit
        for name, made_with in stamp.options.items():
            kind = conf.options_class(name)
            setup = Setup.from_label(stamp.variant)
            try:
                now = self.settings.of(kind, setup, stamp.flags.get(name))
            except UserError:  # as when its variant has been deleted
                return f"its {name}.conf can no longer be read"
            if difference := changed_settings(made_with, vars(now)):
                return difference
        return None

    def fault(self, folder: Path, stamp: Stamp) -> str | None:
        """What is wrong with an output's own files, or has changed in the user's."""
        if folder not in self._faults:
            self._faults[folder] = _damage(folder, stamp) or _changed_source(folder, stamp)
        return self._faults[folder]


def _damage(folder: Path, stamp: Stamp) -> str | None:
    """What is wrong with an output's files, which are read again only if their status differs.

    If they are whole but were copied or moved, the stamp and the scp files are brought up to date.
    """
    if (folder / STAGING / STAMP).exists():
        return "it was being replaced"
    touched = stamp.touched(folder)
    moved = stamp.folder != str(folder)
    if damage := stamp.damage(folder, touched):
        return damage
    if touched or moved:
        for name, output in stamp.outputs.items():
            if moved and name.endswith(".scp"):  # for Kaldi's programs
                old, new = f"{stamp.folder}/".encode(), f"{folder}/".encode()
                with replacing(folder / name) as stream:
                    stream.write((folder / name).read_bytes().replace(old, new))
            _, content = output
            stamp.outputs[name] = [status(folder / name), content]
        stamp.folder = str(folder)
        write_json(folder / STAMP, vars(stamp))
    return None


def sources_are_gone(stamp: Stamp) -> bool:
    """An experiment that has lost its whole corpus still works from its own files."""
    return bool(stamp.sources) and not any(map(status, stamp.sources))


def _changed_source(folder: Path, stamp: Stamp) -> str | None:
    if not stamp.sources or sources_are_gone(stamp):
        return None
    version = folder, status(folder / STAMP)
    if version not in _source_faults:
        changed = (path for path, made in stamp.sources.items() if status(path) != made)
        _source_faults[version] = next((f"{path} changed" for path in changed), None)
    return _source_faults[version]
