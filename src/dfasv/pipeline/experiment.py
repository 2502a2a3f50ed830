"""An experiment: its two folders, its sets and conditions, and the choices that it remembers."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from dfasv.errors import UserError
from dfasv.formats.files import read_json, write_json
from dfasv.maths.bandwidth import Band

MAIN = "main"  # the condition that the corpus itself defines
LATEST = "exp/.last"
WIDE_BAND = "wide-band"  # the file that marks such a corpus, and the folders of settings for one


def recipe() -> Path:
    """The folder of run.sh, which path.sh exports."""
    return Path(os.environ.get("DFASV_RECIPE", ".")).resolve()


def latest() -> str | None:
    """The experiment that ran last, of those that have passed stage 1."""
    return read_json(recipe() / LATEST)


def portable(path: Path) -> str:
    """A path to remember: `recipe() / portable(path)` still finds it after the recipe has moved."""
    path, home = path.resolve(), recipe()
    return str(path.relative_to(home) if path.is_relative_to(home) else path)


def corpus_band(data: Path) -> Band:
    """The band that stage 1 found in the recordings of data/NAME."""
    return Band.WIDE if (data / WIDE_BAND).exists() else Band.NARROW


def check_name(option: str, name: str) -> None:
    if name in ("", ".", "..") or "/" in name or not name.isprintable():
        raise UserError(f"{option} {name!r} cannot be a folder's name; choose a plain word")


class Setup(NamedTuple):
    """The settings that some systems have apart from the experiment's own."""

    variant: str = ""
    swept: tuple[str, ...] = ()  # each as FILE.KEY=VALUE

    @property
    def label(self) -> str:
        return "@".join([self.variant, *self.swept])

    @classmethod
    def from_label(cls, label: str) -> Setup:
        variant, *swept = label.split("@")
        return cls(variant, tuple(swept))


class Set(NamedTuple):
    """A data directory, perhaps with its audio degraded."""

    kind: str  # background, enroll or test
    data: Path
    condition: str = MAIN  # the one that it belongs to; others may use it too
    degradation: str = ""


class Condition(NamedTuple):
    """An enrollment set, a test set and a trial list."""

    name: str
    data: Path  # the folder of its trials
    enroll: Set
    test: Set

    @property
    def trials(self) -> Path:
        return self.data / "trials"


@dataclass(frozen=True)
class Experiment:
    data: Path
    root: Path
    home: Path = field(default_factory=recipe)  # the recipe whose conf/ and steps/ it uses

    @classmethod
    def at(cls, root: str | os.PathLike[str]) -> Experiment:
        """The experiment in exp/NAME, whose data is in data/NAME."""
        folder = Path(os.path.abspath(root))
        home = folder.parent.parent
        return cls((home / "data" / folder.name).resolve(), folder.resolve(), home)

    def sibling(self, name: str) -> Experiment:
        return Experiment(self.data.with_name(name), self.root.with_name(name), self.home)

    @property
    def background(self) -> Set:
        return Set("background", self.data / "background")

    @property
    def main(self) -> Condition:
        enroll, test = Set("enroll", self.data / "enroll"), Set("test", self.data / "test")
        return Condition(MAIN, self.data, enroll, test)

    @property
    def has_only_vectors(self) -> bool:
        """Whether its corpus is another tool's vectors, without audio or features."""
        tables = {path.name for path in self.main.enroll.data.glob("*.scp")}
        return tables == {"xvector.scp"}

    def condition(self, name: str, definition: dict[str, str] | None = None) -> Condition:
        """A definition has a `folder` of trials, or else the name is that of a degradation."""
        main = self.main
        if name == MAIN:
            return main
        if definition is None:
            definition = self.recall()["conditions"][name]
        if "folder" not in definition:
            return main._replace(name=name, test=Set("test", main.test.data, name, name))
        folder = self.data / "conditions" / name

        def own_or(shared: Set) -> Set:
            has_own = (folder / shared.kind / "utt2spk").exists()
            return Set(shared.kind, folder / shared.kind, name) if has_own else shared

        return Condition(name, folder, own_or(main.enroll), own_or(main.test))

    def conditions(self) -> list[Condition]:
        """The main condition, then those that are remembered."""
        known = self.recall().get("conditions", {})
        return [self.main, *(self.condition(name, known[name]) for name in known)]

    def results_of(self, condition: str) -> Path:
        return self.root if condition == MAIN else self.root / "conditions" / condition

    def scores(self, system: str, condition: str = MAIN) -> Path:
        return self.results_of(condition) / "scores" / system

    def metrics(self, system: str, condition: str = MAIN) -> Path:
        return self.results_of(condition) / "metrics" / system

    def calibration(self, system: str) -> Path:
        return self.root / "calibration" / system

    @property
    def kept(self) -> Path:
        """Where replaced outputs wait until a run has finished."""
        return self.root / ".kept"

    def owner(self, path: Path) -> Path:
        """The output that a path is, or lies in."""
        if not path.is_relative_to(self.data):
            return path
        parts = path.relative_to(self.data).parts
        return self.data.joinpath(*parts[:2]) if parts[:1] == ("conditions",) else self.data

    def symbol(self, path: Path) -> str:
        """A name for a path that holds wherever the experiment is moved."""
        if path.is_relative_to(self.data):
            return f"data:{path.relative_to(self.data)}"
        return f"exp:{path.relative_to(self.root)}"

    def resolve(self, symbol: str) -> Path:
        inside, _, rest = symbol.partition(":")
        return (self.data if inside == "data" else self.root) / rest

    def setup_of(self, folder: Path) -> Setup:
        """The settings that the outputs in a folder are made with."""
        variants = self.root / "variants"
        if not folder.is_relative_to(variants):
            return Setup()
        return Setup.from_label(folder.relative_to(variants).parts[0])

    def role_of(self, path: Path) -> str:
        """What an output is, whichever setup and condition it is for: 'ubm', 'frames/test'."""
        in_data = path.is_relative_to(self.data)
        parts = path.relative_to(self.data if in_data else self.root).parts
        for prefix in ("variants", "conditions"):
            if parts[:1] == (prefix,):
                parts = parts[2:]
        if in_data:
            return "/".join(["data", *parts])
        if not parts:
            return "report"
        if parts[0] in ("features", "frames", "vectors", "noise"):
            return f"{parts[0]}/{parts[-1]}"
        return parts[0]

    def recall(self) -> dict[str, Any]:
        """The corpus, --conf and other choices that later commands need not repeat."""
        path = self.root / "experiment.json"
        record = read_json(path) if path.exists() else {}
        if not isinstance(record, dict):
            raise UserError(f"{path}: damaged; delete it, and give --corpus and --conf again")
        return record

    def remember(self, **choices: Any) -> None:
        before = self.recall()
        if before | choices != before:
            write_json(self.root / "experiment.json", before | choices)

    def make_latest(self) -> None:
        in_recipe = self.root == (recipe() / "exp" / self.root.name).resolve()
        if in_recipe and latest() != self.root.name:
            write_json(recipe() / LATEST, self.root.name)
