"""Give a system its parts from an experiment's folders: those that its outputs were made from."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache

import dfasv
from dfasv.errors import UserError
from dfasv.formats.archives import read_gmm
from dfasv.formats.datadir import POOLED
from dfasv.formats.files import digest
from dfasv.pipeline import code
from dfasv.pipeline.history import Link, nearest_by_role
from dfasv.pipeline.output import Output
from dfasv.pipeline.store import BackgroundSpeech, Folder, groups_of, speech_in, unpack
from dfasv.pipeline.vector_store import NETWORK, StoredVectors
from dfasv.settings import Options
from dfasv.systems import plugins
from dfasv.systems.design import Design
from dfasv.systems.kinds import make_scorer
from dfasv.systems.system import Arrays, Scorer

ARCHIVES = {  # a part: the output that holds it, and its archive there
    "stats": ("background", "stats"),
    "fit": ("background", "fit"),
    "noise": ("noise/training", "noise"),
    "channel": ("channel", "channel"),
    "subspace": ("subspaces", "space"),
    "eigenvoices": ("eigenvoices", "space"),
    "ivector": ("extractors", "ivector"),
    "plda": ("backends", "plda"),
}
# These hold arrays of any shape.
PACKED = ("channel", "subspace", "eigenvoices", "ivector", "plda")
BACKGROUND_SPEECH = ("features/background", "ubm", "channel", "frames/background")
BACKGROUND_VECTORS = ("data/background", "vectors/background")


class StoredParts:
    """A system's parts, as the folders that hold them. It is small enough to send to a job."""

    def __init__(self, lineage: Sequence[Link], home: Path) -> None:
        self.home = home
        self.recorded: dict[str, dict[str, Any]] = {}
        nearest = nearest_by_role(lineage)
        self.folders = {
            role: Folder.of(link) for role, link in nearest.items() if not role.startswith("data")
        }
        self.background_speech = speech_in(lineage, "background")
        self.background_vectors = None
        if nearest.keys() >= set(BACKGROUND_VECTORS):
            links = [nearest[role] for role in BACKGROUND_VECTORS]
            self.background_vectors = StoredVectors.from_links(links)
        for link in reversed(lineage):
            if link.role == "background":  # its MAP settings need not be the targets'
                self.recorded["background"] = link.stamp.options["map"]
            elif link.role != "scores":  # their settings only say what would make them stale
                self.recorded |= link.stamp.options

    @cached_property
    def groups(self) -> Sequence[str]:
        return groups_of(self.folder("ubm")) if "ubm" in self.folders else [POOLED]

    def folder(self, role: str) -> Folder:
        return self.folders[role]

    def _archive_of(self, name: str) -> tuple[str, str]:
        part, _, group = name.partition("/")
        role, stem = ARCHIVES[part]
        return role, f"{stem}_{group}" if group else stem

    def has(self, name: str) -> bool:
        part = name.partition("/")[0]
        if part not in ARCHIVES:
            return part == "ubm"
        role, kind = self._archive_of(name)
        return role in self.folders and self.folders[role].has(kind)

    def arrays(self, name: str) -> Arrays:
        part, _, group = name.partition("/")
        if part == "ubm":
            ubm = read_gmm(self.folder("ubm").path / group / "final.dubm")
            return {"weights": ubm.weights, "means": ubm.means, "variances": ubm.variances}
        if part == "network":
            return {"onnx": np.fromfile(self.folder("extractors").path / NETWORK, np.uint8)}
        if part == "vectors":
            assert self.background_vectors
            self.folder("vectors/background")  # This call lets `BuiltParts` check the files.
            return self.background_vectors.by_speaker()
        if part == "speech":
            assert self.background_speech
            for role in BACKGROUND_SPEECH:
                self.folder(role)  # This call lets `BuiltParts` check the files.
            speakers = list(self.arrays(f"stats/{group}"))
            return BackgroundSpeech(self.background_speech, group, speakers)
        role, kind = self._archive_of(name)
        stored = self.folder(role).archive(kind)
        return unpack(stored) if part in PACKED else stored

    def settings[T: Options](self, kind: type[T], name: str = "") -> T:
        return kind(**self.recorded[name or kind.conf])

    def plugin(self, function: str, method: str) -> plugins.Plugin:
        return plugins.load(function, method, self.home).with_settings(self.settings)


class BuiltParts(StoredParts):
    """The parts as used outside a run, where nothing has yet checked their files or their code."""

    def __init__(self, lineage: Sequence[Link], home: Path, name: str) -> None:
        super().__init__(lineage, home)
        self.lineage, self.name = lineage, name
        self._unchecked = nearest_by_role(lineage)

    def folder(self, role: str) -> Folder:
        if link := self._unchecked.get(role):
            check_whole(link)
            self._unchecked.pop(role, None)
        return super().folder(role)

    def plugin(self, function: str, method: str) -> plugins.Plugin:
        """Changed code would enroll speakers on another scale than the calibration knows.

        A release keeps what its methods do, so after an upgrade only a user's scripts are checked.
        """
        for link in self.lineage:
            if link.role not in ("models", "subspaces", "cohorts"):
                continue
            recorded = link.stamp.code
            is_upgraded = link.stamp.version != dfasv.__version__ and not link.stamp.inherited
            names = [name for name in recorded if not name.startswith(code.STAGE_SCRIPTS)]
            if is_upgraded:
                names = [name for name in names if name == method]
            watched = {name: recorded[name] for name in names}
            if edit := code.edited(watched, self.home):
                raise UserError(f"{edit} after {self.name} was built; run the recipe again")
        return super().plugin(function, method)


def check_whole(link: Link) -> None:
    touched = link.stamp.touched(link.folder, link.part)
    damage = link.stamp.damage(link.folder, touched)
    if damage:
        raise UserError(
            f"{link.folder}: {damage}; make it again: ./run.sh --stage {link.stamp.stage}"
        )


_scorers: LRUCache[str, Scorer] = LRUCache(2)


class Trained:
    """A system for the jobs of one output. Each process builds it once."""

    def __init__(self, design: Design, output: Output) -> None:
        inspector = output.inspector
        lineage = inspector.history.lineage(output.stamp)
        self.design = design
        self.parts = StoredParts(lineage, inspector.experiment.home)
        if inspector.experiment.role_of(output.folder) != "scores":
            self.parts.recorded |= output.stamp.options
        self.groups = self.parts.groups
        self._key = digest([design.record(), output.identity, output.folder])

    @property
    def scorer(self) -> Any:
        scorer = _scorers.get(self._key)
        if scorer is None:
            scorer = make_scorer(self.design, self.parts)
            _scorers[self._key] = scorer
        return scorer
