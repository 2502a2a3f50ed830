"""A set's utterances in shards that keep each recording together, and how a job reads one."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfasv.errors import Problems, UserError
from dfasv.formats.archives import read_record
from dfasv.formats.audio import seconds_of
from dfasv.formats.containers import BadAudio, TwoSides
from dfasv.formats.datadir import DataDir, Segment
from dfasv.formats.kaldi_dir import parse_segment
from dfasv.formats.sources import parse_source
from dfasv.formats.tables import Row, write_rows
from dfasv.pipeline.output import Output
from dfasv.pipeline.stamps import Stamp
from dfasv.pipeline.store import Folder
from dfasv.systems.copies import copy_key, degraded
from dfasv.systems.recordings import WIDE_RATE, Audio, read_segments

SHARD_UTTERANCES = 100
FEWEST_SHARDS = 16  # a small set may be of long recordings, so it too needs several cores
SAMPLED = 12  # utterances, from which a set's length is guessed
BAD_AUDIO_CURE = "Mend or remove these. --skip-bad-audio goes on without unreadable audio."


class Item(NamedTuple):
    speaker: str
    entry: str  # of wav.scp, or of feats.scp if there is no segment
    segment: Segment | None
    vad: str
    state: str  # changes when the utterance's audio does
    place: str  # where the user's own files name it

    def described(self, key: str) -> str:
        return self.place if self.place == self.entry else f"{self.place}: {key} ({self.entry})"


type Shard = list[tuple[str, Item]]


def read_items(folder: Path) -> dict[str, Item]:
    table = DataDir(folder).table
    audio, segments, feats, vad, origins = map(
        table, ("wav.scp", "segments", "feats.scp", "vad.scp", "utt2origin")
    )
    if not audio:
        feats = table("xvector.scp") | feats
    items = {}
    for key, speaker in table("utt2spk").items():
        segment = None if key in feats else Segment(key)
        if key in segments:
            segment = parse_segment(Row("", [key, *segments[key].split()]), Problems())
        entry = audio[segment.recording] if segment else feats[key]
        state, _, place = origins[key].partition(" ")
        items[key] = Item(sys.intern(speaker), entry, segment, vad.get(key, ""), state, place)
    return items


def shards(folder: Path) -> list[Shard]:
    items = read_items(folder)
    recordings = defaultdict(list)
    for key, item in items.items():
        recordings[item.entry].append((key, item))
    result: list[Shard] = [[]]
    for utterances in recordings.values():
        if len(result[-1]) >= min(SHARD_UTTERANCES, len(items) / FEWEST_SHARDS):
            result.append([])
        result[-1] += utterances
    return result


def rough_seconds(work: list[Shard]) -> float:
    """The length of all the audio, from a few utterances. Commands are not run for it."""
    items = [item for shard in work for _, item in shard]
    stride = len(items) // SAMPLED + 1
    sampled = items[::stride]
    seconds = 0.0
    for item in sampled:
        if not item.segment:
            continue
        if item.segment.end >= 0:
            seconds += item.segment.end - item.segment.start
            continue
        source = parse_source(item.entry)
        if not source.command:
            seconds += max(0, seconds_of(source) - item.segment.start)
    return seconds * len(items) / max(len(sampled), 1)


def by_speaker(folder: Path) -> dict[str, Shard]:
    speakers = defaultdict(list)
    for key, item in read_items(folder).items():
        speakers[item.speaker].append((key, item))
    return dict(sorted(speakers.items()))


def by_recording(shard: Shard) -> dict[str, dict[str, Segment]]:
    """Each entry of wav.scp, and its utterances."""
    recordings: dict[str, dict[str, Segment]] = defaultdict(dict)
    for key, item in shard:
        if item.segment:
            recordings[item.entry][key] = item.segment
    return recordings


def audio_of(shard: Shard) -> Iterator[tuple[str, Audio | BadAudio]]:
    """Each utterance, and its audio or what is wrong with it."""
    for key, item in shard:
        if not item.segment:
            yield key, BadAudio("the corpus has only its features, and this needs its audio")
    for entry, segments in by_recording(shard).items():
        results = read_segments(parse_source(entry), list(segments.values()))
        yield from zip(segments, results, strict=True)


class Treatment(NamedTuple):
    """What is done to a set's audio before a system hears it."""

    degradation: str = ""  # a condition's, which takes the place of each utterance
    copies: tuple[str, ...] = ()  # those that are added beside it
    noise: Folder | None = None

    @property
    def degrades(self) -> bool:
        return bool(self.degradation or self.copies)

    def apply(self, shard: Shard) -> Iterator[tuple[str, Audio | BadAudio]]:
        noise = None
        if self.noise and self.noise.has("noise"):
            noise = Audio(self.noise.archive("noise")["samples"], WIDE_RATE)
        for key, audio in audio_of(shard):
            if isinstance(audio, BadAudio):
                yield key, audio
                continue
            if self.degradation:
                yield key, degraded(audio, self.degradation, noise)
            else:
                yield key, audio
            for name in self.copies:
                yield copy_key(key, name), degraded(audio, name, noise)


