"""A VOICES folder: a copy of the model, and a file for each speaker. It holds no audio.

A speaker's file also holds their speech as the model represents it, so that more can be added.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.files import digest, read_json, status
from dfasv.maths.bandwidth import Band
from dfasv.systems import ready_made
from dfasv.systems.bundle import Bundle, open_bundle
from dfasv.verifying import storage
from dfasv.verifying.engine import Engine, Voiceprint
from dfasv.verifying.hearing import Heard
from dfasv.verifying.roster import MOST_COLLEAGUES, Roster
from dfasv.verifying.storage import Stored

FORMAT = 1
RECORD, MODEL, SPEAKERS = "voices.json", "model.dfasv", "speakers"


def engine_of(bundle: Bundle, name: str) -> Engine:
    return Engine(name, bundle.system, bundle.calibration, bundle.corpus_band)


def _is_unused(folder: Path) -> bool:
    """Whether a folder is empty, but for what a first enrollment has begun to write."""
    if not folder.is_dir():
        return False
    names = os.listdir(folder)
    # The lock comes before all else, so without it these names would be a user's own files.
    ours = {MODEL, SPEAKERS, RECORD} if storage.LOCK in names else set()
    return all(name in ours or name.startswith(".") for name in names)


class Voices(Roster):
    """The folder is made by the first enrollment. Without one, it serves `same` alone."""

    def __init__(self, folder: Path | None, model: str | None) -> None:
        self._folder, self.model = folder, model
        self._engine: Engine | None = None
        self._engine_is_stored = False
        self._read: dict[str, tuple[str | None, Stored]] = {}  # by file, with the file's status
        if folder and folder.exists() and not self._record() and not _is_unused(folder):
            raise UserError(
                f"{folder} is neither a folder of voices nor an experiment; name a new or "
                "empty folder"
            )
        if model:
            self.engine()

    @property
    def folder(self) -> Path:
        if not self._folder:
            raise UserError("this verifier has no place for speakers; give it a folder")
        return self._folder

    def _record(self) -> dict[str, str] | None:
        if not self._folder or not (self._folder / RECORD).exists():
            return None
        record = read_json(self._folder / RECORD)
        if isinstance(record, dict) and isinstance(record.get("format"), int):
            if record["format"] > FORMAT:
                raise UserError(f"{self._folder}: a newer dfasv wrote these voices; upgrade dfasv")
            if isinstance(record.get("model"), str):
                return record
        raise UserError(f"{self._folder / RECORD}: damaged or unreadable; restore it from a backup")

    def engine(self) -> Engine:
        record = None if self._engine_is_stored else self._record()
        if record:
            stored = self.folder / MODEL
            if self.model and ready_made.identity_of(self.model) != record.get("identity"):
                raise UserError(
                    f"{self.folder} holds voices for the model {record['model']}; leave out "
                    "--model, or enroll them in a new folder"
                )
            self._engine = engine_of(open_bundle(stored), record["model"])
            self._engine_is_stored = True
        if not self._engine:
            model = self.model or ready_made.DEFAULT
            self._engine = engine_of(ready_made.open_model(model), ready_made.name_of(model))
        return self._engine

    def _file(self, name: str) -> Path:
        return self.folder / SPEAKERS / f"{digest(name)}.npz"  # a name is never a path

    def _stored(self, path: str) -> Stored | None:
        version = status(path)
        if not version:
            self._read.pop(path, None)
            return None
        known_version, stored = self._read.get(path, (None, None))
        if known_version != version:
            stored = storage.read_voiceprint(Path(path))
            self._read[path] = version, stored
        return stored

    def _require_folder(self) -> None:
        if not self._record():
            raise UserError(
                f"{self.folder} holds no voices; check the path, or enroll someone first"
            )

    def everyone(self) -> dict[str, Voiceprint]:
        return self._first(None)

    def colleagues(self) -> dict[str, Voiceprint]:
        return self._first(MOST_COLLEAGUES)

    def _first(self, count: int | None) -> dict[str, Voiceprint]:
        """The first speakers by their files' names, an order that is random but never changes."""
        self._require_folder()
        folder = self.folder / SPEAKERS
        files = sorted(f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".npz"))
        found = filter(None, map(self._stored, files[:count]))
        return {stored.notes["speaker"]: stored.voiceprint for stored in found}

    def names(self) -> list[str]:
        return sorted(self.everyone())

    def find(self, name: str) -> Voiceprint | None:
        self._require_folder()
        stored = self._stored(str(self._file(name)))
        return stored.voiceprint if stored else None

    def has_added(self, name: str) -> bool:
        return self._file(name).exists()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with storage.exclusively(self.folder):
            if not self._record():
                model = self.model or ready_made.DEFAULT
                name = self.engine().name
                storage.make_private(self.folder / SPEAKERS)
                ready_made.copy_model(model, self.folder / MODEL)
                (self.folder / MODEL).chmod(storage.OWNER_ONLY_FILE)
                record = {
                    "format": FORMAT,
                    "model": name,
                    "identity": ready_made.identity_of(model),
                }
                with storage.writing_privately(self.folder / RECORD) as stream:
                    stream.write(json.dumps(record).encode())
                self._engine_is_stored = True
            yield

    def store(self, name: str, heard: Heard, gender: str | None, add: bool) -> Voiceprint:
        engine = self.engine()
        stored = self._stored(str(self._file(name))) if add else None
        digests = stored.notes.get("recordings", []) if stored else []
        heard = heard.without(digests)
        if stored and not heard.recordings:
            return stored.voiceprint
        gender = stored.voiceprint.gender if stored else engine.gender(heard, gender)
        speech = engine.packed_enrollment(heard, gender)
        seconds = np.zeros(len(Band))
        seconds[engine.band(heard)] = heard.seconds
        floor = heard.floor
        if stored:
            weights = stored.voiceprint.seconds, heard.seconds
            floor = np.average([stored.voiceprint.floor, floor], axis=0, weights=weights)
            before = storage.read_speech(self._file(name))
            speech = {key: np.concatenate([before[key], speech[key]]) for key in speech}
            seconds += stored.notes["seconds_by_band"]
        model = engine.enroll(speech, gender)
        band = int(seconds.argmax())
        voiceprint = Voiceprint(model, gender, float(seconds.sum()), band, floor.tolist())
        notes = {
            "speaker": name,
            "seconds_by_band": seconds.tolist(),
            "recordings": digests + heard.digests,
        }
        storage.write_voiceprint(self._file(name), Stored(voiceprint, notes), speech)
        return voiceprint

    def forget(self, name: str) -> None:
        self._file(name).unlink()
        self._read.pop(str(self._file(name)), None)
