#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 8: calibrate the verifier's systems on speech of every length, in every band.

Some of the corpus's enrollments and tests are cut and filtered, and pass through the methods that
the verifier calls. With --calibrate-on, the other experiment's calibration is taken instead.
"""

from collections.abc import Iterator
from functools import partial
from itertools import zip_longest

from dfasv.commands import Parser, run
from dfasv.evaluation.borrowing import borrowed_calibration
from dfasv.evaluation.varied_trials import calibrations
from dfasv.formats.files import write_json
from dfasv.maths.calibration import CalibrationOptions
from dfasv.maths.decisions import DecisionsOptions
from dfasv.pipeline.built import CALIBRATION, Built, choose_system
from dfasv.pipeline.history import History
from dfasv.pipeline.inspector import sources_are_gone
from dfasv.pipeline.stage import Stage
from dfasv.systems.design import Design
from dfasv.systems.system import System


def systems_for_verifying(stage: Stage) -> list[str]:
    """The systems that get this calibration.

    The points of a study and the members of a fusion do not: they keep that of their own trials.
    """
    designs = stage.finished_designs
    fused = {member for design in designs for member in design.members}
    fused_variants = {design.variant for design in designs if design.name in fused} - {""}
    default = choose_system(stage.experiment, None)

    def is_for_study(design: Design) -> bool:
        is_point = design.swept or design.negatives or design.seconds
        return bool(is_point) or design.variant in fused_variants

    ours = (design for design in designs if not (design.outside or design.bundle))
    return [design.name for design in ours if design.name == default or not is_for_study(design)]


def load_systems(finished: list[Built]) -> Iterator[System | None]:
    """One at a time, so that a job holds only one."""
    for built in finished:
        yield built.load() if built.takes_audio else None


def main() -> None:
    kinds = DecisionsOptions, CalibrationOptions
    stage = Stage(8, Parser(__doc__), *kinds, algorithms=["evaluation/varied_trials"])
    experiment = stage.experiment
    choice = stage.settings(DecisionsOptions)
    fitting = stage.settings(CalibrationOptions)
    other = experiment.recall().get("calibrate_on", "none")
    outputs = {}
    if other == "none" and sources_are_gone(stage.inspector.require(experiment.data)):
        return
    for name in systems_for_verifying(stage):
        borrowed = None
        if other != "none":
            borrowed = borrowed_calibration(experiment, other, name, for_verifier=True)
        inputs = [experiment.data, experiment.scores(name)]
        record = borrowed.record() if borrowed else None
        folder = experiment.calibration(name)
        if output := stage.begin(folder, inputs, [choice, fitting], arguments={"borrowed": record}):
            if record:
                write_json(output.file(CALIBRATION), record)
                output.finish()
            else:
                outputs[name] = output
    if not outputs:
        return

    stage.runner.uses_kernels = True
    history = History(experiment)
    finished = [Built(history, next(history.versions(experiment.scores(name)))) for name in outputs]
    systems = partial(load_systems, finished)
    fitted = calibrations(systems, experiment.main, stage.runner, choice, fitting)
    # Without labels `fitted` is empty, and every output is finished without a calibration.
    for output, calibration in zip_longest(outputs.values(), fitted):
        if calibration:
            write_json(output.file(CALIBRATION), calibration.record())
        output.finish()


if __name__ == "__main__":
    run(main)
