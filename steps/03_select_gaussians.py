#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 3: store each frame's C best Gaussians, for all later stages (Eq. 6), as gmm-gselect does.

With channel compensation on, each recording's channel factors are stored beside them.
"""

from dfasv.commands import Parser, run
from dfasv.formats.records import INTEGER
from dfasv.maths.scoring import SelectOptions
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.jobs import by_weight
from dfasv.pipeline.output import Result
from dfasv.pipeline.sharing import enrolled_twins, share
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import Folder, findings_as_archives
from dfasv.systems.alignment import search

JOB_FRAMES = 50_000


def select(trained: Trained, features: Folder, keys: list[str], group: str, top: int) -> Result:
    learned = trained.scorer.of(group)
    stored = features.archive("feats")
    findings = search(learned.ubm, learned.channel, top, [stored[key] for key in keys])
    return Result(findings_as_archives(findings, keys, group))


def main() -> None:
    stage = Stage(3, Parser(__doc__), SelectOptions)
    for design, condition, each in stage.sets():
        layout, options = stage.layout(design), stage.settings(SelectOptions, design)
        inputs = [each.data, layout.features(each), layout.ubm, layout.channel]
        if output := stage.begin(layout.frames(each), inputs, [options]):
            trained, stored = Trained(design, output), stage.features(design, each)
            frames = stored.frame_counts()
            twins = enrolled_twins(each, condition)
            donor = layout.frames(condition.enroll)
            jobs = []
            total = 0
            for group, keys in stored.needed(trained.groups).items():
                wanted = {key: twins[key] for key in keys if key in twins}
                shared: set[str] = set()
                for kind in ("gselect", "chosen", "factors"):
                    shared.update(share(output, donor, f"{kind}_{group}", wanted))
                left = {key: frames[key] for key in keys if frames[key] and key not in shared}
                total += sum(left.values())
                for batch in by_weight(left, JOB_FRAMES):
                    jobs.append((trained, stored.features, batch, group, options.top))
            output.run(select, jobs, size=total * (options.top + 1) * INTEGER.itemsize)
            output.finish()


if __name__ == "__main__":
    run(main)
