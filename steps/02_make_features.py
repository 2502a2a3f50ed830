#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 2: MFCCs and deltas, voice activity detection and feature warping (DFA paper, 6.1).

The enrollment set also keeps its cepstra, so that a shortened enrollment is normalized afresh.
"""

from collections.abc import Iterator

import numpy as np

from dfasv.commands import Parser, run, say
from dfasv.errors import Problems
from dfasv.formats.containers import BadAudio
from dfasv.formats.sources import parse_source
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.features import make_features
from dfasv.pipeline import conf, shards
from dfasv.pipeline.output import Result
from dfasv.pipeline.shards import Shard, Treatment
from dfasv.pipeline.stage import Stage
from dfasv.systems.front_end import analyse, cepstra_of, finished_features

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


def extract(shard: Shard, options: MfccOptions, treatment: Treatment, keep_cepstra: bool) -> Result:
    feats, cepstra, vad, bad = {}, {}, {}, {}
    for key, result in from_audio(shard, options, treatment):
        if isinstance(result, BadAudio):
            bad[key] = shards.explained(result)
        else:
            feats[key], cepstra[key] = make_features(result, options), result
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
    arrays = {"feats": feats, "cepstra": cepstra, "vad": vad} if keep_cepstra else {"feats": feats}
    notes = {"shapes": {key: matrix.shape for key, matrix in feats.items()}, "bad": bad}
    return Result(arrays, notes, complete=not bad)


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("--skip-bad-audio", action="store_true", help="treat it as silent")
    stage, problems = Stage(2, parser, MfccOptions), Problems()
    for design, each in stage.sets():
        folder, options = stage.layout(design).features(each), stage.settings(MfccOptions, design)
        treatment, inputs, settings = stage.treatment(design, each)
        again = shards.reason_to_retry(stage.inspector.stamp(folder))
        if output := stage.begin(folder, inputs, [options, *settings], again=again):
            work = shards.shards(each.data)
            jobs = [(shard, options, treatment, each.kind == "enroll") for shard in work]
            noise = treatment.noise and treatment.noise.identity
            states = [[noise, *((key, item.state) for key, item in shard)] for shard in work]
            notes = output.run(extract, jobs, states)
            skip, copies = stage.arguments.skip_bad_audio, treatment.copies
            if faults := shards.check_utterances(output, work, notes, each.kind, skip, copies):
                problems += faults
                continue
            is_wide = (stage.experiment.data / conf.WIDE_BAND).exists()
            if each.kind == "background" and is_wide and options.sample_frequency >= conf.WIDE_RATE:
                output.notes["remarks"] = [WIDE.format(options.sample_frequency)]
                say(f"  {output.notes['remarks'][0]}")
            output.finish()
            for skipped in output.notes["skipped"]:
                say(f"  skipped {skipped}")
    problems.raise_any(shards.BAD_AUDIO_CURE)


if __name__ == "__main__":
    run(main)
