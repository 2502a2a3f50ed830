#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 3: store each frame's C best Gaussians and their posteriors, for all later stages (Eq. 6).

With channel compensation on, the compensated features are stored beside them.
"""

from collections import defaultdict

from dfasv.formats.datadir import POOLED, SETS
from dfasv.maths.scoring import SelectOptions
from dfasv.running import store
from dfasv.running.aligning import Aligner
from dfasv.running.commands import Parser, run
from dfasv.running.jobs import by_weight
from dfasv.running.layout import Experiment
from dfasv.running.output import Result
from dfasv.running.stage import Stage

JOB_FRAMES = 50_000


def select(experiment: Experiment, part: str, name: str, utterances: list[str], top: int) -> Result:
    stored = store.archive(experiment.features(part) / "feats.scp")
    align = Aligner(experiment, name, top)
    features, selections = align([stored[utterance] for utterance in utterances])
    arrays = {f"gselect_{name}": dict(zip(utterances, selections, strict=True))}
    if align.channel:
        arrays[f"feats_{name}"] = dict(zip(utterances, features, strict=True))
    return Result(arrays)


def utterances_by_ubm(experiment: Experiment, part: str) -> dict[str, list[str]]:
    """A test is aligned to the UBM of every model that it is tried against."""
    data, grouped = store.data_dir(experiment, part), defaultdict(list)
    if part == "test":
        pooled = POOLED in store.ubm_names(experiment)
        for utterance, genders in data.table("utt2genders").items():
            for name in [POOLED] if pooled else genders.split():
                grouped[name].append(utterance)
    else:
        for speaker, name in store.ubm_of(experiment, part).items():
            grouped[name] += data.utterances[speaker]
    return grouped


def main() -> None:
    stage = Stage(3, Parser(__doc__), SelectOptions)
    experiment, options = stage.experiment, stage.settings(SelectOptions)
    for part in SETS:
        data, features = experiment.data / part, experiment.features(part)
        inputs = [data, features, experiment.ubm, experiment.channel]
        if output := stage.begin(experiment.frames(part), inputs, [options]):
            frames = store.frame_counts(experiment, part)
            jobs = [
                (experiment, part, name, batch, options.top)
                for name, utterances in utterances_by_ubm(experiment, part).items()
                for batch in by_weight({u: frames[u] for u in utterances if frames[u]}, JOB_FRAMES)
            ]
            output.run(select, jobs, store.kinds(experiment, "gselect", "feats"))
            output.finish()


if __name__ == "__main__":
    run(main)
