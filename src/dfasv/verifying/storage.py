"""Voiceprints on disk: private to their owner, whole or absent, and written by one at a time."""

import fcntl
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.files import replacing
from dfasv.systems.system import Arrays
from dfasv.verifying.engine import Voiceprint

OWNER_ONLY_FOLDER, OWNER_ONLY_FILE = 0o700, 0o600
LOCK = ".lock"


class Stored(NamedTuple):
    voiceprint: Voiceprint
    notes: dict[str, Any]


def make_private(folder: Path) -> None:
    folder.mkdir(OWNER_ONLY_FOLDER, parents=True, exist_ok=True)
    folder.chmod(OWNER_ONLY_FOLDER)


@contextmanager
def writing_privately(path: Path) -> Iterator[IO[bytes]]:
    with replacing(path) as stream:
        os.fchmod(stream.fileno(), OWNER_ONLY_FILE)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())  # a voiceprint cannot be made again after a power cut


@contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    """Wait until no one else writes here, and clear away what a killed writer left."""
    make_private(folder)
    handle = os.open(folder / LOCK, os.O_RDWR | os.O_CREAT, OWNER_ONLY_FILE)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
        except OSError as error:
            raise UserError(
                f"{folder}: this file system cannot lock files ({error.strerror}); keep the "
                "voices on a local disk"
            ) from None
        for leftover in folder.rglob(".*.dfasv-part"):
            leftover.unlink()
        yield
    finally:
        os.close(handle)


def write_voiceprint(path: Path, stored: Stored, speech: Arrays | None = None) -> None:
    voiceprint = stored.voiceprint
    described = {"notes": stored.notes} | voiceprint._asdict()
    arrays: dict[str, Any] = {
        f"model/{key}": array for key, array in described.pop("model").items()
    }
    arrays |= {f"speech/{key}": array for key, array in (speech or {}).items()}
    with writing_privately(path) as stream:
        np.savez(stream, described=np.array(json.dumps(described)), **arrays)


def _read(path: Path, part: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with np.load(path) as stored:
            keys = [key for key in stored if key.startswith(f"{part}/")]
            arrays = {key.removeprefix(f"{part}/"): stored[key] for key in keys}
            return json.loads(str(stored["described"])), arrays
    except zipfile.BadZipFile, EOFError, KeyError, ValueError, NotImplementedError:
        raise UserError(f"{path}: damaged; delete it, and enroll its speaker again") from None


def read_voiceprint(path: Path) -> Stored:
    described, model = _read(path, "model")
    notes = described.pop("notes")
    return Stored(Voiceprint(model, **described), notes)


def read_speech(path: Path) -> Arrays:
    _, speech = _read(path, "speech")
    return speech
