#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 2: MFCCs and deltas, voice activity detection and feature warping (DFA paper, 6.1).

An enrollment set that has no audio also keeps its cepstra, so that it can be cut short later.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dfasv.commands import Parser, run, say
from dfasv.errors import Problems
from dfasv.formats.containers import BadAudio
from dfasv.formats.files import digest
from dfasv.formats.sources import parse_source
from dfasv.maths.bandwidth import Band
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.features import make_features
from dfasv.pipeline import shards, sharing
from dfasv.pipeline.experiment import corpus_band
from dfasv.pipeline.options import add_skip_bad_audio
from dfasv.pipeline.output import Result
from dfasv.pipeline.shards import Shard, Treatment
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import codebook_of
from dfasv.systems.front_end import analyse, cepstra_of, finished_features
from dfasv.systems.recordings import WIDE_RATE

SPEECH_SHARE = 0.6  # of a recording, at a low guess
WIDE = "The recordings have the wide band, so the front end takes it, at {} Hz."


def from_audio(
    shard: Shard, options: MfccOptions, treatment: Treatment
) -> Iterator[tuple[str, np.ndarray | BadAudio]]:
    if treatment.degrades:
        for key, audio in treatment.apply(shard):
            yield key, audio if isinstance(audio, BadAudio) else cepstra_of(audio, options)
        return
    for entry, segments in shards.by_recording(shard).items():
        results = analyse(parse_source(entry), list(segments.values()), options)
        yield from zip(segments, results, strict=True)


def extract(
    shard: Shard, options: MfccOptions, treatment: Treatment, is_enrollment: bool
) -> Result:
    feats, cepstra, vad, bad = {}, {}, {}, {}
    for key, result in from_audio(shard, options, treatment):
        if isinstance(result, BadAudio):
            bad[key] = shards.explained(result)
        else:
            feats[key] = make_features(result, options)
    for key, item in shard:
        if item.segment or key in bad:
            continue
        try:
            cepstra[key], speech = shards.stored_cepstra(item)
        except BadAudio as error:
            bad[key] = str(error)
            continue
        feats[key] = finished_features(cepstra[key], options, speech)
        if speech is not None:
            vad[key] = speech
    codebook = codebook_of(options)
    records = {key: codebook.encode(m) for key, m in feats.items()} if codebook else feats
    arrays: dict[str, Any] = {"feats": records}
    if is_enrollment:
        arrays |= {"cepstra": cepstra, "vad": vad}
    notes = {"shapes": {key: matrix.shape for key, matrix in feats.items()}, "bad": bad}
    return Result(arrays, notes, complete=not bad)


def expected_size(work: list[Shard], options: MfccOptions, treatment: Treatment) -> float:
    """A low guess at the bytes that the features will take."""
    if treatment.degradation:  # It may cut the audio short.
        return 0
    frames = SPEECH_SHARE * shards.rough_seconds(work) * 1000 / options.frame_shift
    numbers = frames * options.num_ceps * (options.delta_order + 1) * (1 + len(treatment.copies))
    codebook = codebook_of(options)
    return numbers * np.dtype(codebook.kind if codebook else np.float32).itemsize


def notes_of_twins(stage: Stage, donor: Path, shared: dict[str, str]) -> dict[str, Any]:
    """What `extract` would have noted of the tests that have the enrollment's features."""
    frames = stage.folder(donor).table("utt2num_frames")
    dimension = stage.inspector.require(donor).notes["dimension"]
    shapes = {key: (int(frames[twin]), dimension) for key, twin in shared.items()}
    return {"shapes": shapes, "bad": {}}


def main() -> None:
    parser = Parser(__doc__)
    add_skip_bad_audio(parser)
    stage = Stage(2, parser, MfccOptions)
    problems = Problems()
    for design, condition, each in stage.sets():
        folder = stage.layout(design).features(each)
        options = stage.settings(MfccOptions, design)
        treatment, inputs, settings = stage.treatment(design, each)
        again = shards.reason_to_retry(stage.inspector.stamp(folder))
        if output := stage.begin(folder, inputs, [options, *settings], again=again):
            work = shards.shards(each.data)
            donor = stage.layout(design).features(condition.enroll)
            shared = sharing.share(output, donor, "feats", sharing.enrolled_twins(each, condition))
            left = [[(key, item) for key, item in shard if key not in shared] for shard in work]
            left = [shard for shard in left if shard]
            jobs = [(shard, options, treatment, each.kind == "enroll") for shard in left]
            noise = treatment.noise.identity if treatment.noise else None
            states = [digest([noise, [(k, item.state) for k, item in shard]]) for shard in left]
            notes = output.run(extract, jobs, states, expected_size(left, options, treatment))
            if shared:
                notes.append(notes_of_twins(stage, donor, shared))
            skip, copies = stage.arguments.skip_bad_audio, treatment.copies
            faults = shards.check_utterances(output, work, notes, each.kind, skip, copies)
            if faults:
                problems += faults
                continue
            is_wide = corpus_band(stage.experiment.data) == Band.WIDE
            if each.kind == "background" and is_wide and options.sample_frequency >= WIDE_RATE:
                output.notes["remarks"] = [WIDE.format(options.sample_frequency)]
                say(f"  {output.notes['remarks'][0]}")
            output.finish()
            for skipped in output.notes["skipped"]:
                say(f"  skipped {skipped}")
    problems.raise_any(shards.BAD_AUDIO_CURE)


if __name__ == "__main__":
    run(main)
