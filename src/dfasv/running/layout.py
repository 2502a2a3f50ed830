"""Where an experiment keeps each thing, and how systems are named."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dfasv.errors import UserError
from dfasv.formats.files import read_json, write_json

NORMS = ("z", "t", "s", "as")
LATEST = "exp/.last"
FOLDERS = {
    2: ("features",),
    3: ("ubm", "channel", "frames"),
    4: ("background", "subspaces", "models"),
    5: ("cohorts",),
    6: ("eigenvoices",),
    7: ("znorm", "tnorm", "scores"),
}


def recipe() -> Path:
    """The folder of run.sh, which path.sh exports."""
    return Path(os.environ.get("DFASV_RECIPE", ".")).resolve()


def latest() -> str | None:
    """The experiment that ran last, of those that have passed stage 1."""
    return read_json(recipe() / LATEST)


def portable(path: Path) -> str:
    """A path to remember: `recipe() / portable(path)` still finds it after the recipe has moved."""
    path = path.resolve()
    return str(path.relative_to(recipe()) if path.is_relative_to(recipe()) else path)


@dataclass(frozen=True)
class System:
    """`enroll` and `adapter` are a built-in name, or the path of a user's script."""

    enroll: str = "map"
    seconds: float = 0
    adapter: str = ""
    negatives: int = 0
    norm: str = ""
    variant: str = ""

    @property
    def name(self) -> str:
        enroll, adapter = (
            Path(part).name.removesuffix(".py") for part in (self.enroll, self.adapter)
        )
        parts = (
            self.variant,
            enroll + (f"-{self.seconds:g}s" if self.seconds else ""),
            adapter + (f"-{self.negatives}neg" if self.negatives else ""),
            self.norm and f"{self.norm}norm",
        )
        return "+".join(filter(None, parts))

    @property
    def unnormalized(self) -> "System":
        return replace(self, norm="")

    @property
    def unadapted(self) -> "System":
        return replace(self, adapter="", negatives=0, norm="")

    @property
    def z_normed(self) -> bool:
        return self.norm in ("z", "s", "as")

    @property
    def t_normed(self) -> bool:
        return self.norm in ("t", "s", "as")

    @property
    def enrollment_set(self) -> str:
        return f"enroll-{self.seconds:g}s" if self.seconds else "enroll"


@dataclass(frozen=True)
class Experiment:
    """A variant has its own settings, features and models, but the same data and report."""

    data: Path
    root: Path
    variant: str = ""

    @property
    def work(self) -> Path:
        return self.root / "variants" / self.variant if self.variant else self.root

    @property
    def ubm(self) -> Path:
        return self.work / "ubm"

    @property
    def channel(self) -> Path:
        return self.work / "channel"

    @property
    def background(self) -> Path:
        return self.work / "background"

    @property
    def eigenvoices(self) -> Path:
        return self.work / "eigenvoices"

    @property
    def test_norm(self) -> Path:
        return self.work / "tnorm"

    @property
    def trials(self) -> Path:
        return self.data / "trials"

    def features(self, part: str) -> Path:
        return self.work / "features" / part

    def frames(self, part: str) -> Path:
        return self.work / "frames" / part

    def subspace(self, system: System) -> Path:
        return self.work / "subspaces" / System(system.enroll).name

    def models(self, system: System) -> Path:
        return self.work / "models" / replace(system, norm="", variant="").name

    def cohorts(self, system: System) -> Path:
        return self.work / "cohorts" / replace(system.unadapted, variant="").name

    def model_norm(self, system: System) -> Path:
        return self.work / "znorm" / self.models(system).name

    def scores(self, name: str) -> Path:
        return self.root / "scores" / name

    def metrics(self, name: str) -> Path:
        return self.root / "metrics" / name

    def speakers_of(self, part: str) -> Path:
        return self.data / part.partition("-")[0]

    def speech(self, part: str) -> list[Path]:
        """The inputs of a stage that reads a set's speech."""
        original = self.speakers_of(part)
        return [original, self.features(original.name), self.ubm, self.frames(part)]

    def stage_of(self, folder: Path) -> int:
        """The stage that makes an output."""
        if folder == self.data:
            return 1
        parts = folder.relative_to(self.root).parts
        kind = parts[2] if parts[0] == "variants" else parts[0]
        if kind == "frames" and "-" in folder.name:  # a shortened enrollment
            return 4
        if kind == "models" and "+" in folder.name:  # adapted ones
            return 6
        return next((stage for stage, kinds in FOLDERS.items() if kind in kinds), 8)

    def symbol(self, path: Path) -> str:
        """A name for a path that holds wherever the experiment is moved."""
        inside = "data" if path.is_relative_to(self.data) else "exp"
        return f"{inside}:{path.relative_to(self.data if inside == 'data' else self.root)}"

    def resolve(self, symbol: str) -> Path:
        inside, _, rest = symbol.partition(":")
        return (self.data if inside == "data" else self.root) / rest

    def recall(self) -> dict[str, Any]:
        """The corpus, --conf and other choices that later commands need not repeat."""
        path = self.root / "experiment.json"
        record = read_json(path) if path.exists() else {}
        if not isinstance(record, dict):
            raise UserError(f"{path}: damaged; delete it, and give --corpus and --conf again")
        return record

    def make_latest(self) -> None:
        in_recipe = self.root == (recipe() / "exp" / self.root.name).resolve()
        if in_recipe and latest() != self.root.name:
            write_json(recipe() / LATEST, self.root.name)

    def remember(self, **choices: Any) -> None:
        before = self.recall()
        if before | choices != before:
            write_json(self.root / "experiment.json", before | choices)


def check_corpus(corpus: dict[str, Any], experiment: Experiment) -> None:
    """Another corpus never overwrites an experiment, and nothing is written into a corpus."""
    before = experiment.recall().get("corpus", corpus)
    if any(before.get(key) != corpus.get(key) for key in ("kind", "--corpus-dir")):
        raise UserError(
            f"{experiment.root} holds another corpus ({before['kind']} "
            f"{before.get('--corpus-dir', '')}); give this one its own --name"
        )
    lent = [entry.partition(":")[2] for entry in corpus.get("--background", [])]
    for folder in map(Path, filter(None, [corpus.get("--corpus-dir"), *lent])):
        for ours in (experiment.data, experiment.root):
            if ours.is_relative_to(folder):
                raise UserError(
                    f"{ours} would be written inside the corpus {folder}; choose another --name, "
                    "or keep the recipe outside the corpus"
                )
