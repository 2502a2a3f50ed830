"""A corpus as Kaldi data directories: background/, enroll/, test/ and a trial list."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dfasv.formats.sources import Source
from dfasv.formats.subsets import Subsets
from dfasv.formats.tables import read_pairs
from dfasv.formats.trials import Trials

SETS = ("background", "enroll", "test")
POOLED = "all"  # the name of the one UBM that serves both genders


class Segment(NamedTuple):
    recording: str
    start: float = 0.0
    end: float = -1.0  # seconds; -1 is the recording's end
    channel: int | None = None


class Utterance(NamedTuple):
    speaker: str
    place: str  # where the user's files name it, for messages
    audio: Source = Source()
    segment: Segment | None = None
    features: str = ""  # instead of audio: 'file:offset' of cepstra that Kaldi made
    vad: str = ""
    folder: str = ""  # where its command runs
    vector: str = ""  # 'file:offset' of another tool's vector; with no audio, `features` is it too


@dataclass
class Part:
    """One set of a corpus, as stage 1 collects it."""

    utterances: dict[str, Utterance] = field(default_factory=dict)
    genders: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # about files that were left out


@dataclass
class Corpus:
    background: Part
    enroll: Part
    test: Part
    trials: Trials | None = None  # until its reader has collected them
    people: dict[str, str] = field(default_factory=dict)  # model -> speaker, where they differ
    notes: list[str] = field(default_factory=list)  # what stage 1 chose, for the report
    cautions: list[str] = field(default_factory=list)  # for the top of the report
    suggested: dict[str, dict[str, int]] = field(default_factory=dict)  # conf name -> settings
    synthetic: bool = False
    talkers: dict[str, str] = field(default_factory=dict)  # test -> speaker, where that is known
    subsets: Subsets = field(default_factory=dict)  # from the key's other columns
    attachments: dict[str, str] = field(default_factory=dict)  # more files for data/NAME, as text
    originals: dict[str, str] = field(default_factory=dict)  # file -> the first with its bytes

    @property
    def parts(self) -> dict[str, Part]:
        return dict(zip(SETS, (self.background, self.enroll, self.test), strict=True))


class DataDir:
    """One set that stage 1 has checked and written."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def table(self, name: str) -> dict[str, str]:
        return read_pairs(self.folder / name) if (self.folder / name).exists() else {}

    @cached_property
    def utterances(self) -> dict[str, list[str]]:
        """The ids of each speaker's utterances, in order."""
        grouped = defaultdict(list)
        for utterance, speaker in self.table("utt2spk").items():
            grouped[speaker].append(utterance)
        return dict(sorted(grouped.items()))

    @cached_property
    def genders(self) -> dict[str, str]:
        return self.table("spk2gender")
