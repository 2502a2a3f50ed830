"""Use a finished experiment without a trial list.

verifier = Verifier("exp/NAME")
verifier.enroll("ada", ["ada1.wav", "ada2.wav"])
verifier.verify("ada", ["unknown.wav"]).accepted
"""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfasv.errors import Problems, UserError, near, suggest
from dfasv.formats.archives import read_record, write_ark
from dfasv.formats.corpora.common import as_id
from dfasv.formats.datadir import POOLED
from dfasv.formats.files import digest, file_digest, read_json, replacing, status, write_json
from dfasv.formats.tables import parse_gender
from dfasv.maths import calibration
from dfasv.maths.metrics import CostOptions
from dfasv.running import store
from dfasv.running.inspector import Inspector
from dfasv.running.jobs import one_blas_thread
from dfasv.running.layout import Experiment
from dfasv.running.stamps import STAMP
from dfasv.running.trained import Model, TrainedSystem

__all__ = ["UserError", "Verdict", "Verifier"]
PREFERRED = ("best", "map+lr-mvse", "map")
Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class Verdict(NamedTuple):
    speaker: str
    system: str
    accepted: bool
    llr: float  # calibrated, in natural logarithms
    threshold: float
    score: float  # as in exp/NAME/scores/SYSTEM/scores
    speech_seconds: float


def _paths(files: Files) -> list[Path]:
    listed = [files] if isinstance(files, str | os.PathLike) else list(files)
    if not listed or not all(isinstance(file, str | os.PathLike) for file in listed):
        raise UserError("give the audio as the path of a file, or a list of one or more paths")
    return list(map(Path, listed))


