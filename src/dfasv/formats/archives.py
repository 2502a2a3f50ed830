"""Kaldi archives, their scp indexes, and DiagGmm models. The only module that uses kaldiio.

kaldiio would run a command named in an scp and unpickle a record, and it returns a truncated
vector short. So it only ever gets a record whose type and size we have checked.
"""

import io
import math
import os
import re
import struct
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO

import numpy as np
from kaldiio import matio

from dfasv.errors import UserError
from dfasv.formats.files import replacing
from dfasv.formats.tables import read_pairs
from dfasv.maths.gmm import Gmm

# A record holds floats (F), doubles (D), or a matrix in one of three compressed forms.
HEADER = re.compile(
    rb"(?P<kind>[FD])(?:V \x04(?P<length>.{4})|M \x04(?P<rows>.{4})\x04(?P<columns>.{4}))"
    rb"|(?P<compression>CM[23]?) .{8}(?P<coded_rows>.{4})(?P<coded_columns>.{4})",
    re.S,
)
BYTES_PER_VALUE = {b"F": 4, b"D": 8, b"CM": 1, b"CM2": 2, b"CM3": 1}
_ENDS = "(?:[0-9]{1,9}:[0-9]{1,9}|:)"
RANGE = re.compile(rf"(?P<whole>.*)\[(?P<ranges>{_ENDS}(?:,{_ENDS})?)\]")
ROWS_OVER = 3  # Kaldi lets a range run this far past the last row, for rounding in `segments`.
BINARY = b"\0B"
GMM_PARTS = (BINARY + b"<DiagGMM> <GCONSTS> ", b"<WEIGHTS> ", b"<MEANS_INVVARS> ", b"<INV_VARS> ")
GMM_END = b"</DiagGMM> "
type Reader = Callable[[IO[bytes]], np.ndarray | None]  # for one of the kinds in records.py


def _read_array(stream: IO[bytes], before: bytes) -> np.ndarray:
    """The array that follows the bytes `before`. Raises ValueError if there is no whole one."""
    start = stream.tell() + len(before)
    header = None
    if stream.read(len(before)) == before:
        header = HEADER.match(stream.read(20))
    if not header:
        raise ValueError("not a binary Kaldi matrix or vector")
    sizes = header.group("length", "rows", "columns", "coded_rows", "coded_columns")
    shape = [struct.unpack("<i", size)[0] for size in sizes if size]
    kind = header["kind"] or header["compression"]
    size = header.end() + BYTES_PER_VALUE[kind] * math.prod(shape)
    if kind == b"CM":  # This form also stores four percentiles of each column, in 16 bits.
        size += 8 * shape[1]
    if min(shape) < 0 or start + size > os.fstat(stream.fileno()).st_size:
        raise ValueError("cut short")
    if before == BINARY:
        stream.seek(start - len(BINARY))
    else:  # Inside a model, an array has no mark of its own.
        stream.seek(start)
        stream = io.BytesIO(BINARY + stream.read(size))
    with np.errstate(all="ignore"):
        return matio.read_matrix_or_vector(stream)


def read_record(location: str) -> np.ndarray:
    """The read-only array at 'file:offset', or the part of it that a range such as [0:99] names."""
    whole, ranges = split_range(location)
    values = _read_whole(whole)
    if not ranges:
        return values
    if len(ranges) > values.ndim:
        raise UserError(f"{location}: the range has more parts than the record; mend feats.scp")
    for axis, (part, size) in enumerate(zip(ranges, values.shape, strict=False)):
        allowed = size + ROWS_OVER if axis == 0 else size
        if part.stop is None:  # A lone colon takes the whole axis.
            continue
        if part.start >= min(part.stop, size) or part.stop > allowed:
            raise UserError(f"{location}: the range lies outside {values.shape}; mend feats.scp")
    return values[ranges]


