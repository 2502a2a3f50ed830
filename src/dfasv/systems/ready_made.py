"""What --model means: a bundle's file, a network's, or one of the package's own models."""

import os
import shutil
from pathlib import Path

from dfasv.errors import UserError
from dfasv.formats.files import file_digest, replacing
from dfasv.systems.bundle import Bundle, open_bundle
from dfasv.systems.design import short_name

MODELS = Path(__file__).parent.parent / "models"
GMM = "gmm"
DEFAULT = GMM


def bundle_file(model: str | os.PathLike[str]) -> Path:
    if model == GMM:
        return MODELS / "gmm.dfasv"
    if not Path(model).is_file():
        raise UserError(f"--model {model}: no such file; give a bundle, a network, or {GMM}")
    return Path(model).resolve()


def open_model(model: str | os.PathLike[str]) -> Bundle:
    return open_bundle(bundle_file(model))


def copy_model(model: str | os.PathLike[str], path: Path) -> None:
    """As a bundle, so that what was enrolled with it outlives the original and any upgrade."""
    open_model(model)
    with bundle_file(model).open("rb") as original, replacing(path) as copy:
        shutil.copyfileobj(original, copy)


def is_copy_of(path: Path, model: str) -> bool:
    return file_digest(path) == file_digest(bundle_file(model))


def name_of(model: str) -> str:
    return short_name(model)
