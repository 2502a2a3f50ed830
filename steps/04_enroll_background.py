#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 4: the background speakers' statistics, from which their MAP models follow.

Cohorts, eigenspaces and score normalization all draw on these.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from dfasv.commands import Parser, run
from dfasv.maths.enrollment import MapOptions
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.jobs import speaker_batches
from dfasv.pipeline.models import size_of_means
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import StoredFrames
from dfasv.systems.background import model_speaker


def enroll(
    trained: Trained, stored: StoredFrames, options: MapOptions, speakers: Sequence[str], group: str
) -> Result:
    arrays: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for speaker in speakers:
        speech = stored.speaker(speaker, group)
        if len(speech.rows):
            model = model_speaker(speech, trained.scorer.of(group).ubm, options)
            arrays[f"stats_{group}"][speaker] = np.column_stack(model.statistics)
            arrays["fit"][speaker] = np.array([model.fit])
    return Result(arrays)


def main() -> None:
    stage = Stage(4, Parser(__doc__), MapOptions)
    background = stage.experiment.background
    for design, _ in stage.gmm_tasks():
        layout, options = stage.layout(design), stage.settings(MapOptions, design)
        if output := stage.begin(layout.background, layout.speech(background), [options]):
            trained, stored = Trained(design, output), stage.speech(design, background)
            work = speaker_batches(stored.genders(trained.groups), least=10)
            size = size_of_means(trained.scorer, stored.genders(trained.groups))
            output.run(enroll, [(trained, stored, options, *batch) for batch in work], size=size)
            output.finish()


if __name__ == "__main__":
    run(main)
