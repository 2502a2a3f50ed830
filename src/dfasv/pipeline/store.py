"""Read what earlier stages stored.

A job is told which files each folder holds, and what they hold. It never asks the file system,
whose answer on a cluster may be a minute old.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from dfasv.formats.archives import Archive
from dfasv.formats.datadir import POOLED
from dfasv.formats.tables import read_lines, read_pairs
from dfasv.maths.scoring import Frames
from dfasv.pipeline.history import Link
from dfasv.systems.copies import AugmentOptions, copy_key
from dfasv.systems.system import Arrays, Model


@dataclass(frozen=True)
class Folder:
    """A finished output, or one set of data/NAME. Each process keeps what it has read of one."""

    path: Path
    identity: str
    names: frozenset[str]  # its files, but for the archives that its scp files lead to

    @classmethod
    def of(cls, link: Link) -> "Folder":
        prefix = "" if link.part == "." else f"{link.part}/"
        files = link.stamp.files_under(link.part)
        names = frozenset(name.removeprefix(prefix) for name in files if not name.endswith(".ark"))
        return cls(link.folder / link.part, link.stamp.identity(link.part), names)

    def has(self, kind: str) -> bool:
        return f"{kind}.scp" in self.names

    def archive(self, kind: str) -> Arrays:
        """A stage writes no scp that would be empty."""
        return _archive(self, kind) if self.has(kind) else {}

    def table(self, name: str) -> dict[str, str]:
        return _table(self, name) if name in self.names else {}

    def model(self, speaker: str) -> Model:
        """A folder of models has an archive for each of a model's arrays."""
        kinds = (name.removesuffix(".scp") for name in self.names if name.endswith(".scp"))
        return {kind: self.archive(kind)[speaker] for kind in kinds}


@lru_cache(256)
def _archive(folder: Folder, kind: str) -> Archive:
    return Archive(folder.path / f"{kind}.scp")


@lru_cache(32)
def _table(folder: Folder, name: str) -> dict[str, str]:
    return read_pairs(folder.path / name)


@lru_cache(8)
def _spoken(data: Folder, copies: tuple[str, ...]) -> dict[str, list[str]]:
    originals = defaultdict(list)
    for utterance, speaker in data.table("utt2spk").items():
        originals[speaker].append(utterance)
    return {
        speaker: keys + [copy_key(key, name) for name in copies for key in keys]
        for speaker, keys in sorted(originals.items())
    }


def groups_of(ubm: Folder) -> list[str]:
    return [name for name in (POOLED, "f", "m") if f"{name}/final.dubm" in ubm.names]


@dataclass(frozen=True)
class StoredSet:
    """A set's speakers and features."""

    data: Folder
    features: Folder
    copies: tuple[str, ...]  # the degradations of which each utterance has a copy

    @classmethod
    def of(cls, data: Link, features: Link) -> "StoredSet":
        augment = AugmentOptions(**features.stamp.options.get("augment", {}))
        return cls(Folder.of(data), Folder.of(features), augment.copies(data.part))

    @property
    def utterances(self) -> dict[str, list[str]]:
        """Each speaker's, and then their copies."""
        return _spoken(self.data, self.copies)

    def genders(self, groups: Sequence[str]) -> dict[str, str]:
        """Each speaker's group, one group after the other, so that a worker holds one at a time."""
        if POOLED in groups:
            return dict.fromkeys(self.utterances, POOLED)
        known = self.data.table("spk2gender")
        return dict(sorted(((s, known[s]) for s in self.utterances), key=itemgetter(1)))

    def needed(self, groups: Sequence[str]) -> dict[str, list[str]]:
        """Each group's utterances. A test is needed by every group that it is tried against."""
        grouped = defaultdict(list)
        if tried := self.data.table("utt2genders"):
            for utterance, genders in tried.items():
                for group in [POOLED] if POOLED in groups else genders.split():
                    grouped[group].append(utterance)
        else:
            for speaker, group in self.genders(groups).items():
                grouped[group] += self.utterances[speaker]
        return grouped

    def frame_counts(self) -> dict[str, int]:
        """Each utterance's frames of speech."""
        return {key: int(count) for key, count in self.features.table("utt2num_frames").items()}


