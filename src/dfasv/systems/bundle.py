"""A system and its calibration in one file, which holds no pickle, no code and no path.

It is a zip file. manifest.json describes the system and each array, and every other member is one
array's bytes.
"""

import dataclasses
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import dfasv
from dfasv.errors import UserError
from dfasv.formats.files import digest, replacing, status
from dfasv.formats.fingerprints import fingerprint
from dfasv.maths.bandwidth import Band
from dfasv.settings import Options
from dfasv.systems import plugins
from dfasv.systems.by_band import ByBand
from dfasv.systems.calibration import Calibration
from dfasv.systems.design import Design, short_name
from dfasv.systems.fusion import Fused
from dfasv.systems.kinds import make_system
from dfasv.systems.system import Arrays, System

FORMAT = 1
MOST_GROWTH = 20  # A bundle that unpacks to more than so many times its size is damaged.
MANIFEST = "manifest.json"
TYPES = ("<f4", "<f8", "<i8", "<u2", "|u1")
# These large parts are stored in 16 bits, which moves a score by about 1e-5.
ROUNDED = ("speech", "impostor_speech", "means", "channel")
HOLDING_SPEECH = ("speech", "impostor_speech", "noise")
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError)
MISFITS = (LookupError, TypeError, ValueError, AttributeError, OverflowError)


class Bundle(NamedTuple):
    system: System
    calibration: Calibration | None
    credit: str  # for the data that it was trained on
    corpus_band: Band = Band.WIDE  # of that data; it counts only where there is no calibration


class _Writer:
    def __init__(self, archive: zipfile.ZipFile, whole_numbers: str) -> None:
        self.archive = archive
        self.count = 0  # of the arrays written
        self.holds_speech = False
        self.whole_numbers = whole_numbers

    def add(self, name: str, content: bytes) -> None:
        self.archive.writestr(zipfile.ZipInfo(name), content)  # undated, so that exports repeat

    def array(self, values: np.ndarray) -> dict[str, Any]:
        self.count += 1
        self.add(str(self.count), np.ascontiguousarray(values).tobytes())
        return {"member": str(self.count), "type": values.dtype.str, "shape": values.shape}

    def rounded(self, values: np.ndarray) -> dict[str, Any]:
        """Each column as its lowest value plus a whole number of steps."""
        columns = values.reshape(-1, values.shape[-1])
        levels = np.iinfo(self.whole_numbers).max
        low, span = columns.min(axis=0), np.ptp(columns, axis=0)
        is_index = (columns == np.rint(columns)).all(axis=0) & (span <= levels)
        step = np.where(is_index | (span == 0), 1, span / levels).astype(np.float32)
        steps = np.rint((values - low) / step).clip(0, levels).astype(self.whole_numbers)
        return self.array(steps) | {"scale": self.array(np.array([low, step], np.float32))}

    def describe(self, system: System) -> dict[str, Any]:
        design = dataclasses.replace(system.design, extractor=short_name(system.design.extractor))
        if isinstance(system, Fused):
            return {"design": design.record(), "members": list(map(self.describe, system.members))}
        [scorer] = system.scorers
        scripts = {}
        for function, method in scorer.methods.items():
            ours = None if method.endswith(".py") else _packaged(function, method)
            scripts[method] = fingerprint(scorer.parts.plugin(function, method).path)
            if not ours or fingerprint(ours.path) != scripts[method]:
                raise UserError(
                    f"{design.name} needs your own script {method}, and a bundle holds no code; "
                    "export a system of built-in methods"
                )
        parts = {}
        for name, arrays in scorer.learned().items():
            kind = name.partition("/")[0]
            store = self.rounded if kind in ROUNDED else self.array
            parts[name] = {key: store(arrays[key]) for key in arrays}
            if kind in HOLDING_SPEECH:
                self.holds_speech = True
        return {
            "design": design.record(),
            "groups": list(scorer.genders),
            "settings": scorer.parts.recorded,
            "scripts": scripts,
            "parts": parts,
        }


def _packaged(function: str, method: str) -> plugins.Plugin | None:
    try:
        return plugins.load(function, method, plugins.packaged_recipe())
    except UserError:
        return None


def _seal(manifest: dict[str, Any], archive: zipfile.ZipFile) -> str:
    """A digest that shows an edit by hand, which may break a bundle. It proves no authorship."""
    arrays = {each.filename: each.CRC for each in archive.infolist() if each.filename != MANIFEST}
    return digest([manifest, arrays])


