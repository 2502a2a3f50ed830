"""Stage 2's work lists: a set's utterances in shards that keep each recording together."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfasv.errors import Problems
from dfasv.formats.containers import BadAudio
from dfasv.formats.datadir import DataDir, Segment
from dfasv.formats.kaldi_dir import parse_segment
from dfasv.formats.sources import parse_source
from dfasv.formats.tables import Row, write_rows
from dfasv.maths.cepstra import MfccOptions
from dfasv.running.frontend import analyse, stored_cepstra
from dfasv.running.output import Output

SHARD_UTTERANCES = 100


class Item(NamedTuple):
    speaker: str
    entry: str  # of wav.scp, or of feats.scp if there is no segment
    segment: Segment | None
    vad: str
    state: str  # changes when the utterance's audio does
    place: str  # where the user's own files name it

    def described(self, key: str) -> str:
        return self.place if self.place == self.entry else f"{self.place}: {key} ({self.entry})"


Shard = list[tuple[str, Item]]


def shards(folder: Path) -> list[Shard]:
    table = DataDir(folder).table
    audio, segments, feats, vad, origins = map(
        table, ("wav.scp", "segments", "feats.scp", "vad.scp", "utt2origin")
    )
    recordings = defaultdict(list)
    for key, speaker in table("utt2spk").items():
        segment = None if key in feats else Segment(key)
        if key in segments:
            segment = parse_segment(Row("", [key, *segments[key].split()]), Problems())
        entry = audio[segment.recording] if segment else feats[key]
        state, _, place = origins[key].partition(" ")
        recordings[entry].append(
            (key, Item(speaker, entry, segment, vad.get(key, ""), state, place))
        )
    # A small set may be of long recordings, so it too gets enough shards for several cores.
    result: list[Shard] = [[]]
    for items in recordings.values():
        if len(result[-1]) >= min(SHARD_UTTERANCES, len(origins) / 16):
            result.append([])
        result[-1] += items
    return result


def cepstra_of(
    shard: Shard, options: MfccOptions
) -> Iterator[tuple[str, np.ndarray | BadAudio, np.ndarray | None]]:
    """Each utterance, its cepstra or what is wrong with it, and a VAD if the corpus has one."""
    recordings: dict[str, dict[str, Segment]] = defaultdict(dict)
    for key, item in shard:
        if item.segment:
            recordings[item.entry][key] = item.segment
            continue
        try:
            yield key, *stored_cepstra(item.entry, item.vad)
        except BadAudio as error:
            yield key, error, None
    for entry, segments in recordings.items():
        results = analyse(parse_source(entry), list(segments.values()), options)
        for key, cepstra in zip(segments, results, strict=True):
            yield key, cepstra, None


def check_features(
    output: Output, work: list[Shard], notes: list[Any], skip_bad: bool
) -> list[str]:
    """Write utt2num_frames, and return what stops the run."""
    items = {key: item for shard in work for key, item in shard}
    shapes = {key: shape for note in notes for key, shape in note["shapes"].items()}
    bad = [
        f"{items[key].described(key)}: {reason}"
        for note in notes
        for key, reason in note["bad"].items()
    ]
    frames = {key: shapes.get(key, [0])[0] for key in sorted(items)}
    write_rows(output.file("utt2num_frames"), frames.items())
    dimensions = {shape[1]: key for key, shape in shapes.items()}
    output.notes.update(
        skipped=bad,
        silent=list(frames.values()).count(0) - len(bad),
        dimension=max(dimensions, default=0),
    )
    if bad and not skip_bad:
        return bad
    if len(dimensions) > 1:
        return [
            f"{items[key].place}: {key} gives {dim} dimensions, unlike others"
            for dim, key in dimensions.items()
        ]
    heard = {item.speaker for key, item in items.items() if frames[key]}
    mute = {i.speaker: i.place for i in items.values() if i.speaker not in heard}
    if output.folder.name == "enroll" or not heard:
        return [
            f"{place}: no speech was found for {speaker}; give it other audio"
            for speaker, place in mute.items()
        ]
    return []