@dataclass(frozen=True)
class StoredFrames(StoredSet):
    """A set as a GMM system represents it."""

    frames: Folder
    by_speaker: bool  # as an enrollment is once it has been cut short

    def _features_and_selections(self, group: str, keys: Sequence[str]) -> list[Any]:
        """For each utterance that has speech."""
        own = self.frames.has(f"feats_{group}")  # they are compensated or cut short
        features = self.frames.archive(f"feats_{group}") if own else self.features.archive("feats")
        selections = self.frames.archive(f"gselect_{group}")
        return [(features[key], selections[key]) for key in keys if key in selections]

    def segments(self, keys: Sequence[str], group: str) -> Frames:
        """A segment for each of these utterances that has speech."""
        stored = self._features_and_selections(group, keys)
        if not stored:
            return Frames.of(*[np.zeros((0, 1))] * 3)
        features, selections = (np.concatenate(column) for column in zip(*stored, strict=True))
        edges = np.cumsum([0, *(len(matrix) for matrix, _ in stored)])
        frames = Frames.of(features, *np.hsplit(selections, 2))
        bounds = np.column_stack([edges[:-1], edges[1:]])
        return Frames(frames.rows, frames.index, frames.log_posteriors, bounds)

    def speaker(self, name: str, group: str) -> Frames:
        """All of a speaker's speech, as one segment."""
        return self.segments([name] if self.by_speaker else self.utterances[name], group).whole()

    def matrix(self, name: str, group: str) -> np.ndarray:
        """The same, as `GmmSystem.pack` gives it."""
        stored = self._features_and_selections(group, self.utterances[name])
        return np.block([list(pair) for pair in stored])


class BackgroundSpeech(Mapping[str, np.ndarray]):
    """The part 'speech/GROUP' of a system, read from an experiment's archives."""

    def __init__(self, stored: StoredFrames, group: str, speakers: Sequence[str]) -> None:
        self.stored, self.group, self.speakers = stored, group, speakers

    def __getitem__(self, speaker: str) -> np.ndarray:
        return self.stored.matrix(speaker, self.group)

    def __iter__(self) -> Iterator[str]:
        return iter(self.speakers)

    def __len__(self) -> int:
        return len(self.speakers)


def stored_speech(links: Sequence[Link], by_speaker: bool = False) -> StoredFrames:
    """From the outputs that `Layout.speech` lists."""
    data, features, _ubm, frames = links
    stored = StoredSet.of(data, features)
    return StoredFrames(stored.data, stored.features, stored.copies, Folder.of(frames), by_speaker)


def pack(arrays: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Arrays of any shape as Kaldi matrices, each beside a vector of its shape."""
    packed = {}
    for key, values in arrays.items():
        shape = np.shape(values)
        packed[key] = np.reshape(values, (shape[0] if shape else 1, int(np.prod(shape[1:]))))
        packed[f"{key}.shape"] = np.array(shape)
    return packed


def unpack(stored: Arrays) -> dict[str, np.ndarray]:
    keys = [key for key in stored if f"{key}.shape" in stored]
    return {key: stored[key].reshape(stored[f"{key}.shape"].astype(int)) for key in keys}


def frames_as_archives(
    aligned: Mapping[str, Frames], group: str, dim: int
) -> dict[str, dict[str, np.ndarray]]:
    """What `StoredFrames` reads back. A selection is the indices, then their log-posteriors."""
    features = {key: frames.rows[:, :dim] for key, frames in aligned.items()}
    selections = {
        key: np.concatenate([frames.index, frames.log_posteriors], axis=1, dtype=np.float32)
        for key, frames in aligned.items()
    }
    return {f"feats_{group}": features, f"gselect_{group}": selections}


def models_as_archives(models: Mapping[str, Model]) -> dict[str, dict[str, np.ndarray]]:
    """What `Folder.model` reads back."""
    archives: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for speaker, model in models.items():
        for kind, array in model.items():
            archives[kind][speaker] = array
    return archives


def read_cohorts(folder: Path) -> dict[str, list[str]]:
    """Each model's, closest first."""
    found = defaultdict(list)
    for _, line in read_lines(folder / "cohorts"):
        model, speaker, _ = line.split()
        found[model].append(speaker)
    return found


def most_eigenvoices(background: Folder, enroll: Folder) -> int:
    """The largest Z that every enrolled speaker's UBM allows."""
    groups = set(enroll.table("spk2gender").values())
    if background.has(f"means_{POOLED}"):
        groups = {POOLED}
    return min(len(background.archive(f"means_{group}")) for group in groups) - 1