def write_bundle(path: Path, bundle: Bundle, coarse: bool = False) -> bool:
    """Returns whether the file holds background speakers' speech, as features or as babble.

    `coarse` rounds to 8 bits, which is enough for channel directions but not for speech.
    """
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        writer = _Writer(archive, "|u1" if coarse else "<u2")
        manifest = {
            "format": FORMAT,
            "version": dfasv.__version__,
            "credit": bundle.credit,
            "corpus_band": bundle.corpus_band,
            "calibration": bundle.calibration.record() if bundle.calibration else None,
            "system": writer.describe(bundle.system),
        }
        manifest["seal"] = _seal(manifest, archive)
        writer.add(MANIFEST, json.dumps(manifest).encode())
    return writer.holds_speech


class _Arrays(Mapping[str, np.ndarray]):
    """One part. Each array is read when it is asked for."""

    def __init__(self, archive: zipfile.ZipFile, entries: dict[str, Any]) -> None:
        self.archive, self.entries = archive, entries
        for entry in entries.values():
            size = np.dtype(entry["type"]).itemsize * int(np.prod(entry["shape"], dtype=object))
            if entry["type"] not in TYPES or archive.getinfo(entry["member"]).file_size != size:
                raise ValueError("an array has the wrong size")

    def _read(self, entry: dict[str, Any]) -> np.ndarray:
        content = self.archive.read(entry["member"])
        return np.frombuffer(content, entry["type"]).reshape(entry["shape"])

    def __getitem__(self, key: str) -> np.ndarray:
        entry = self.entries[key]
        if "scale" not in entry:
            return self._read(entry)
        low, step = self._read(entry["scale"])
        return self._read(entry) * step + low

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


class BundleParts:
    def __init__(self, archive: zipfile.ZipFile, described: dict[str, Any], version: str) -> None:
        self.groups = described["groups"]
        self.recorded = described["settings"]
        self.scripts = described["scripts"]
        self.version = version
        self.path = archive.filename
        parts = described["parts"]
        self.held: dict[str, Arrays] = {name: _Arrays(archive, parts[name]) for name in parts}

    def has(self, name: str) -> bool:
        return name in self.held

    def arrays(self, name: str) -> Arrays:
        return self.held[name]

    def settings[T: Options](self, kind: type[T], name: str = "") -> T:
        try:
            return kind(**self.recorded[name or kind.conf])
        except MISFITS:
            raise UserError(
                f"{self.path}: its settings are not those of this dfasv; upgrade dfasv"
            ) from None

    def plugin(self, function: str, method: str) -> plugins.Plugin:
        """Only the package's own scripts ever run, whatever the file names."""
        plugin = _packaged(function, Path(method).name.removesuffix(".py"))
        # A release keeps what its methods do, so only an edit within one release counts.
        same_release = self.version == dfasv.__version__
        if not plugin or (same_release and fingerprint(plugin.path) != self.scripts.get(method)):
            raise UserError(
                f"{self.path}: it was made with a {method} that this dfasv does not have; use the "
                "dfasv that exported it"
            )
        return plugin.with_settings(self.settings)


def _build(archive: zipfile.ZipFile, described: dict[str, Any], version: str) -> System:
    design = Design.from_record(described["design"])
    if design.members:
        kind = ByBand if design.by_band else Fused
        return kind(design, [_build(archive, member, version) for member in described["members"]])
    return make_system(design, BundleParts(archive, described, version))


def open_bundle(path: Path) -> Bundle:
    if not path.is_file():
        raise UserError(f"{path}: no such file; give a bundle that utils/export.py wrote")
    return _open(path, status(path))


@lru_cache(4)
def _open(path: Path, _version: str | None) -> Bundle:
    try:
        zipfile.ZipFile(path).close()  # Any other kind of file is refused before it is read whole.
        # Forked processes would share an open file's position, and so garble each other's reads.
        archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
        archive.filename = str(path)
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MOST_GROWTH * path.stat().st_size:
            raise ValueError("it claims to be far larger than it is")
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["format"] > FORMAT:
            raise UserError(f"{path}: a newer dfasv wrote this bundle; upgrade dfasv")
        if archive.testzip():
            raise ValueError("a checksum is wrong")
        if manifest.pop("seal") != _seal(manifest, archive):
            raise ValueError("it was edited after its export")
        recorded = manifest["calibration"]
        calibration = Calibration.from_record(recorded) if recorded else None
        system = _build(archive, manifest["system"], manifest["version"])
        band = Band(manifest.get("corpus_band", Band.WIDE))
        return Bundle(system, calibration, manifest["credit"], band)
    except (*DAMAGE, *MISFITS) as error:
        raise UserError(
            f"{path}: damaged, or not a dfasv bundle ({error}); copy or export it again"
        ) from None
