"""Read what earlier stages stored. Each process keeps what it has read while the files last."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, wraps
from operator import itemgetter
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache, cached

from dfasv.formats.archives import Archive, read_gmm
from dfasv.formats.datadir import POOLED, DataDir
from dfasv.formats.files import status
from dfasv.formats.tables import read_lines, read_pairs
from dfasv.maths.gmm import Gmm, side_by_side
from dfasv.maths.scoring import Frames, Statistics
from dfasv.running.layout import Experiment, System

T = TypeVar("T")
Speakers = Sequence[tuple[str, str]]  # each with the name of their UBM
SPEECH_BYTES = 400_000_000


def while_unchanged(size: int) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Cache a function of a file. A cluster's workers outlive a run, and files change."""

    def decorate(read: Callable[..., T]) -> Callable[..., T]:
        kept = lru_cache(size)(lambda _, *arguments: read(*arguments))
        return wraps(read)(lambda path, *more: kept(status(path), path, *more))

    return decorate


@while_unchanged(256)
def archive(scp: Path) -> Mapping[str, np.ndarray]:
    """Stages write no scp that would be empty, and their stamps notice one that is lost."""
    return Archive(scp) if scp.exists() else {}


def _read_only(shared: T) -> T:
    """A user's method gets what we cache, and must not change it for the next system."""
    for array in vars(shared).values():
        array.flags.writeable = False
    return shared


_gmm = while_unchanged(32)(lambda path: _read_only(read_gmm(path)))
_data_dir = while_unchanged(8)(lambda _, folder: DataDir(folder))


def data_dir(experiment: Experiment, part: str) -> DataDir:
    folder = experiment.speakers_of(part)
    return _data_dir(folder / "utt2spk", folder)


def ubm(experiment: Experiment, name: str) -> Gmm:
    return _gmm(experiment.ubm / name / "final.dubm")


def ubm_names(experiment: Experiment) -> list[str]:
    return [name for name in (POOLED, "f", "m") if (experiment.ubm / name / "final.dubm").exists()]


def ubm_of(experiment: Experiment, part: str) -> dict[str, str]:
    """Each speaker's UBM: one UBM after the other, so that a worker holds one's background."""
    data, pooled = data_dir(experiment, part), POOLED in ubm_names(experiment)
    names = {speaker: POOLED if pooled else data.genders[speaker] for speaker in data.utterances}
    return dict(sorted(names.items(), key=itemgetter(1)))


def selections(experiment: Experiment, part: str, name: str) -> Mapping[str, np.ndarray]:
    return archive(experiment.frames(part) / f"gselect_{name}.scp")


def utterances(experiment: Experiment, part: str, name: str, keys: Sequence[str]) -> Frames:
    """A segment for each utterance, aligned to the UBM `name`."""
    scp = experiment.frames(part) / f"gselect_{name}.scp"
    return _utterances(experiment, scp, status(scp), tuple(keys))


@cached(
    LRUCache(SPEECH_BYTES, lambda frames: 4 * (frames.rows.size + 2 * frames.index.size)),
    lock=Lock(),
)
def _utterances(
    experiment: Experiment, scp: Path, _version: object, keys: tuple[str, ...]
) -> Frames:
    own = scp.with_name(scp.name.replace("gselect", "feats"))  # if compensated or cut short
    features = archive(own if own.exists() else experiment.features(scp.parent.name) / "feats.scp")
    selected = archive(scp)
    selections = [selected.get(key, np.empty(0)) for key in keys]  # none without speech
    edges = np.cumsum([0, *map(len, selections)])
    spoken = [i for i in range(len(keys)) if len(selections[i])]
    if not spoken:
        return Frames.of(*[np.zeros((0, 1))] * 3).take(np.zeros(len(keys), int))
    index, log_posteriors = np.hsplit(np.concatenate([selections[i] for i in spoken]), 2)
    rows = side_by_side(np.concatenate([features[keys[i]] for i in spoken]), 1.0)
    bounds = np.column_stack([edges[:-1], edges[1:]])
    return _read_only(Frames(rows, index.astype(np.uint32), log_posteriors.copy(), bounds))


def speech(experiment: Experiment, part: str, name: str, speaker: str) -> Frames:
    """All of a speaker's speech as one segment. A shortened enrollment is stored by speaker."""
    keys = [speaker] if "-" in part else data_dir(experiment, part).utterances[speaker]
    return utterances(experiment, part, name, keys).whole()


def frame_counts(experiment: Experiment, part: str) -> dict[str, int]:
    """Each utterance's frames of speech."""
    counts = read_pairs(experiment.features(part) / "utt2num_frames")
    return {utterance: int(count) for utterance, count in counts.items()}


def background_means(experiment: Experiment, name: str) -> Mapping[str, np.ndarray]:
    """The MAP means of one UBM's background speakers."""
    return archive(experiment.background / f"means_{name}.scp")


def background_statistics(experiment: Experiment, name: str, speaker: str) -> Statistics:
    stored = archive(experiment.background / f"stats_{name}.scp")[speaker].astype(float)
    return Statistics(stored[:, 0], stored[:, 1:])


def cohorts(experiment: Experiment, system: System) -> dict[str, list[str]]:
    """Each model's, closest first."""
    found: dict[str, list[str]] = {}
    for _, line in read_lines(experiment.cohorts(system) / "cohorts"):
        model, speaker, _ = line.split()
        found.setdefault(model, []).append(speaker)
    return found


def model_pair(experiment: Experiment, system: System, model: str) -> tuple[np.ndarray, np.ndarray]:
    folder = experiment.models(system)
    return archive(folder / "target.scp")[model], archive(folder / "anti.scp")[model]


def pack(arrays: dict[str, Any]) -> dict[str, np.ndarray]:
    """Arrays of any shape as Kaldi matrices, each beside a vector of its shape."""
    packed = {}
    for key, values in arrays.items():
        shape = np.shape(values)
        packed[key] = np.reshape(values, (shape[0] if shape else 1, int(np.prod(shape[1:]))))
        packed[f"{key}.shape"] = np.array(shape)
    return packed


@while_unchanged(16)
def unpack(scp: Path) -> dict[str, np.ndarray]:
    stored = Archive(scp)
    keys = [key for key in stored if f"{key}.shape" in stored]
    return {key: stored[key].reshape(stored[f"{key}.shape"].astype(int)) for key in keys}


def kinds(experiment: Experiment, *stems: str) -> list[str]:
    """The names of archives that are kept apart by UBM."""
    return [f"{stem}_{name}" for stem in stems for name in ubm_names(experiment)]


def most_eigenvoices(experiment: Experiment) -> int:
    """The largest Z that every enrolled speaker's UBM allows."""
    names = set(ubm_of(experiment, "enroll").values())
    return min(len(background_means(experiment, name)) for name in names) - 1
