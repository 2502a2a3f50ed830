#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 3, if conf/channel.conf asks for it: learn the directions of channel variation.

The background speakers' speech is cut into short pieces. What differs between the pieces of one
speaker is not the speaker, and Gaussian selection then takes it out of every recording.
"""

import numpy as np

from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.maths.channel import ChannelOptions, piece_statistics, share_out, train_channel
from dfasv.maths.scoring import SelectOptions
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import StoredSet, pack


def train(trained: Trained, stored: StoredSet, group: str, options: ChannelOptions) -> Result:
    system = trained.scorer
    ubm = system.of(group).ubm
    frames = stored.frame_counts()
    length = system.front_end.frames(options.piece_seconds)
    speakers = (speaker for speaker, own in stored.genders(trained.groups).items() if own == group)
    available = {s: sum(frames[u] for u in stored.utterances[s]) // length for s in speakers}
    shares = share_out(available, ubm, options)
    if not shares:
        raise UserError(
            f"channel.conf: no background speaker of UBM '{group}' has two pieces; "
            "lower --piece-seconds"
        )
    features = stored.features.archive("feats")
    total = sum(shares.values())
    counts = np.empty((total, len(ubm.means)), np.float32)
    offsets = np.empty((total, ubm.means.size), np.float32)
    start = 0
    for speaker, share in shares.items():
        speech = np.concatenate([features[u] for u in stored.utterances[speaker] if frames[u]])
        [aligned] = system.align([speech], group)
        rows = slice(start, start + share)
        counts[rows], offsets[rows] = piece_statistics(aligned.cut(length, share), ubm)
        start += share
    directions = train_channel(counts, offsets, options).directions
    return Result({f"channel_{group}": pack({"directions": directions})})


def main() -> None:
    stage = Stage(3, Parser(__doc__), ChannelOptions, algorithms=["systems/alignment"])
    background = stage.experiment.background
    for design, _ in stage.gmm_tasks():
        layout, options = stage.layout(design), stage.settings(ChannelOptions, design)
        inputs = [background.data, layout.features(background), layout.ubm]
        settings = [options, stage.settings(SelectOptions, design)]
        if output := stage.begin(layout.channel, inputs, settings):
            trained, stored = Trained(design, output), stage.features(design, background)
            if options.rank:
                output.run(train, [(trained, stored, group, options) for group in trained.groups])
            output.finish()


if __name__ == "__main__":
    run(main)
