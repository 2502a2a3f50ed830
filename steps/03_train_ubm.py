#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 3: a universal background model for each gender, or a pooled one, as a Kaldi DiagGmm.
"""

from collections import defaultdict

from dfasv.commands import Parser, run, say
from dfasv.errors import UserError
from dfasv.formats.archives import write_gmm
from dfasv.formats.datadir import POOLED
from dfasv.maths.em import UbmOptions
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.ubm_training import train

AMPLE_FRAMES = 100  # for each Gaussian; with fewer, a smaller UBM usually does better


def remark_on_size(lengths: dict[str, dict[str, int]], gaussians: int) -> str | None:
    suited = min(sum(own.values()) for own in lengths.values()) // AMPLE_FRAMES
    if suited >= gaussians:
        return None
    return (
        f"The background has little speech for {gaussians} Gaussians. A --num-gauss of {suited} or "
        "less in conf/ubm.conf may do better."
    )


def main() -> None:
    stage = Stage(3, Parser(__doc__), UbmOptions, algorithms=["pipeline/ubm_training"])
    background = stage.experiment.background
    for design, condition in stage.gmm_tasks():
        layout, options = stage.layout(design), stage.settings(UbmOptions, design)
        dimensions = {
            each.kind: stage.inspector.require(layout.features(each)).notes["dimension"]
            for each in (background, condition.enroll, condition.test)
        }
        if len(set(dimensions.values())) > 1:
            raise UserError(
                f"the sets' features differ in dimension ({dimensions}); make them alike"
            )

        inputs = [background.data, layout.features(background)]
        if output := stage.begin(layout.ubm, inputs, [options]):
            stored = stage.features(design, background)
            frames = stored.frame_counts()
            genders = stored.data.table("spk2gender")
            lengths: dict[str, dict[str, int]] = defaultdict(dict)
            for speaker, utterances in stored.utterances.items():
                group = POOLED if options.pooled else genders.get(speaker, POOLED)
                lengths[group] |= {utterance: frames[utterance] for utterance in utterances}
            ubms = train(output, stored.features, lengths, dimensions["background"], options)
            for group, ubm in ubms.items():
                write_gmm(output.file(f"{group}/final.dubm"), ubm)
            if remark := remark_on_size(lengths, options.num_gauss):
                output.notes["remarks"] = [remark]
                say(f"  {remark}")
            output.finish()


if __name__ == "__main__":
    run(main)
