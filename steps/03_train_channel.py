#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && exec "$python" "$0" "$@"'
"""Stage 3, if conf/channel.conf asks for it: learn the directions of channel variation.

The background speakers' speech is cut into short pieces. What differs between the pieces of one
speaker is not the speaker, and Gaussian selection then takes it out of every recording.
"""

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.tables import read_pairs
from dfasv.maths.channel import ChannelOptions, piece_statistics, train_channel
from dfasv.maths.scoring import Frames, SelectOptions
from dfasv.maths.selection import align
from dfasv.running import store
from dfasv.running.commands import Parser, run
from dfasv.running.layout import Experiment
from dfasv.running.output import Result
from dfasv.running.stage import Stage

MOST_NUMBERS = 150_000_000  # in the pieces' statistics, which bounds the job's memory


def train(
    experiment: Experiment, name: str, length: int, top: int, options: ChannelOptions
) -> Result:
    ubm, folder = store.ubm(experiment, name), experiment.features("background")
    features, frames = store.archive(folder / "feats.scp"), read_pairs(folder / "utt2num_frames")
    spoken, ubm_of = (
        store.data_dir(experiment, "background").utterances,
        store.ubm_of(experiment, "background"),
    )
    available = {
        s: sum(int(frames[u]) for u in spoken[s]) // length for s in spoken if ubm_of[s] == name
    }
    budget = min(options.num_pieces, MOST_NUMBERS // ubm.means.size)
    speakers = [speaker for speaker, pieces in available.items() if pieces > 1]
    speakers = speakers[:: max(1, -(-3 * len(speakers) // budget))]
    if not speakers:
        raise UserError(
            f"channel.conf: no background speaker of UBM '{name}' has two pieces; lower "
            "--piece-seconds"
        )
    # The largest equal share that fits: those with much speech fill what the others leave.
    each = max(
        n for n in range(2, 200) if n == 2 or sum(min(n, available[s]) for s in speakers) <= budget
    )

    total = sum(min(each, available[speaker]) for speaker in speakers)
    counts, offsets = (
        np.empty((total, size), np.float32) for size in (len(ubm.means), ubm.means.size)
    )
    start = 0
    for speaker in speakers:
        speech = np.concatenate([features[u] for u in spoken[speaker] if int(frames[u])])
        pieces = Frames.of(speech, *align(ubm, speech, top)).cut(length, each)
        rows = slice(start, start := start + len(pieces.bounds))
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
