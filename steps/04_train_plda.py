#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 4, with --backend plda: how vectors vary between background speakers, and within one."""

from dfasv.commands import Parser, run
from dfasv.maths.backends import PldaOptions, train_plda
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import pack
from dfasv.pipeline.vector_store import StoredVectors


def main() -> None:
    stage = Stage(4, Parser(__doc__), PldaOptions)
    for design, _ in stage.vector_tasks():
        if design.backend != "plda":
            continue
        layout, options = stage.vector_layout(design), stage.settings(PldaOptions, design)
        inputs = [stage.experiment.background.data, layout.background]
        if output := stage.begin(layout.backend, inputs, [options]):
            speakers = StoredVectors.from_links([stage.link(path) for path in inputs]).by_speaker()
            plda = train_plda(list(speakers.values()), options)
            output.save({"plda": pack(vars(plda))})
            output.finish()


if __name__ == "__main__":
    run(main)
