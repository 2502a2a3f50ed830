"""What --model means: a bundle's file, or one of the two ready-made models.

The GMM model is a bundle inside the package. For the CAM++ network, the package holds only its
settings and calibration, and a probe that tells whether a file really is that network.
"""

import json
import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.datadir import POOLED
from dfasv.formats.files import file_digest, replacing, status
from dfasv.settings import Options
from dfasv.systems import hub
from dfasv.systems.bundle import Bundle, open_bundle, write_bundle
from dfasv.systems.calibration import Calibration
from dfasv.systems.design import Design, short_name
from dfasv.systems.embedding import EmbeddingSystem
from dfasv.systems.plugins import Plugin
from dfasv.systems.recordings import WIDE_RATE
from dfasv.systems.system import Arrays

MODELS = Path(__file__).parent.parent / "models"
GMM, CAMPPLUS = "gmm", "campplus"
DEFAULT = CAMPPLUS
GMM_FILE, CAMPPLUS_FILE = MODELS / "gmm.dfasv", MODELS / "campplus.json"
CAMPPLUS_ON_HUB = (
    "hf:csukuangfj/speaker-embedding-models/"
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
)
LEAST_LIKENESS = 0.999  # the cosine between the probe's vector and the expected one


class NetworkParts:
    """All that a network with cosine scoring has."""

    groups = (POOLED,)

    def __init__(self, content: bytes, recorded: dict[str, dict[str, Any]]) -> None:
        self.content, self.recorded = content, recorded

    def has(self, name: str) -> bool:
        return name == "network"

    def arrays(self, name: str) -> Arrays:
        return {"onnx": np.frombuffer(self.content, np.uint8)}

    def settings[T: Options](self, kind: type[T], name: str = "") -> T:
        return kind(**self.recorded[kind.conf])

    def plugin(self, function: str, method: str) -> Plugin:
        raise NotImplementedError("a network runs no script")


def network_system(content: bytes, name: str, settings: dict[str, Any]) -> EmbeddingSystem:
    design = Design(extractor=name, backend="cosine")
    return EmbeddingSystem(design, NetworkParts(content, settings))


def probe(system: EmbeddingSystem) -> np.ndarray:
    """The unit vector of a fixed signal: a second of a gliding buzz, in noise."""
    time = np.arange(WIDE_RATE) / WIDE_RATE
    phase = 2 * np.pi * (110 * time + 40 * time**2)
    buzz = np.sum([np.sin(n * phase + n**2) / n for n in range(1, 40)], axis=0)
    noise = np.random.RandomState(0).standard_normal(WIDE_RATE)
    samples = 0.1 * buzz * (1.1 + np.sin(2 * np.pi * 4 * time)) + 0.002 * noise
    vector = system.extractor.embed(samples.astype(np.float32), WIDE_RATE)
    return vector / np.linalg.norm(vector)


def _is_network(model: str) -> bool:
    return model == CAMPPLUS or model.startswith(hub.PREFIX) or model.lower().endswith(".onnx")


@lru_cache(2)
def _open_network(model: str, _version: str | None) -> Bundle:
    try:
        if model == CAMPPLUS:
            content = hub.read_network(CAMPPLUS_ON_HUB, anonymous=True)
        else:
            content = hub.read_network(model)
    except hub.HubError as error:
        raise UserError(
            f"{error} as --model. Or use --model {GMM}, which needs no download"
        ) from None
    learned = json.loads(CAMPPLUS_FILE.read_bytes())
    system = network_system(content, model, learned["settings"])
    vector, expected = probe(system), np.array(learned["probe"])
    if vector.shape != expected.shape or not vector @ expected > LEAST_LIKENESS:
        raise UserError(
            f"{model} is not the CAM++ network that dfasv has a calibration for. Calibrate it on "
            "your own speakers with ./run.sh --extractor and give the bundle from utils/export.py, "
            f"or use --model {GMM}"
        )
    return Bundle(system, Calibration.from_record(learned["calibration"]), learned["credit"])


def _bundle_file(model: str) -> Path:
    if model == GMM:
        return GMM_FILE
    if not Path(model).is_file():
        raise UserError(f"--model {model}: no such file; give a bundle, a network, or {GMM}")
    return Path(model).resolve()


def open_model(model: str) -> Bundle:
    if _is_network(model):
        return _open_network(model, status(model))
    return open_bundle(_bundle_file(model))


def copy_model(model: str, path: Path) -> None:
    """As a bundle, so that what was enrolled with it outlives the original and any upgrade."""
    bundle = open_model(model)  # This also refuses a damaged bundle, before it is copied.
    if _is_network(model):
        write_bundle(path, bundle)
        return
    with _bundle_file(model).open("rb") as original, replacing(path) as copy:
        shutil.copyfileobj(original, copy)


def name_of(model: str) -> str:
    return CAMPPLUS if _is_network(model) else short_name(model)


def identity_of(model: str) -> str:
    """The same for every file of one network, and for a ready-made model in every release."""
    if model in (GMM, CAMPPLUS):
        return model
    if _is_network(model):
        open_model(model)  # This refuses any other network.
        return CAMPPLUS
    return file_digest(_bundle_file(model))
