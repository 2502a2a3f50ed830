"""Two kinds of Kaldi record that kaldiio cannot write as we need them, or misreads.

Kaldi's programs read both: a matrix in 8 or 16 bits, and the Gaussians selected for each frame.
"""

import os
import struct
from typing import IO

import numpy as np

COMPRESSED = struct.Struct("<6sffii")  # the mark, the lowest value, the range, rows and columns
MARKS = {"u1": b"\0BCM3 ", "<u2": b"\0BCM2 "}  # for each type of code
INTEGER = np.dtype([("size", "u1"), ("value", "<i4")])  # Kaldi writes each one's size before it.
SELECTION_MARK = b"\0B\x04"


class Codebook:
    """Stores matrices that hold only certain values in less room, and loses nothing.

    Kaldi reads a code as a point on an even scale. We read it as the nearest of the values.
    """

    def __init__(self, values: np.ndarray) -> None:
        self.low, self.range = values[0], values[-1] - values[0]
        fits_a_byte = len(values) == 256 and np.ptp(np.diff(values)) == 0
        self.kind = "u1" if fits_a_byte else "<u2"
        self.values = np.zeros(np.iinfo(self.kind).max + 1, np.float32)
        self.values[self._codes(values)] = values

    def _codes(self, matrix: np.ndarray) -> np.ndarray:
        scaled = matrix - self.low
        scaled *= (len(self.values) - 1) / self.range
        return np.rint(scaled, out=scaled).astype(self.kind)

    def encode(self, matrix: np.ndarray) -> bytes | np.ndarray:
        """The record; or the matrix as it is, if it holds any other value."""
        codes = self._codes(matrix)
        if not matrix.size or not np.array_equal(self.values.take(codes), matrix):
            return matrix
        header = COMPRESSED.pack(MARKS[self.kind], self.low, self.range, *matrix.shape)
        return header + codes.tobytes()

    def read(self, stream: IO[bytes]) -> np.ndarray | None:
        """The matrix that starts here; or None if the record is of another kind."""
        header = stream.read(COMPRESSED.size)
        if len(header) < COMPRESSED.size or not header.startswith(MARKS[self.kind]):
            return None
        *_, rows, columns = COMPRESSED.unpack(header)
        return self.values.take(_read(stream, np.dtype(self.kind), rows, columns))


def encode_selection(index: np.ndarray) -> bytes:
    """As gmm-gselect writes it: the frames' number, then each frame's count and its Gaussians."""
    frames, top = index.shape
    numbers = np.empty((frames, top + 1), INTEGER)
    numbers["size"] = 4
    numbers["value"][:, 0] = top
    numbers["value"][:, 1:] = index
    return SELECTION_MARK + struct.pack("<i", frames) + numbers.tobytes()


def read_selection(stream: IO[bytes]) -> np.ndarray | None:
    """(T, C) the Gaussians that start here; or None if the record is of another kind."""
    header = stream.read(12)
    if len(header) < 12 or not header.startswith(SELECTION_MARK):
        return None
    frames, top = struct.unpack("<3xixi", header)
    stream.seek(-INTEGER.itemsize, os.SEEK_CUR)
    numbers = _read(stream, INTEGER, frames, top + 1)["value"]
    if (numbers[:, 0] != top).any():
        raise ValueError("its frames differ in their number of Gaussians")
    return numbers[:, 1:].astype(np.uint32)


def _read(stream: IO[bytes], kind: np.dtype, rows: int, columns: int) -> np.ndarray:
    start = stream.tell()
    end = stream.seek(0, os.SEEK_END)
    size = rows * columns * kind.itemsize
    if min(rows, columns) < 1 or start + size > end:
        raise ValueError("cut short")
    stream.seek(start)
    return np.frombuffer(stream.read(size), kind).reshape(rows, columns)
