"""--calibrate-on: take a system's calibration from another experiment, which has labels."""

from dfasv.errors import UserError
from dfasv.pipeline.built import Built, last_good, read_calibration
from dfasv.pipeline.experiment import Experiment
from dfasv.pipeline.history import History
from dfasv.systems.calibration import Calibration


def borrowed_calibration(
    ours: Experiment, other: str, system: str, for_verifier: bool = False
) -> Calibration | None:
    """The calibration that a system has in the `other` experiment.

    The system must have the same settings and background there. The report takes the fit on that
    experiment's own trials, and the verifier the one that allows for length and band. A bundle and
    another tool's scores borrow nothing, and get None.
    """
    history, lender = History(ours), History(ours.sibling(other))
    built = Built(history, next(history.versions(ours.scores(system))))
    if built.design.outside or built.design.bundle:
        return None
    measured = next(lender.versions(lender.experiment.metrics(system)), None)
    calibration = theirs = None
    if measured and not measured.stamp.arguments["borrowed"]:
        theirs, fitted = last_good(lender, system)
        calibration = read_calibration(theirs, fitted if for_verifier else measured)
    if not theirs or not calibration:
        raise UserError(
            f"--calibrate-on {other}: it has no calibration of its own for {system}; run that "
            "system there on labelled trials, or give --calibrate-on none"
        )
    if built.score_scale != theirs.score_scale:
        raise UserError(
            f"--calibrate-on {other}: {system} has other settings or another background there, so "
            "its scores have another scale; make them alike, or give --calibrate-on none"
        )
    return calibration
