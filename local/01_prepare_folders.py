#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 1: your own recordings, as SPEAKER/FILE or SPEAKER/SESSION/FILE.

A third of the speakers become targets and the rest the background. Trials cross recording
sessions where there are any. A small corpus gets a small UBM and cohort, and one of under twelve
speakers a ready-made model.
"""

from argparse import Namespace

from dfasv.commands import Parser, run
from dfasv.errors import Problems
from dfasv.formats.corpora import folders
from dfasv.formats.corpora.common import audio_files
from dfasv.formats.datadir import Corpus
from dfasv.formats.sources import CHANNELS
from dfasv.pipeline.importing import corpus_parser, existing
from dfasv.pipeline.output import Output
from dfasv.pipeline.preparing import prepare
from dfasv.systems.ready_made import GMM

FEWEST_TO_TRAIN_ON = 12  # speakers
TOO_SMALL = (
    "{} speakers are too few to train on, so all are targets of the ready-made model {}. "
    "--model none trains on them even so."
)


def read(given: Namespace, output: Output, problems: Problems) -> Corpus:
    folder, channel = given.corpus_dir, CHANNELS.get(given.channel)
    people = len({path.relative_to(folder).parts[0] for path in audio_files(folder, Problems())})
    has_trained = (given.exp / "ubm").exists()
    may_choose_model = not (given.background or given.model or has_trained)
    is_too_small = people < FEWEST_TO_TRAIN_ON and may_choose_model
    lent = is_too_small or bool(given.background) or given.model not in (None, "none")
    corpus = folders.read(folder, given.genders, given.seed, lent, problems, channel)
    if is_too_small:
        output.notes["model"] = GMM
        corpus.notes.append(TOO_SMALL.format(people, GMM))
    return corpus


def options() -> Parser:
    parser = corpus_parser(__doc__)
    parser.add_argument(
        "--genders", type=existing, help="speaker and gender (default: genders.csv)"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the split (default: 0)")
    meaning = "the speaker's side, in every recording that has two (default: their mix)"
    parser.add_argument("--channel", type=str.lower, choices=CHANNELS, help=meaning)
    return parser


def main() -> None:
    prepare(options(), read)


if __name__ == "__main__":
    run(main)
