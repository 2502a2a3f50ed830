"""Find one recording under two names, since a copy on both sides of a trial flatters the result."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

import numpy as np

from dfasv.formats.audio import EXTENSIONS, LOWEST_RATE, open_audio
from dfasv.formats.containers import BadAudio
from dfasv.formats.files import file_digest
from dfasv.formats.sources import Source

COMPARED = 10 * LOWEST_RATE  # samples from the start of two recordings
ALIKE = 0.6  # Two takes of one sentence correlate far less than this, and a coded copy more.


def originals(paths: Iterable[str]) -> dict[str, str]:
    """For each file that has copies or links, the first one with the same bytes."""
    readable = [p for p in dict.fromkeys(paths) if os.path.isfile(p) and os.access(p, os.R_OK)]
    groups = [readable]  # Each mark splits the groups, and drops the files that are left alone.
    for mark in (os.path.getsize, _middle, lambda path: file_digest(Path(path))):  # Cheapest first.
        groups = [alike for group in groups for alike in _repeated(group, mark)]
    return {path: group[0] for group in groups if not _is_blank(group[0]) for path in group}


def _repeated(paths: list[str], mark: Callable[[str], Hashable]) -> list[list[str]]:
    marked = defaultdict(list)
    for path in paths:
        marked[mark(path)].append(path)
    return [group for group in marked.values() if len(group) > 1]


def _middle(path: str) -> bytes:
    with open(path, "rb") as stream:
        stream.seek(os.path.getsize(path) // 2)
        return stream.read(256)


def _is_blank(path: str) -> bool:
    """Silent and broken recordings can be equal without being anyone's. Stage 2 reports them."""
    try:
        with open_audio(Source(path)) as recording:
            return recording.is_silent()
    except BadAudio:  # A command may well read a format that we cannot.
        return Path(path).suffix.lower() in EXTENSIONS


def sound_alike(first: Source, second: Source) -> bool:
    """Whether two files begin with the same waveform, but for a codec's noise and delay."""
    try:
        one, other = _beginning(first), _beginning(second)
    except BadAudio:
        return False
    size = 2 * COMPARED
    products = np.fft.irfft(np.fft.rfft(one, size) * np.fft.rfft(other, size).conj())
    return bool(np.abs(products).max() > ALIKE * np.linalg.norm(one) * np.linalg.norm(other))


def _beginning(source: Source) -> np.ndarray:
    """The differences of the first samples, in which an offset or a hum counts for little."""
    samples = np.empty(0)
    with open_audio(source) as recording:
        for block in recording.samples(LOWEST_RATE, [0]):
            samples = np.concatenate([samples, block[:, 0]])
            if len(samples) >= COMPARED:
                break
    return np.diff(samples[:COMPARED])
