"""A system that an experiment has finished, as it was built, whatever has been edited since."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from dfasv.errors import UserError, suggest
from dfasv.formats.datadir import POOLED
from dfasv.formats.files import digest, read_json
from dfasv.maths.cepstra import MfccOptions
from dfasv.pipeline.assembly import BuiltParts, check_whole
from dfasv.pipeline.experiment import Experiment
from dfasv.pipeline.history import History, Link, Replaced
from dfasv.pipeline.models import StoredModels
from dfasv.pipeline.stamps import STAMP
from dfasv.pipeline.store import Folder
from dfasv.systems.bundle import open_bundle
from dfasv.systems.calibration import FEWEST_SPEAKERS, Calibration
from dfasv.systems.design import XVECTOR, Design
from dfasv.systems.fusion import Fused, merge
from dfasv.systems.kinds import make_system
from dfasv.systems.system import Model, System

LEARNED = ("ubm", "extractors", "backends", "vectors/background")
PREFERRED = ("best", "map+lr-mvse", "map")
BUNDLE, CALIBRATION = "model.dfasv", "calibration.json"


class Built:
    """A system as it was when one version of its scores was made."""

    def __init__(self, history: History, scores: Link) -> None:
        self.history, self.scores = history, scores
        self.design = Design.from_record(scores.stamp.arguments)
        self.lineage = history.lineage(scores.stamp)
        self.members = [self._member(name) for name in self.design.members]

    def _member(self, name: str) -> Built:
        symbol = f"exp:scores/{name}"
        link = self.history.find(symbol, self.scores.stamp.inputs[symbol])
        assert link
        return Built(self.history, link)

    def link(self, role: str) -> Link:
        return next(link for link in self.lineage if link.role == role)

    def _folder(self, role: str) -> Folder:
        check_whole(self.link(role))
        return Folder.of(self.link(role))

    @property
    def bundle_file(self) -> Path:
        return self.link("bundles").folder / BUNDLE

    @cached_property
    def system(self) -> System:
        return self.load()

    def load(self) -> System:
        """A new copy of the system. It reads no stamp, so a job on another machine may call it."""
        design, experiment = self.design, self.history.experiment
        if design.outside:
            raise UserError(f"{design.name} is only another tool's scores; choose another --system")
        if design.bundle:
            return open_bundle(self.bundle_file).system
        if design.members:
            return Fused(design, [member.load() for member in self.members])
        if not self.takes_audio:
            raise UserError(
                f"{experiment.root} was trained on features or vectors that another tool made, "
                "which new audio would not match; train it from audio"
            )
        return make_system(design, BuiltParts(self.lineage, experiment.home, design.name))

    @property
    def takes_audio(self) -> bool:
        if self.design.extractor:
            return self.design.extractor != XVECTOR
        if self.members:
            return all(member.takes_audio for member in self.members)
        data = self.link("data/enroll").stamp
        return not {"background/feats.scp", "enroll/feats.scp"} & data.outputs.keys()

    @cached_property
    def identity(self) -> str:
        """A digest that changes whenever the system does."""
        learning = (link for link in self.lineage if not link.role.startswith("data"))
        made = [[link.stamp.identity(), link.stamp.options] for link in learning]
        return digest([self.design.record(), made])

    @cached_property
    def score_scale(self) -> list[object]:
        """Systems with the same settings and the same background have scores on one scale."""
        trained = [link.stamp.identity() for link in self.lineage if link.role in LEARNED]
        return [trained, [link.stamp.options for link in self.lineage]]

    def speakers(self, kind: str) -> set[str]:
        """The speakers of the experiment's own background or enroll set."""
        if not any(link.role == f"data/{kind}" for link in self.lineage):
            return set()
        return set(self._folder(f"data/{kind}").table("utt2spk").values())

    def seconds_of(self, speaker: str) -> float:
        """How much speech the recipe enrolled a model on."""
        counted = (link for link in self.lineage if "utt2num_frames" in link.stamp.outputs)
        link = next(link for link in counted if not link.role.endswith(("/background", "/test")))
        frames = Folder.of(link).table("utt2num_frames")
        owners = self._folder("data/enroll").table("utt2spk")
        own = [key for key, owner in owners.items() if owner == speaker]
        shift = link.stamp.options.get("mfcc", {}).get("frame_shift", MfccOptions().frame_shift)
        return sum(int(frames[key]) for key in own) * shift / 1000

    def gender_of(self, speaker: str) -> str:
        if POOLED in self.system.genders:
            return POOLED
        if self.design.bundle:  # its genders may have come from the voices
            return self._folder("models").table("spk2gender")[speaker]
        return self._folder("data/enroll").table("spk2gender")[speaker]

    @cached_property
    def _models(self) -> StoredModels:
        check_whole(self.link("models"))
        return StoredModels.of(self.link("models"), self.lineage)

    def model_of(self, speaker: str) -> Model:
        """A model that the recipe enrolled."""
        if self.members:
            return merge([member.model_of(speaker) for member in self.members])
        model = self._models.model(speaker, self.gender_of(speaker), self.system.scorers[0])
        if self.design.z_normed:
            return model | self._folder("znorm").model(speaker)
        return model


def scored_systems(experiment: Experiment) -> list[str]:
    return sorted(path.parent.name for path in experiment.scores("").glob(f"*/{STAMP}"))


def choose_system(experiment: Experiment, wanted: str | None) -> str:
    scored = scored_systems(experiment)
    if not scored:
        raise UserError(
            f"{experiment.root} has no scored system; give exp/NAME after ./run.sh has finished"
        )
    if wanted and wanted not in scored:
        raise UserError(f"{experiment.root} has no system {wanted}; {suggest(wanted, scored)}")
    if wanted:
        return wanted
    return next((name for name in PREFERRED if name in scored), scored[0])


def _candidates(history: History, name: str) -> Iterator[tuple[Link | None, Link | None]]:
    """A system's scores and the output that calibrates them, the better calibrated first."""
    experiment = history.experiment
    symbol = f"exp:scores/{name}"
    for folder in (experiment.calibration(name), experiment.metrics(name)):
        for fitted in history.versions(folder):
            if fitted.role == "calibration" and CALIBRATION not in fitted.stamp.outputs:
                continue
            yield history.find(symbol, fitted.stamp.inputs[symbol]), fitted
    for scores in history.versions(experiment.scores(name)):
        yield scores, None


def last_good(history: History, name: str) -> tuple[Built, Link | None]:
    """The newest whole version of a system, and the output that holds its calibration."""
    reason = "its scores are unfinished"
    for scores, fitted in _candidates(history, name):
        try:
            if scores:
                return Built(history, scores), fitted
        except Replaced as error:
            reason = str(error)
    command = "local/best.sh" if name.startswith("best") else "./run.sh"
    raise UserError(f"{name} is stale: {reason}. Run {command} again, or choose another --system")


def read_calibration(built: Built, fitted: Link | None) -> Calibration | None:
    if built.design.bundle:
        return open_bundle(built.bundle_file).calibration
    if not fitted:
        return None
    if weights := fitted.stamp.notes.get("calibration"):  # format 1 kept them in the stamp
        return Calibration.of_scores_alone(weights)
    if CALIBRATION not in fitted.stamp.outputs:
        return None
    check_whole(fitted._replace(part=CALIBRATION))
    calibration = Calibration.from_record(read_json(fitted.folder / CALIBRATION))
    if built.scores.stamp.inherited:  # it gave decisions in format 1, and goes on doing so
        return replace(calibration, speakers=max(calibration.speakers, FEWEST_SPEAKERS))
    return calibration
