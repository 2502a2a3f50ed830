#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 1: VoxCeleb's folders, its metadata and one of its trial lists.

The first utterance of a trial enrolls the model. Speakers outside the list are the background.
"""

from argparse import Namespace

from dfasv.commands import Parser, run
from dfasv.errors import Problems
from dfasv.formats.corpora import voxceleb
from dfasv.formats.datadir import Corpus
from dfasv.pipeline.importing import corpus_parser, existing
from dfasv.pipeline.output import Output
from dfasv.pipeline.preparing import prepare


def read(given: Namespace, _output: Output, problems: Problems) -> Corpus:
    return voxceleb.read(given.corpus_dir, given.trial_list, problems)


def options() -> Parser:
    parser = corpus_parser(__doc__)
    parser.add_argument("--trial-list", type=existing, help="(default: veri_test2.txt or its like)")
    return parser


def main() -> None:
    prepare(options(), read)


if __name__ == "__main__":
    run(main)