class Verifier:
    """One system of an experiment: by default `best`, else map+lr-mvse, else map.

    Every fault in the input raises UserError.
    """

    def __init__(self, experiment: str | os.PathLike[str], system: str | None = None) -> None:
        root = Path(os.path.abspath(experiment))
        self._home = root.parent.parent
        self._experiment = Experiment((self._home / "data" / root.name).resolve(), root.resolve())
        scored = sorted(path.parent.name for path in self._experiment.scores("").glob(f"*/{STAMP}"))
        if not scored:
            raise UserError(
                f"{experiment} has no scored system; give exp/NAME after ./run.sh has finished"
            )
        self.system = system or next((name for name in PREFERRED if name in scored), scored[0])
        if self.system not in scored:
            raise UserError(
                f"{experiment} has no system {self.system}; {suggest(self.system, scored)}"
            )
        self._watched: dict[Path, str | None] = {}
        self._refresh()

    def _refresh(self) -> None:
        """Load the system, and again whenever a stage has run since."""
        if self._watched and all(status(path) == seen for path, seen in self._watched.items()):
            return
        inspector, experiment = Inspector(self._experiment, as_built=True), self._experiment
        stale = inspector.stale(experiment.scores(self.system))
        if stale and self.system.startswith("best"):
            raise UserError(f"{stale.reason}. Run local/best.sh again, or choose another --system")
        made_from = inspector.require(experiment.scores(self.system)).arguments
        names = made_from.get("members", [self.system])
        self._members = [TrainedSystem(inspector, name, self._home) for name in names]
        measured = experiment.metrics(self.system)
        self._measured = None if inspector.stale(measured) else inspector.require(measured)
        self._watched = {folder / STAMP: status(folder / STAMP) for folder in inspector.stamps}

    def _folder(self, speaker: str) -> Path:
        if not isinstance(speaker, str):
            raise UserError(f"a speaker's name is text; write '{speaker}' in quotes")
        return self._experiment.root / "speakers" / digest(speaker)  # an id is never a path

    def _record(self, speaker: str) -> dict[str, Any] | None:
        path = self._folder(speaker) / "speaker.json"
        record = read_json(path)
        whole = isinstance(record, dict) and {"gender", "audio"} <= record.keys()
        if path.exists() and not whole:
            raise UserError(f"{path}: damaged; enroll {speaker} again with --replace")
        return record

    def enroll(
        self, speaker: str, files: Files, gender: str | None = None, replace: bool = False
    ) -> str:
        """Add a speaker, and return the name of their UBM: f, m or all.

        The experiment keeps a copy of the audio, and enrolls it anew whenever the system changes.
        """
        self._refresh()
        paths, folder, problems = _paths(files), self._folder(speaker), Problems()
        gender = parse_gender(gender, "gender", problems) if gender else None
        if not speaker.strip():
            problems.append("the speaker's name is empty; give one")
        for part in ("enroll", "background"):
            if {speaker, as_id(speaker)} & store.data_dir(self._experiment, part).utterances.keys():
                problems.append(f"{speaker} is in the experiment's {part} set; choose another name")
        if (folder / "speaker.json").exists() and not replace:
            problems.append(f"{speaker} is enrolled already; use --replace to enroll them anew")
        problems.raise_any()

        with one_blas_thread():
            name = self._ubm(gender, paths)
            models = [member.enroll(name, paths) for member in self._members]
        previous = read_json(folder / "speaker.json") or {}
        gender = gender or (None if name == POOLED else name)
        record: dict[str, Any] = {"speaker": speaker, "gender": gender, "audio": []}
        for path in paths:
            record["audio"].append(file_digest(path) + path.suffix)
            with path.open("rb") as original, replacing(folder / record["audio"][-1]) as copy:
                shutil.copyfileobj(original, copy)
        write_json(folder / "speaker.json", record)
        for old in set(previous.get("audio", [])) - set(record["audio"]):
            (folder / Path(old).name).unlink(missing_ok=True)
        for member, model in zip(self._members, models, strict=True):
            self._keep(member, record, name, model)
        return name

    def _ubm(self, gender: str | None, paths: list[Path]) -> str:
        names = store.ubm_names(self._members[0].experiment)
        if gender and POOLED not in names and gender not in names:
            raise UserError(
                f"this experiment has no UBM for the gender {gender}; train one on such speakers"
            )
        return gender if gender in names else self._members[0].likeliest_ubm(paths)

    def _cache(self, member: TrainedSystem, record: dict[str, Any]) -> tuple[Path, str]:
        ark = self._folder(record["speaker"]) / f"{member.system.name}.ark"
        return ark, digest([member.identity, record, ark.exists() and file_digest(ark)])

    def _keep(self, member: TrainedSystem, record: dict[str, Any], name: str, model: Model) -> None:
        with suppress(OSError):  # a read-only experiment enrolls anew each time
            offsets = write_ark(self._cache(member, record)[0], model)
            ark, identity = self._cache(member, record)
            kept = {"identity": identity, "ubm": name, "offsets": offsets}
            write_json(ark.with_suffix(".json"), kept)

    def _model(self, member: TrainedSystem, speaker: str) -> tuple[str, Model]:
        if not (record := self._record(speaker)):
            known = store.ubm_of(member.experiment, "enroll")
            key = speaker if speaker in known else as_id(speaker)  # a folder's name may have spaces
            if key in known:
                return known[key], member.stored(key)
            added = map(read_json, self._experiment.root.glob("speakers/*/speaker.json"))
            guess = near(speaker, [*known, *(record["speaker"] for record in added if record)])
            raise UserError(f"{speaker} is not enrolled{guess}; add them with utils/enroll.py")
        ark, identity = self._cache(member, record)
        kept = read_json(ark.with_suffix(".json"))
        if kept and kept["identity"] == identity:
            offsets = kept["offsets"]
            return kept["ubm"], {key: read_record(f"{ark}:{offsets[key]}") for key in offsets}
        paths = [ark.parent / name for name in record["audio"]]
        name = self._ubm(record["gender"], paths)
        self._keep(member, record, name, model := member.enroll(name, paths))
        return name, model

    def _scored(self, speaker: str, files: Files) -> tuple[float, float]:
        with one_blas_thread():
            results = [
                member.score(*self._model(member, speaker), _paths(files))
                for member in self._members
            ]
        return float(np.mean([score for score, _ in results])), results[0][1]

    def score(self, speaker: str, files: Files) -> float:
        """The raw score. It needs no calibration."""
        self._refresh()
        return self._scored(speaker, files)[0]

    def verify(self, speaker: str, files: Files) -> Verdict:
        """Is this the speaker? All the files together are one attempt."""
        self._refresh()
        if not self._measured or not self._measured.notes["calibration"]:
            raise UserError(
                f"{self.system} has no calibration; run stage 8 on labelled trials, or with "
                "--calibrate-on"
            )
        score, seconds = self._scored(speaker, files)
        weights = np.array(self._measured.notes["calibration"])
        llr = float(calibration.apply(weights, np.array([score])))
        threshold = self._measured.settings(CostOptions).threshold
        return Verdict(speaker, self.system, llr > threshold, llr, threshold, score, seconds)
