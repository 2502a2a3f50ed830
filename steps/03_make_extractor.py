#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 3, with --extractor: train an i-vector extractor, or take in a pretrained network.

The experiment keeps its own copy of a network, so it works on after the original has gone.
"""

import math
from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.formats.files import replacing, status
from dfasv.maths.factors import BATCH
from dfasv.maths.gmm import Gmm
from dfasv.maths.ivector import (
    IvectorOptions,
    ivectors,
    piece_statistics,
    train_ivectors,
    train_ubm,
)
from dfasv.pipeline.jobs import batches
from dfasv.pipeline.output import Output, Result
from dfasv.pipeline.shards import Shard, audio_of, by_speaker
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import pack
from dfasv.pipeline.vector_store import NETWORK, TRAINED_ON
from dfasv.systems import hub
from dfasv.systems.design import IVECTOR, XVECTOR, Design
from dfasv.systems.extractor import Extracted
from dfasv.systems.ivectors import IvectorExtractor, ivector_features
from dfasv.systems.network import Network, NetworkOptions
from dfasv.systems.recordings import Audio

UTTERANCES_PER_JOB = 50
UTTERANCES_PER_GAUSSIAN, UBM_FRAMES_EACH = 10, 500  # the size of the UBM's sample


def training_utterances(background: Path, most: int) -> Shard:
    """Every speaker's first utterance, then every speaker's second, and so on."""
    speakers = by_speaker(background).values()
    turns = [(turn, utterance) for own in speakers for turn, utterance in enumerate(own)]
    chosen = [utterance for _, utterance in sorted(turns)[:most]]
    if not any(item.segment for _, item in chosen):
        raise UserError(f"{background} has no audio to train i-vectors on; give it a wav.scp")
    return sorted(chosen)


def features_of(shard: Shard, options: IvectorOptions) -> Iterator[tuple[str, np.ndarray]]:
    """Unreadable or silent audio is passed over here, and reported when its vector is made."""
    for key, audio in audio_of(shard):
        if isinstance(audio, Audio):
            features = ivector_features(audio, options)
            if len(features):
                yield key, features


def evenly(rows: Any, most: int) -> Any:
    return rows[:: math.ceil(len(rows) / most)]


def sample_frames(shard: Shard, options: IvectorOptions) -> list[np.ndarray]:
    return [evenly(features, UBM_FRAMES_EACH).copy() for _, features in features_of(shard, options)]


def collect(shard: Shard, ubm: Gmm, options: IvectorOptions, most_each: int) -> Result:
    """Each utterance's statistics, in pieces to train on and whole. The notes are its frames."""
    pieces, wholes, frames = {}, {}, {}
    for key, features in features_of(shard, options):
        own = piece_statistics(features, ubm, options.posterior_scale)
        pieces[key] = evenly(own, most_each)
        wholes[key] = own.sum(axis=0)
        frames[key] = len(features)
    return Result({"pieces": pieces, "wholes": wholes}, frames)


def make_ubm(output: Output, utterances: Shard, options: IvectorOptions) -> Gmm:
    sample = evenly(utterances, UTTERANCES_PER_GAUSSIAN * options.num_gauss)
    jobs = [(shard, options) for shard in batches(sample, UTTERANCES_PER_JOB)]
    frames = [own for found in output.runner.map(sample_frames, jobs) for own in found]
    return train_ubm(np.concatenate(frames or [np.empty(0)]), options.num_gauss)


def train(output: Output, background: Path, options: IvectorOptions) -> None:
    utterances = training_utterances(background, options.num_pieces)
    ubm = make_ubm(output, utterances, options)
    most_each = options.num_pieces // len(utterances)
    jobs = [(shard, ubm, options, most_each) for shard in batches(utterances, UTTERANCES_PER_JOB)]
    frames = ChainMap(*output.run(collect, jobs))
    model = train_ivectors(np.concatenate(list(output.take("pieces").values())), options)
    output.save({"ivector": pack(IvectorExtractor(ubm, model, options).arrays())})

    # The training utterances get their vectors now, so that their audio is not read again.
    wholes, items = output.take("wholes"), dict(utterances)
    records = {}
    for keys in batches(list(wholes), BATCH):
        vectors = ivectors(np.array([wholes[key] for key in keys]), model)
        for key, vector in zip(keys, vectors, strict=True):
            records[items[key].state] = Extracted(vector, frames[key]).record()
    output.save({TRAINED_ON: records})


def take_in(stage: Stage, design: Design) -> None:
    folder = stage.vector_layout(design).extractor
    name = design.extractor
    sources = {}
    if not name.startswith(hub.PREFIX):
        name = str(stage.experiment.home / name)
        sources = {name: status(name)}
    # A copied recipe has a file of its own, which its stamp does not yet watch.
    made = stage.inspector.stamp(folder)
    is_other_file = made and any(sources.values()) and made.sources != sources
    again = f"{name} changed" if is_other_file else None
    if output := stage.begin(folder, arguments={"network": design.extractor}, again=again):
        network = Network.open(name, stage.settings(NetworkOptions, design))
        with replacing(output.file(NETWORK)) as stream:
            stream.write(network.content)
        output.stamp.sources = sources
        output.finish()


def main() -> None:
    stage = Stage(3, Parser(__doc__), IvectorOptions)
    background = stage.experiment.background.data
    for design, _ in stage.vector_tasks():
        if design.extractor == IVECTOR:
            folder = stage.vector_layout(design).extractor
            options = stage.settings(IvectorOptions, design)
            if output := stage.begin(folder, [background, background / "utt2origin"], [options]):
                train(output, background, options)
                output.finish()
        elif design.extractor != XVECTOR:
            take_in(stage, design)


if __name__ == "__main__":
    run(main)
