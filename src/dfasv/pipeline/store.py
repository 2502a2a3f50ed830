"""Read what earlier stages stored.

A job is told which files each folder holds, and what they hold. It never asks the file system,
whose answer on a cluster may be a minute old.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from dfasv.formats.archives import Archive, read_gmm
from dfasv.formats.datadir import POOLED
from dfasv.formats.records import Codebook, encode_selection, read_selection
from dfasv.formats.tables import read_pairs
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.channel import Channel
from dfasv.maths.features import possible_values
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames
from dfasv.pipeline.history import Link, nearest_by_role
from dfasv.systems.alignment import Findings, make_frames
from dfasv.systems.background import frames_as_matrix
from dfasv.systems.copies import AugmentOptions, copy_key
from dfasv.systems.system import Arrays, Model

type Archives = dict[str, dict[str, np.ndarray | bytes]]  # kind -> key -> an array or a record
WHOLE_NUMBERS = Codebook(np.arange(2**16, dtype=np.float32))


@dataclass(frozen=True)
class Folder:
    """A finished output, or one set of data/NAME. Each process keeps what it has read of one."""

    path: Path
    identity: str
    names: frozenset[str]  # its files, but for the archives that its scp files lead to
    front_end: MfccOptions | None = None  # of a folder of features, which it tells how to read

    @classmethod
    def of(cls, link: Link) -> Folder:
        prefix = "" if link.part == "." else f"{link.part}/"
        files = link.stamp.files_under(link.part)
        names = frozenset(name.removeprefix(prefix) for name in files if not name.endswith(".ark"))
        front_end = link.stamp.settings(MfccOptions) if link.role.startswith("features/") else None
        return cls(link.folder / link.part, link.stamp.identity(link.part), names, front_end)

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


@lru_cache(8)
def codebook_of(front_end: MfccOptions) -> Codebook | None:
    """The codebook that stores such features in 16 bits or fewer, if there is one."""
    values = possible_values(front_end)
    return None if values is None else Codebook(values)


@lru_cache(32)
def _archive(folder: Folder, kind: str) -> Archive:
    scp = folder.path / f"{kind}.scp"
    if kind.startswith("gselect"):
        return Archive(scp, read_selection)
    if kind.startswith("chosen"):
        return Archive(scp, WHOLE_NUMBERS.read)
    codebook = codebook_of(folder.front_end) if folder.front_end else None
    return Archive(scp, codebook.read if codebook else None)


@lru_cache(4)
def _ubm(folder: Folder, group: str) -> Gmm:
    return read_gmm(folder.path / group / "final.dubm")


@lru_cache(2)
def _channel(folder: Folder, group: str) -> Channel:
    return Channel(**unpack(folder.archive(f"channel_{group}")))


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
    def of(cls, data: Link, features: Link) -> StoredSet:
        augment = AugmentOptions(**features.stamp.options.get("augment", {}))
        return cls(Folder.of(data), Folder.of(features), augment.copies(data.part))

    @property
    def utterances(self) -> dict[str, list[str]]:
        """The ids of each speaker's utterances, and then those of their copies."""
        return _spoken(self.data, self.copies)

    def genders(self, groups: Sequence[str]) -> dict[str, str]:
        """Each speaker's group, one group after the other, so that a worker holds one at a time."""
        if POOLED in groups:
            return dict.fromkeys(self.utterances, POOLED)
        known = self.data.table("spk2gender")
        by_gender = sorted(self.utterances, key=lambda speaker: known[speaker])
        return {speaker: known[speaker] for speaker in by_gender}

    def needed(self, groups: Sequence[str]) -> dict[str, list[str]]:
        """Each group's utterances. A test is needed by every group that it is tried against."""
        grouped = defaultdict(list)
        if tried := self.data.table("utt2genders"):
            for utterance, genders in tried.items():
                wanting = [POOLED] if POOLED in groups else genders.split()
                for group in wanting:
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

    ubm: Folder
    channel: Folder
    frames: Folder
    by_speaker: bool  # as an enrollment is once it has been cut short

    def segments(self, keys: Sequence[str], group: str) -> Frames:
        """A segment for each of these utterances that has speech."""
        selections = self.frames.archive(f"gselect_{group}")
        if not selections:
            selections = self.frames.archive(f"chosen_{group}")
        keys = [key for key in keys if key in selections]
        if not keys:
            empty = np.zeros((0, 1))
            return Frames.of(empty, empty, empty)
        own = self.frames.archive(f"feats_{group}")  # They are cut short, or of format 1.
        features = own or self.features.archive("feats")
        recordings = [features[key] for key in keys]
        indices = [selections[key] for key in keys]
        if stored := self.frames.archive(f"posteriors_{group}"):
            return _joined(recordings, indices, [stored[key] for key in keys])
        channel = None
        findings = Findings(indices, None)
        if factors := self.frames.archive(f"factors_{group}"):
            channel = _channel(self.channel, group)
            findings = Findings(indices, np.array([factors[key] for key in keys]))
        elif indices[0].dtype.kind == "f":  # Format 1 has the indices beside their log-posteriors.
            halves = [np.hsplit(both, 2) for both in indices]
            return _joined(recordings, [left for left, _ in halves], [right for _, right in halves])
        return make_frames(_ubm(self.ubm, group), channel, recordings, findings)

    def speaker(self, name: str, group: str) -> Frames:
        """All of a speaker's speech, as one segment."""
        return self.segments([name] if self.by_speaker else self.utterances[name], group).whole()

    def matrix(self, name: str, group: str) -> np.ndarray:
        """All of a speaker's speech, as `GmmSystem.pack` gives it."""
        return frames_as_matrix(self.speaker(name, group), _ubm(self.ubm, group).means.shape[1])


