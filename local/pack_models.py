#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

The last step of local/make_models.sh: calibrate the two ready-made models, and write them.
"""

from functools import partial
from pathlib import Path

from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.evaluation.varied_trials import calibrations
from dfasv.formats.files import write_json
from dfasv.maths.calibration import CalibrationOptions
from dfasv.maths.decisions import DecisionsOptions
from dfasv.pipeline import conf
from dfasv.pipeline.built import last_good
from dfasv.pipeline.experiment import Experiment
from dfasv.pipeline.history import History
from dfasv.pipeline.jobs import Runner
from dfasv.systems import ready_made
from dfasv.systems.bundle import Bundle, open_bundle, write_bundle
from dfasv.systems.by_band import ByBand
from dfasv.systems.design import Design
from dfasv.systems.hub import read_network
from dfasv.systems.network import Network, NetworkOptions
from dfasv.systems.system import System

CREDIT = "Learned from LibriSpeech (Panayotov, Chen, Povey and Khudanpur, 2015; CC BY 4.0)."
MEMBERS = ("wide-gmm+map", "narrow-gmm+map")


def both_systems(gmm: Path, network: bytes, settings: dict) -> list[System]:
    return [open_bundle(gmm).system, ready_made.network_system(network, "campplus", settings)]


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("exp", help="exp/ready-made")
    parser.add_argument("network", help="CAM++, as a file or as hf:OWNER/REPOSITORY/FILE")
    parser.add_argument("folder", type=Path)
    given = parser.parse()
    experiment, network = Experiment.at(given.exp), read_network(given.network)
    network_options = conf.resolve(NetworkOptions, experiment, {})
    choice = conf.resolve(DecisionsOptions, experiment, {})
    fitting = conf.resolve(CalibrationOptions, experiment, {})
    # With every setting spelled out, another file of this network needs no metadata.
    settings = {"network": vars(Network(network, given.network, network_options).options)}
    settings["augment"] = {}

    # The GMMs are calibrated as the package will hold them, rounded.
    finished = [last_good(History(experiment), name) for name in MEMBERS]
    members = [built.system for built, _ in finished]
    gmms = ByBand(Design(title=ready_made.GMM, members=MEMBERS, by_band=True), members)
    uncalibrated = experiment.root / "uncalibrated.dfasv"
    write_bundle(uncalibrated, Bundle(gmms, None, CREDIT), coarse=True)
    systems = partial(both_systems, uncalibrated, network, settings)
    runner = Runner(None, None, uses_kernels=True)
    fitted = calibrations(systems, experiment.main, runner, choice, fitting)
    if not (fitted and fitted[0] and fitted[1]):
        raise UserError(f"{experiment.data} has too few trials to calibrate on; add readers")

    path = given.folder / ready_made.GMM_FILE.name
    write_bundle(path, Bundle(gmms, fitted[0], CREDIT), coarse=True)
    probe = ready_made.probe(ready_made.network_system(network, "campplus", settings))
    learned = {"credit": CREDIT, "settings": settings, "probe": probe.tolist()}
    write_json(
        given.folder / ready_made.CAMPPLUS_FILE.name, learned | {"calibration": fitted[1].record()}
    )
    print(f"wrote both models to {given.folder}")


if __name__ == "__main__":
    run(main)
