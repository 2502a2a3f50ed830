#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 3: a universal background model for each gender, or a pooled one, as a Kaldi DiagGmm."""

from collections import defaultdict

from dfasv.errors import UserError
from dfasv.formats.archives import write_gmm
from dfasv.formats.datadir import POOLED, SETS, DataDir
from dfasv.maths.em import UbmOptions
from dfasv.running import store
from dfasv.running.commands import Parser, run
from dfasv.running.stage import Stage
from dfasv.running.ubm_training import train


def main() -> None:
    stage = Stage(3, Parser(__doc__), UbmOptions)
    experiment, options = stage.experiment, stage.settings(UbmOptions)
    data, features = DataDir(experiment.data / "background"), experiment.features("background")
    stamps = {part: stage.inspector.require(experiment.features(part)) for part in SETS}
    dimensions = {part: stamp.notes["dimension"] for part, stamp in stamps.items()}
    if len(set(dimensions.values())) > 1:
        raise UserError(f"the sets' features differ in dimension ({dimensions}); make them alike")

    if output := stage.begin(experiment.ubm, [data.folder, features], [options]):
        frames = store.frame_counts(experiment, "background")
        lengths: dict[str, dict[str, int]] = defaultdict(dict)
        for speaker, utterances in data.utterances.items():
            name = POOLED if options.pooled else data.genders.get(speaker, POOLED)
            lengths[name] |= {utterance: frames[utterance] for utterance in utterances}
        ubms = train(output, features / "feats.scp", lengths, dimensions["background"], options)
        for name, ubm in ubms.items():
            write_gmm(output.file(f"{name}/final.dubm"), ubm)
        output.finish()


if __name__ == "__main__":
    run(main)
