#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 3, if conf/channel.conf asks for it: learn the directions of channel variation.

The background speakers' speech is cut into short pieces. What differs between the pieces of one
speaker is not the speaker, and Gaussian selection then takes it out of every recording.
"""

import numpy as np

from dfasv.errors import UserError
from dfasv.maths.channel import ChannelOptions, piece_statistics, share_out, train_channel
from dfasv.maths.scoring import Frames, SelectOptions
from dfasv.maths.selection import align
from dfasv.running import store
from dfasv.running.commands import Parser, run
from dfasv.running.layout import Experiment
from dfasv.running.output import Result
from dfasv.running.stage import Stage


def train(
    experiment: Experiment, name: str, length: int, top: int, options: ChannelOptions
) -> Result:
    ubm, frames = store.ubm(experiment, name), store.frame_counts(experiment, "background")
    features = store.archive(experiment.features("background") / "feats.scp")
    spoken = store.data_dir(experiment, "background").utterances
    speakers = (s for s, own in store.ubm_of(experiment, "background").items() if own == name)
    available = {s: sum(frames[u] for u in spoken[s]) // length for s in speakers}
    if not (shares := share_out(available, ubm, options)):
        raise UserError(
            f"channel.conf: no background speaker of UBM '{name}' has two pieces; "
            "lower --piece-seconds"
        )
    total, start = sum(shares.values()), 0
    counts = np.empty((total, len(ubm.means)), np.float32)
    offsets = np.empty((total, ubm.means.size), np.float32)
    for speaker, share in shares.items():
        speech = np.concatenate([features[u] for u in spoken[speaker] if frames[u]])
        pieces = Frames.of(speech, *align(ubm, speech, top)).cut(length, share)
        rows = slice(start, start := start + share)
        counts[rows], offsets[rows] = piece_statistics(pieces, ubm)
    directions = train_channel(counts, offsets, options).directions
    return Result({f"channel_{name}": store.pack({"directions": directions})})


def main() -> None:
    stage = Stage(3, Parser(__doc__), ChannelOptions)
    experiment, options = stage.experiment, stage.settings(ChannelOptions)
    select = stage.settings(SelectOptions)
    inputs = [experiment.data / "background", experiment.features("background"), experiment.ubm]
    if output := stage.begin(experiment.channel, inputs, [options, select]):
        names = store.ubm_names(experiment) if options.rank else []
        length = stage.front_end().frames(options.piece_seconds)
        jobs = [(experiment, name, length, select.top, options) for name in names]
        output.run(train, jobs, [f"channel_{name}" for name in names])
        output.finish()


if __name__ == "__main__":
    run(main)
