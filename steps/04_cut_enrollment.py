#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 4, with --enroll-seconds: each model's first seconds of speech, as a set of their own.

The cut comes before normalization and compensation, so no later audio leaks in.
"""

from collections import defaultdict

import numpy as np

from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.features import first_speech
from dfasv.maths.scoring import SelectOptions
from dfasv.running import store
from dfasv.running.aligning import Aligner
from dfasv.running.commands import Parser, run
from dfasv.running.jobs import batches
from dfasv.running.layout import Experiment
from dfasv.running.output import Result
from dfasv.running.stage import Stage


def cut(
    experiment: Experiment, models: store.Speakers, frames: int, mfcc: MfccOptions, top: int
) -> Result:
    folder, spoken = experiment.features("enroll"), store.data_dir(experiment, "enroll").utterances
    cepstra = store.archive(folder / "cepstra.scp")
    vad = store.archive(folder / "vad.scp")
    arrays: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    short = 0
    for model, name in models:
        keys = [key for key in spoken[model] if key in cepstra and len(cepstra[key])]
        recordings = ((cepstra[key], vad[key] > 0 if key in vad else None) for key in keys)
        start = first_speech(recordings, frames, mfcc)
        [features], [selection] = Aligner(experiment, name, top)([start])
        arrays[f"feats_{name}"][model], arrays[f"gselect_{name}"][model] = features, selection
        short += len(features) < frames
    return Result(arrays, short)


def main() -> None:
    stage = Stage(4, Parser(__doc__))
    experiment, front_end = stage.experiment, stage.front_end()
    top = stage.inspector.require(experiment.frames("enroll")).settings(SelectOptions).top
    for system in (system for system in stage.systems if system.seconds):
        inputs = [*experiment.speech("enroll"), experiment.channel]
        if output := stage.begin(experiment.frames(system.enrollment_set), inputs):
            models = list(store.ubm_of(experiment, "enroll").items())
            frames = front_end.frames(system.seconds)
            jobs = [(experiment, batch, frames, front_end, top) for batch in batches(models, 10)]
            short = output.run(cut, jobs, store.kinds(experiment, "feats", "gselect"))
            output.notes["short"] = sum(short)
            output.finish()


if __name__ == "__main__":
    run(main)
