#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 3: store each frame's C best Gaussians and their posteriors, for all later stages (Eq. 6).

With channel compensation on, the compensated features are stored beside them.
"""

from dfasv.commands import Parser, run
from dfasv.maths.scoring import SelectOptions
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.jobs import by_weight
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import Folder, frames_as_archives

JOB_FRAMES = 50_000


def select(trained: Trained, features: Folder, utterances: list[str], group: str) -> Result:
    system, stored = trained.scorer, features.archive("feats")
    aligned = system.align([stored[utterance] for utterance in utterances], group)
    arrays = frames_as_archives(dict(zip(utterances, aligned, strict=True)), group, system.dim)
    if not system.of(group).channel:
        del arrays[f"feats_{group}"]
    return Result(arrays)


def main() -> None:
    stage = Stage(3, Parser(__doc__), SelectOptions, algorithms=["systems/alignment"])
    for design, each in stage.sets():
        layout, options = stage.layout(design), stage.settings(SelectOptions, design)
        inputs = [each.data, layout.features(each), layout.ubm, layout.channel]
        if output := stage.begin(layout.frames(each), inputs, [options]):
            trained, stored = Trained(design, output), stage.features(design, each)
            frames = stored.frame_counts()
            jobs = [
                (trained, stored.features, batch, group)
                for group, utterances in stored.needed(trained.groups).items()
                for batch in by_weight({u: frames[u] for u in utterances if frames[u]}, JOB_FRAMES)
            ]
            output.run(select, jobs)
            output.finish()


if __name__ == "__main__":
    run(main)