def stored_cepstra(item: Item) -> tuple[np.ndarray, np.ndarray | None]:
    """Cepstra that another tool made, and which frames its VAD kept."""
    try:
        cepstra = read_record(item.entry)
        speech = read_record(item.vad) > 0 if item.vad else None
    except UserError as error:
        raise BadAudio(str(error)) from None
    if cepstra.ndim != 2 or not cepstra.size or not np.abs(cepstra).max() < 1e10:
        raise BadAudio("it is not a matrix of finite features")
    if speech is not None and speech.shape != cepstra.shape[:1]:
        raise BadAudio("its vad.scp entry has another number of frames")
    return cepstra, speech


def explained(error: BadAudio) -> str:
    return f"{error}; {TwoSides.CORPUS_CURE}" if isinstance(error, TwoSides) else str(error)


def reason_to_retry(made: Stamp | None) -> str | None:
    """A command that failed may work now, and no file tells."""
    return "a command in wav.scp failed last time" if made and made.notes.get("retry") else None


def check_utterances(
    output: Output,
    work: list[Shard],
    notes: Sequence[Any],
    kind: str,
    skip_bad: bool,
    copies: Sequence[str] = (),
) -> list[str]:
    """Write utt2num_frames, and return what stops the run.

    Each job's notes have the `shapes` of its utterances, (frames, dimension), and the `bad` ones.
    """
    items = {key: item for shard in work for key, item in shard}
    shapes = {key: shape for note in notes for key, shape in note["shapes"].items()}
    reasons = {key: reason for note in notes for key, reason in note["bad"].items()}
    bad = [f"{items[key].described(key)}: {reason}" for key, reason in reasons.items()]
    keys = [*items, *(copy_key(key, name) for key in items for name in copies)]
    frames = {key: shapes[key][0] if key in shapes else 0 for key in sorted(keys)}
    write_rows(output.file("utt2num_frames"), frames.items())
    dimensions = {shapes[key][1]: key for key in items if key in shapes}  # each with an example
    without_frames = [key for key in items if frames[key] == 0]
    output.notes.update(
        kind=kind,
        skipped=bad,
        silent=len(without_frames) - len(bad),
        dimension=max(dimensions, default=0),
        retry=any(parse_source(items[key].entry).command for key in reasons),
    )
    skipped_before = output.previous.notes.get("skipped", []) if output.previous else []
    if not skip_bad and set(bad) - set(skipped_before):
        return bad
    if len(dimensions) > 1:
        return [
            f"{items[key].place}: {key} gives {dim} dimensions, unlike others"
            for dim, key in dimensions.items()
        ]
    heard = {item.speaker for key, item in items.items() if frames[key]}
    mute = {i.speaker: i.place for i in items.values() if i.speaker not in heard}
    if kind == "enroll" or not heard:
        return [
            f"{place}: no speech was found for {speaker}; give it other audio"
            for speaker, place in mute.items()
        ]
    return []
