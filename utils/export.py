#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Write a finished system, with its calibration, as one file that needs no experiment.

Use it as `dfasv verify --model FILE`, or as `./run.sh --model FILE`. It holds no enrolled speaker.
"""

from dfasv.cli.score_tools import new_file
from dfasv.commands import Parser, run
from dfasv.pipeline.built import choose_system, last_good, read_calibration
from dfasv.pipeline.experiment import Experiment, corpus_band
from dfasv.pipeline.history import History
from dfasv.systems.bundle import Bundle, write_bundle
from dfasv.systems.calibration import FEWEST_SPEAKERS
from dfasv.systems.ready_made import copy_model

HOLDS_SPEECH = (
    "It holds the features of background speakers' speech, which {} needs. Those are voiceprints, "
    "so share the file only where you may share their recordings."
)
NO_DECISIONS = "It has no calibration on enough speakers, so it gives scores and no decisions."


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("exp", help="exp/NAME")
    parser.add_argument("output", type=new_file, help="a new file, such as office.dfasv")
    parser.add_argument("--system", help="(default: best, else map+lr-mvse, else map)")
    parser.add_argument("--credit", default="", metavar="TEXT", help="for the training data")
    given = parser.parse()
    experiment = Experiment.at(given.exp)
    name = choose_system(experiment, given.system)
    built, fitted = last_good(History(experiment), name)
    calibration, holds_speech = read_calibration(built, fitted), False
    if built.design.bundle:
        copy_model(str(built.bundle_file), given.output)
    else:
        bundle = Bundle(built.system, calibration, given.credit, corpus_band(experiment.data))
        holds_speech = write_bundle(given.output, bundle)
    print(f"wrote {name} to {given.output}, {given.output.stat().st_size / 1e6:.1f} MB")
    if holds_speech:
        print(HOLDS_SPEECH.format(name))
    if not calibration or calibration.speakers < FEWEST_SPEAKERS:
        print(NO_DECISIONS)


if __name__ == "__main__":
    run(main)
