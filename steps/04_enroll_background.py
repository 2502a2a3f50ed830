#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 4: the background speakers' statistics and MAP models.

Cohorts, eigenspaces and score normalization all draw on these.
"""

from collections import defaultdict

import numpy as np

from dfasv.maths.enrollment import MapOptions, map_means
from dfasv.maths.scoring import linear_form, score, statistics
from dfasv.running import store
from dfasv.running.commands import Parser, run
from dfasv.running.jobs import batches
from dfasv.running.layout import Experiment
from dfasv.running.output import Result
from dfasv.running.stage import Stage


def enroll(experiment: Experiment, speakers: store.Speakers, options: MapOptions) -> Result:
    arrays: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for speaker, name in speakers:
        ubm = store.ubm(experiment, name)
        speech = store.speech(experiment, "background", name, speaker)
        if len(speech.rows):
            seen = statistics(speech, ubm)
            means = map_means(seen, ubm.means, options.relevance)
            arrays[f"stats_{name}"][speaker] = np.column_stack(seen)
            arrays[f"means_{name}"][speaker] = means
            arrays["fit"][speaker] = score(speech, linear_form(ubm, means))  # L_j(U_j) of Eq. 30
    return Result(arrays)


def main() -> None:
    stage = Stage(4, Parser(__doc__), MapOptions)
    experiment, options = stage.experiment, stage.settings(MapOptions)
    if output := stage.begin(experiment.background, experiment.speech("background"), [options]):
        speakers = list(store.ubm_of(experiment, "background").items())
        jobs = [(experiment, batch, options) for batch in batches(speakers, 10)]
        output.run(enroll, jobs, ["fit", *store.kinds(experiment, "stats", "means")])
        output.finish()


if __name__ == "__main__":
    run(main)
