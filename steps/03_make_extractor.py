#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 3, with --extractor: train an i-vector extractor, or take in a pretrained network.

The experiment keeps its own copy of a network, so it works on after the original has gone.
"""

from pathlib import Path

import numpy as np

from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.formats.files import replacing, status
from dfasv.maths.ivector import IvectorOptions, train_ivectors, training_pieces
from dfasv.pipeline.jobs import batches
from dfasv.pipeline.output import Output, Result
from dfasv.pipeline.shards import Shard, audio_of, by_speaker
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import pack
from dfasv.pipeline.vector_store import NETWORK
from dfasv.systems import hub
from dfasv.systems.design import IVECTOR, XVECTOR, Design
from dfasv.systems.ivectors import IvectorExtractor, ivector_features
from dfasv.systems.network import Network, NetworkOptions
from dfasv.systems.recordings import Audio

UTTERANCES_PER_JOB = 100


def training_utterances(background: Path, most: int) -> Shard:
    """Every speaker's first utterance, then every speaker's second, and so on."""
    speakers = by_speaker(background).values()
    turns = [(turn, utterance) for own in speakers for turn, utterance in enumerate(own)]
    chosen = [utterance for _, utterance in sorted(turns)[:most]]
    if not any(item.segment for _, item in chosen):
        raise UserError(f"{background} has no audio to train i-vectors on; give it a wav.scp")
    return sorted(chosen)


def cut_pieces(shard: Shard, options: IvectorOptions, most_each: int) -> Result:
    """Audio that cannot be read is passed over here, and reported when its vector is made."""
    pieces: dict[str, np.ndarray] = {}
    for key, audio in audio_of(shard):
        if isinstance(audio, Audio):
            own = training_pieces(ivector_features(audio, options), most_each)
            pieces |= {f"{key}-{number}": piece for number, piece in enumerate(own)}
    return Result({"pieces": pieces})


def train(output: Output, background: Path, options: IvectorOptions) -> None:
    utterances = training_utterances(background, options.num_pieces)
    most_each = options.num_pieces // len(utterances)
    work = batches(utterances, UTTERANCES_PER_JOB)
    output.run(cut_pieces, [(shard, options, most_each) for shard in work])
    pieces = list(output.take("pieces").values())
    extractor = IvectorExtractor(*train_ivectors(pieces, options), options)
    output.save({"ivector": pack(extractor.arrays())})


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
