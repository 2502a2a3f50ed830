"""Where each of one system's outputs lies.

An output is in exp/NAME itself unless the system's variant or sweep changes a setting that decides
it. So systems share every output that they would make alike.
"""

from pathlib import Path

from dfasv.pipeline import conf
from dfasv.pipeline.experiment import MAIN, Experiment, Set, Setup
from dfasv.systems.design import IVECTOR, Design, short_name

FEATURE_CONFS = ("mfcc", "augment")
STAGES = {  # the first stage that makes each kind of output; the others are stage 8's
    "data": 1,
    "bundles": 4,
    "noise": 2,
    "features": 2,
    "ubm": 3,
    "channel": 3,
    "frames": 3,
    "extractors": 3,
    "vectors": 3,
    "backends": 4,
    "background": 4,
    "subspaces": 4,
    "models": 4,
    "cohorts": 5,
    "eigenvoices": 6,
    "znorm": 7,
    "tnorm": 7,
    "vector-tnorm": 7,
    "scores": 7,
}


class Layout:
    def __init__(self, settings: conf.Settings, design: Design, later: dict[Path, int]) -> None:
        """`later` collects the outputs that a later stage makes than STAGES says."""
        self.settings, self.design, self.later = settings, design, later
        self.experiment: Experiment = settings.experiment

    def work(self, confs: tuple[str, ...], condition: str = MAIN) -> Path:
        """The folder for what these conf files decide."""
        setup = self.settings.effective(Setup(self.design.variant, self.design.settings), confs)
        folder = self.experiment.root
        if setup != Setup():
            folder = folder / "variants" / setup.label
        return folder if condition == MAIN else folder / "conditions" / condition

    def noise(self, of: Set) -> Path:
        """Tests and the speech that is learned from never get the same babble."""
        if of.kind != "test":
            return self.experiment.root / "noise" / "training"
        own = "noises" in self.experiment.recall().get("conditions", {}).get(of.condition, {})
        return self.experiment.results_of(of.condition if own else MAIN) / "noise" / "test"

    @property
    def bundle(self) -> Path:
        return self.experiment.root / "bundles" / self.design.name

    def features(self, of: Set) -> Path:
        confs = ("mfcc",) if of.kind == "test" else FEATURE_CONFS
        return self.work(confs, of.condition) / "features" / of.kind

    @property
    def ubm(self) -> Path:
        return self.work((*FEATURE_CONFS, "ubm")) / "ubm"

    @property
    def channel(self) -> Path:
        return self.work(self.design.representation_confs) / "channel"

    def frames(self, of: Set) -> Path:
        return self.work(self.design.representation_confs, of.condition) / "frames" / of.kind

    def shortened(self, of: Set) -> Path:
        """An enrollment set that is cut to the design's seconds."""
        folder = self.frames(of).with_name(f"enroll-{self.design.seconds:g}s")
        self.later[folder] = 4
        return folder

    def speech(self, of: Set) -> list[Path]:
        """The inputs of a stage that reads a set as this system represents it."""
        is_cut = of.kind == "enroll" and self.design.seconds
        frames = self.shortened(of) if is_cut else self.frames(of)
        return [of.data, self.features(of), self.ubm, frames]

    @property
    def background(self) -> Path:
        return self.work((*self.design.representation_confs, "map")) / "background"

    @property
    def eigenvoices(self) -> Path:
        return self.work((*self.design.representation_confs, "map", "dfa")) / "eigenvoices"

    @property
    def subspace(self) -> Path:
        name = short_name(self.design.enroll)
        return self.work((*self.design.enrollment_confs, "map")) / "subspaces" / name

    def first_models(self, of: Set) -> Path:
        """The models before any adapter."""
        plain = self.design.unadapted
        return self.work(plain.enrollment_confs, of.condition) / "models" / plain.methods

    def cohorts(self, of: Set) -> Path:
        confs = (*self.design.enrollment_confs, "map", "cohort")
        return self.work(confs, of.condition) / "cohorts" / self.design.unadapted.methods

    def models(self, of: Set) -> Path:
        if not self.design.adapter:
            return self.first_models(of)
        folder = self.work(self.design.model_confs, of.condition) / "models" / self.design.methods
        self.later[folder] = 6
        return folder

    def model_norm(self, of: Set) -> Path:
        return self.work(self.design.confs, of.condition) / "znorm" / self.design.methods

    def test_norm(self, of: Set) -> Path:
        confs = (*self.design.representation_confs, "map", "norm")
        return self.work(confs, of.condition) / "tnorm"


class VectorLayout(Layout):
    """An embedding system's layout. Extractors lie side by side, each under its own name."""

    @property
    def _stem(self) -> str:
        return short_name(self.design.extractor)

    @property
    def extractor(self) -> Path:
        """A network's settings take effect when it is run, so all variants share its file."""
        confs = self.design.extractor_confs if self.design.extractor == IVECTOR else ()
        return self.work(confs) / "extractors" / self._stem

    def vectors(self, of: Set) -> Path:
        confs = self.design.extractor_confs
        if of.kind != "test":
            confs = (*confs, "augment")
        return self.work(confs, of.condition) / "vectors" / self._stem / of.kind

    def shortened(self, of: Set) -> Path:
        folder = self.vectors(of).with_name(f"enroll-{self.design.seconds:g}s")
        self.later[folder] = 4
        return folder

    @property
    def backend(self) -> Path:
        name = f"{self._stem}+{self.design.backend}"
        return self.work(self.design.representation_confs) / "backends" / name

    def speech(self, of: Set) -> list[Path]:
        inputs = [of.data, self.vectors(of)]
        if of.kind == "enroll" and self.design.seconds:
            inputs.append(self.shortened(of))
        if self.design.backend == "plda":
            inputs.append(self.backend)
        return inputs

    @property
    def background(self) -> Path:
        return self.vectors(self.experiment.background)

    def test_norm(self, of: Set) -> Path:
        confs = (*self.design.representation_confs, "norm")
        return self.work(confs, of.condition) / "vector-tnorm" / self.backend.name
