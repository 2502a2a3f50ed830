"""An experiment's speakers: the recipe's own models, and those added in exp/NAME/speakers.

An added speaker's audio is kept, and is enrolled anew whenever the system has changed.
"""

import json
import shutil
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import xxhash

from dfasv.errors import UserError
from dfasv.formats.corpora.common import as_id
from dfasv.formats.datadir import POOLED
from dfasv.formats.files import digest, file_digest, read_json, status
from dfasv.maths.metrics import CostOptions
from dfasv.pipeline import conf
from dfasv.pipeline.built import choose_system, last_good, read_calibration
from dfasv.pipeline.experiment import Experiment, corpus_band
from dfasv.pipeline.history import History
from dfasv.pipeline.stamps import STAMP
from dfasv.verifying import storage
from dfasv.verifying.engine import Engine, Voiceprint
from dfasv.verifying.hearing import Clip, Heard, hear
from dfasv.verifying.roster import MOST_COLLEAGUES, Roster
from dfasv.verifying.storage import Stored

RECORD = "speaker.json"


class ExperimentRoster(Roster):
    def __init__(self, root: Path, system: str | None) -> None:
        self.experiment = Experiment.at(root)
        self.system = choose_system(self.experiment, system)
        self.folder = self.experiment.root / "speakers"
        self._watched: dict[Path, str | None] = {}
        self.engine()

    def engine(self) -> Engine:
        """The system, which is loaded again whenever a stage has run since the last call."""
        if not self._watched or any(status(path) != seen for path, seen in self._watched.items()):
            history = History(self.experiment)
            self.built, fitted = last_good(history, self.system)
            calibration = read_calibration(self.built, fitted)
            band = corpus_band(self.experiment.data)
            self._engine = Engine(self.system, self.built.system, calibration, band)
            measured = history.stamp(self.experiment.metrics(self.system))
            self._cost_flags = measured.flags.get("cost", {}) if measured else {}
            self._watched = {folder / STAMP: status(folder / STAMP) for folder in history.stamps}
        return self._engine

    def costs(self) -> CostOptions:
        return conf.resolve(CostOptions, self.experiment, self._cost_flags)

    def _folder(self, name: str) -> Path:
        return self.folder / digest(name)  # a name is never a path

    def _record(self, name: str) -> dict[str, Any] | None:
        path = self._folder(name) / RECORD
        record = read_json(path)
        is_whole = isinstance(record, dict) and {"gender", "audio"} <= record.keys()
        if path.exists() and not is_whole:
            raise UserError(f"{path}: damaged; enroll {name} again with --replace")
        return record

    def colleagues(self) -> dict[str, Voiceprint]:
        """A system that was trained here has been calibrated on these very surroundings."""
        if not self.built.design.bundle:
            return {}
        return self.voiceprints(sorted(self.names(), key=digest)[:MOST_COLLEAGUES])

    def names(self) -> list[str]:
        self.engine()
        records = filter(None, map(read_json, self.folder.glob(f"*/{RECORD}")))
        return sorted({*self.built.speakers("enroll"), *(record["speaker"] for record in records)})

    def has_added(self, name: str) -> bool:
        return (self._folder(name) / RECORD).exists()

    def check_free(self, name: str) -> None:
        for kind in ("enroll", "background"):
            if {name, as_id(name)} & self.built.speakers(kind):
                raise UserError(f"{name} is in the experiment's {kind} set; choose another name")

    def find(self, name: str) -> Voiceprint | None:
        engine = self.engine()
        if record := self._record(name):
            return self._added(record)
        built = self.built
        known = built.speakers("enroll")
        key = name if name in known else as_id(name)  # a folder's name may have spaces
        if key not in known:
            return None
        band: int = engine.corpus_band
        if engine.calibration and not built.design.bundle:
            band = min(engine.calibration.bands)  # The lowest number is the widest band.
        return Voiceprint(built.model_of(key), built.gender_of(key), built.seconds_of(key), band)

    def _cache(self, record: dict[str, Any]) -> tuple[Path, dict[str, str]]:
        """Where a speaker's voiceprint for this system is kept, and what it must be made from."""
        path = self._folder(record["speaker"]) / f"{self.system}.npz"
        calibration = self._engine.calibration
        bands = calibration.bands if calibration else None
        return path, {"made_from": digest([self.built.identity, record, bands])}

    def _added(self, record: dict[str, Any]) -> Voiceprint:
        path, notes = self._cache(record)
        with suppress(OSError, UserError):
            stored = storage.read_voiceprint(path)
            if stored.notes == notes:
                return stored.voiceprint
        voiceprint = self._engine.voiceprint(hear(self._clips(record)), record["gender"])
        with suppress(OSError):  # a read-only experiment enrolls anew each time
            storage.write_voiceprint(path, Stored(voiceprint, notes))
        return voiceprint

    def _clips(self, record: dict[str, Any]) -> list[Clip]:
        folder = self._folder(record["speaker"])
        channels = record.get("channels", {})
        paths = (folder / Path(file).name for file in record["audio"])
        return [Clip(str(path), path, channel=channels.get(path.name)) for path in paths]

    def writing(self) -> AbstractContextManager[None]:
        return storage.exclusively(self.folder)

    def store(self, name: str, heard: Heard, gender: str | None, add: bool) -> Voiceprint:
        folder = self._folder(name)
        earlier = self._record(name) if add else None
        if earlier:
            heard = hear([*self._clips(earlier), *heard.clips])
            gender = earlier["gender"]
        voiceprint = self._engine.voiceprint(heard, gender)
        if not gender and voiceprint.gender != POOLED:
            gender = voiceprint.gender
        record: dict[str, Any] = {"speaker": name, "gender": gender, "audio": [], "channels": {}}
        storage.make_private(folder)
        for clip in heard.clips:
            file = _keep_audio(clip, folder)
            record["audio"].append(file)
            if clip.channel is not None:
                record["channels"][file] = clip.channel
        with storage.writing_privately(folder / RECORD) as stream:
            stream.write(json.dumps(record).encode())
        for old in folder.iterdir():
            if old.name not in (RECORD, *record["audio"]):
                old.unlink()
        path, notes = self._cache(record)
        storage.write_voiceprint(path, Stored(voiceprint, notes))
        return voiceprint

    def forget(self, name: str) -> None:
        shutil.rmtree(self._folder(name))


def _keep_audio(clip: Clip, folder: Path) -> str:
    """Copy a clip into a speaker's folder, and return the name of the copy."""
    if not clip.path:
        name = f"{xxhash.xxh3_64_hexdigest(clip.wav)}.wav"
        with storage.writing_privately(folder / name) as copy:
            copy.write(clip.wav)
        return name
    name = file_digest(clip.path) + clip.path.suffix
    with clip.path.open("rb") as original, storage.writing_privately(folder / name) as copy:
        shutil.copyfileobj(original, copy)
    return name