def _joined(
    features: Sequence[np.ndarray],
    indices: Sequence[np.ndarray],
    log_posteriors: Sequence[np.ndarray],
) -> Frames:
    frames = Frames.of(
        np.concatenate(features), np.concatenate(indices), np.concatenate(log_posteriors)
    )
    return frames.in_segments([len(matrix) for matrix in features])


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


def stored_speech(links: Sequence[Link], channel: Link, by_speaker: bool = False) -> StoredFrames:
    """The set whose outputs `Layout.speech` lists."""
    data, features, ubm, frames = links
    stored = StoredSet.of(data, features)
    folders = Folder.of(ubm), Folder.of(channel), Folder.of(frames)
    return StoredFrames(stored.data, stored.features, stored.copies, *folders, by_speaker)


def speech_in(lineage: Sequence[Link], kind: str) -> StoredFrames | None:
    """The whole background or enrollment, if an output was made from its frames."""
    nearest = nearest_by_role(lineage)
    if f"frames/{kind}" not in nearest:
        return None
    roles = f"data/{kind}", f"features/{kind}", "ubm", f"frames/{kind}"
    return stored_speech([nearest[role] for role in roles], nearest["channel"])


def pack(arrays: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Arrays of any shape as Kaldi matrices, each beside a vector of its shape."""
    packed = {}
    for key, values in arrays.items():
        shape = np.shape(values)
        rows = shape[0] if shape else 1
        packed[key] = np.reshape(values, (rows, math.prod(shape[1:])))
        packed[f"{key}.shape"] = np.array(shape)
    return packed


def unpack(stored: Arrays) -> dict[str, np.ndarray]:
    keys = [key for key in stored if f"{key}.shape" in stored]
    return {key: stored[key].reshape(stored[f"{key}.shape"].astype(int)) for key in keys}


def findings_as_archives(findings: Findings, keys: Sequence[str], group: str) -> Archives:
    """What `StoredFrames` reads back, with the features of stage 2.

    Kaldi's programs cannot compensate the channel, so for such a system the Gaussians are a 16-bit
    matrix, which takes a third of the room of Kaldi's gselect.
    """
    if findings.factors is None:
        selections = map(encode_selection, findings.indices)
        return {f"gselect_{group}": dict(zip(keys, selections, strict=True))}
    chosen = (WHOLE_NUMBERS.encode(index.astype(np.float32)) for index in findings.indices)
    return {
        f"chosen_{group}": dict(zip(keys, chosen, strict=True)),
        f"factors_{group}": dict(zip(keys, findings.factors, strict=True)),
    }


def frames_as_archives(aligned: Mapping[str, Frames], group: str, dim: int) -> Archives:
    """What `StoredFrames` reads back for frames that stage 2 does not have."""
    return {
        f"feats_{group}": {key: frames.rows[:, :dim] for key, frames in aligned.items()},
        f"gselect_{group}": {key: encode_selection(each.index) for key, each in aligned.items()},
        f"posteriors_{group}": {key: frames.log_posteriors for key, frames in aligned.items()},
    }


def models_as_archives(models: Mapping[str, Model]) -> dict[str, dict[str, np.ndarray]]:
    """What `Folder.model` reads back."""
    archives: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for speaker, model in models.items():
        for kind, array in model.items():
            archives[kind][speaker] = array
    return archives


def most_eigenvoices(background: Folder, enroll: Folder) -> int:
    """The largest Z that every enrolled speaker's UBM allows."""
    groups = set(enroll.table("spk2gender").values())
    if background.has(f"stats_{POOLED}"):
        groups = {POOLED}
    return min(len(background.archive(f"stats_{group}")) for group in groups) - 1
