#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 1: your own recordings, as SPEAKER/FILE or SPEAKER/SESSION/FILE.

A third of the speakers become targets and the rest the background. Trials cross recording
sessions where there are any. A small corpus gets a small UBM and cohort.
"""

from argparse import Namespace

from dfasv.errors import Problems
from dfasv.formats.corpora import folders
from dfasv.formats.datadir import Corpus
from dfasv.formats.sources import CHANNELS
from dfasv.running.commands import run
from dfasv.running.output import Output
from dfasv.running.preparing import corpus_parser, existing, prepare


def read(given: Namespace, _output: Output, problems: Problems) -> Corpus:
    lent = bool(given.background)
    channel = CHANNELS.get(given.channel)
    return folders.read(given.corpus_dir, given.genders, given.seed, lent, problems, channel)


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument(
        "--genders", type=existing, help="speaker and gender (default: genders.csv)"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the split (default: 0)")
    meaning = "the speaker's side, in every recording that has two (default: their mix)"
    parser.add_argument("--channel", type=str.lower, choices=CHANNELS, help=meaning)
    prepare(parser, read)


if __name__ == "__main__":
    run(main)
