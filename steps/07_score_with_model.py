#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 7, with --model: score every trial with a system that was trained elsewhere.
"""

from collections import defaultdict

import numpy as np

from dfasv.commands import Parser, run
from dfasv.errors import Problems
from dfasv.formats.containers import BadAudio
from dfasv.formats.trials import read_trials
from dfasv.maths.cepstra import MfccOptions
from dfasv.pipeline import shards
from dfasv.pipeline.built import BUNDLE
from dfasv.pipeline.options import add_skip_bad_audio
from dfasv.pipeline.output import Result
from dfasv.pipeline.scorefiles import save_scores
from dfasv.pipeline.shards import Shard, Treatment
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import Folder
from dfasv.systems.bundle import open_bundle
from dfasv.systems.front_end import speech_seconds


def score(
    bundle: Folder, models: Folder, tests: Shard, treatment: Treatment, tried: dict[str, list[str]]
) -> Result:
    """`models` holds the enrolled speakers, and `tried` lists each test's models."""
    system = open_bundle(bundle.path / BUNDLE).system
    genders = models.table("spk2gender")
    scores, shapes, bad = {}, {}, {}
    for key, audio in treatment.apply(tests):
        if isinstance(audio, BadAudio):
            bad[key] = shards.explained(audio)
        elif seconds := speech_seconds([audio]):
            shapes[key] = MfccOptions().frames(seconds), 0  # No features are kept, so no dimension.
            scores[key] = np.empty(len(tried[key]))
            for gender in {genders[name] for name in tried[key]}:
                places = [n for n, name in enumerate(tried[key]) if genders[name] == gender]
                claimed = [models.model(tried[key][n]) for n in places]
                speech = system.represent([audio], gender)
                scores[key][places] = system.score(claimed, speech, gender)[:, 0]
    return Result({"tests": scores}, {"shapes": shapes, "bad": bad}, complete=not bad)


def main() -> None:
    parser = Parser(__doc__)
    add_skip_bad_audio(parser)
    stage = Stage(7, parser)
    for design, condition in stage.all_tasks():
        if not design.bundle:
            continue
        layout = stage.layout(design)
        treatment, audio, _ = stage.treatment(design, condition.test)
        made_from = [layout.bundle, layout.models(condition.enroll)]
        if output := stage.begin_scores(design, condition, [condition.trials, *audio, *made_from]):
            trials = read_trials(condition.trials)
            rows = defaultdict(list)
            for row, test in enumerate(trials.test):
                rows[trials.tests[test]].append(row)
            work = [
                [(key, item) for key, item in shard if key in rows]
                for shard in shards.shards(condition.test.data)
            ]
            folders = [stage.folder(path) for path in made_from]
            jobs = []
            for shard in work:
                tried = {t: [trials.models[m] for m in trials.model[rows[t]]] for t, _ in shard}
                jobs.append((*folders, shard, treatment, tried))
            notes = output.run(score, jobs)
            skip = stage.arguments.skip_bad_audio
            faults = shards.check_utterances(output, work, notes, "test", skip)
            Problems(faults).raise_any(shards.BAD_AUDIO_CURE)
            scores = np.full(len(trials), np.nan)
            for test, values in output.take("tests").items():
                scores[rows[test]] = values
            save_scores(output, trials, scores)
            output.finish()


if __name__ == "__main__":
    run(main)