def split_range(location: str) -> tuple[str, tuple[slice, ...]]:
    """Kaldi's ranges are [FIRST:LAST] of the rows, or [ROWS,COLUMNS], and include their ends."""
    found = RANGE.fullmatch(location)
    if not found:
        return location, ()
    ends = [part.split(":") for part in found["ranges"].split(",")]
    parts = (slice(int(first), int(last) + 1) if first else slice(0, None) for first, last in ends)
    return found["whole"], tuple(parts)


def _read_whole(location: str, reader: Reader | None = None) -> np.ndarray:
    name, offset = split_location(location)
    try:
        with open(name, "rb") as stream:
            stream.seek(offset)
            values = reader(stream) if reader else None
            if values is not None:
                return values
            stream.seek(offset)
            return _read_array(stream, BINARY)
    except (OSError, ValueError, OverflowError) as error:
        reason = getattr(error, "strerror", error)
        raise UserError(
            f"{name}: byte {offset}: {reason}; make this archive again, in binary as by copy-feats"
        ) from None


def split_location(location: str) -> tuple[str, int]:
    parts = re.fullmatch(r"(.*):([0-9]{1,18})", location)
    return (parts[1], int(parts[2])) if parts else (location, 0)


class Archive(Mapping[str, np.ndarray]):
    """Arrays by key, from one of our scp files. Its archives are always read from beside it, so
    that a copied experiment never reads the original's."""

    def __init__(self, scp: Path, reader: Reader | None = None) -> None:
        self.folder, self.locations, self.reader = scp.parent, read_pairs(scp), reader

    def __getitem__(self, key: str) -> np.ndarray:
        name_and_offset = self.locations[key].rpartition("/")[2]
        return _read_whole(f"{self.folder}/{name_and_offset}", self.reader)

    def __contains__(self, key: object) -> bool:
        return key in self.locations

    def __iter__(self) -> Iterator[str]:
        return iter(self.locations)

    def __len__(self) -> int:
        return len(self.locations)


def write_ark(path: Path, arrays: Mapping[str, np.ndarray | bytes]) -> dict[str, int]:
    """Write float32 matrices and vectors, or finished records. Returns each key's offset."""
    offsets = {}
    with replacing(path) as stream:
        for key, values in arrays.items():
            stream.write(key.encode() + b" ")
            offsets[key] = stream.tell()
            if isinstance(values, bytes):
                stream.write(values)
                continue
            values = np.ascontiguousarray(values, np.float32)
            if not values.size:  # Kaldi accepts an empty matrix only as 0 × 0.
                values = values.reshape([0] * values.ndim)
            matio.write_array(stream, values)
    return offsets


def write_gmm(path: Path, gmm: Gmm) -> None:
    parts = gmm.constants, gmm.weights, gmm.means / gmm.variances, 1 / gmm.variances
    with replacing(path) as stream:
        for token, values in zip(GMM_PARTS, parts, strict=True):
            record = io.BytesIO()
            matio.write_array(record, values.astype(np.float32))
            stream.write(token + record.getvalue().removeprefix(BINARY))
        stream.write(GMM_END)


def read_gmm(path: Path) -> Gmm:
    try:
        with path.open("rb") as stream, np.errstate(all="ignore"):
            _, weights, scaled, precisions = (
                _read_array(stream, t).astype(float) for t in GMM_PARTS
            )
            if stream.read(len(GMM_END)) != GMM_END:
                raise ValueError("cut short")
        if (
            scaled.ndim != 2
            or scaled.shape != precisions.shape
            or weights.shape != scaled.shape[:1]
        ):
            raise ValueError("its parts differ in size")
        finite = all(np.isfinite(part).all() for part in (weights, scaled, precisions))
        if not (finite and precisions.min() > 0 and weights.min() > 0):
            raise ValueError("impossible weights or variances")
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise UserError(
            f"{path}: not a whole binary DiagGmm ({reason}); run stage 3 again"
        ) from None
    return Gmm(weights, scaled / precisions, 1 / precisions)
