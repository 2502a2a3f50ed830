#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 1: LibriSpeech, with whichever subsets are on disk.

Every chapter of 60 s or more, of a target reader who has several, enrolls a model on its first two
minutes. It is tried on all same-gender utterances outside that chapter.
"""

from argparse import Namespace

from dfasv.commands import Parser, run
from dfasv.errors import Problems
from dfasv.formats.corpora import librispeech
from dfasv.formats.datadir import Corpus
from dfasv.pipeline.importing import corpus_parser
from dfasv.pipeline.output import Output
from dfasv.pipeline.preparing import prepare


def read(given: Namespace, _output: Output, problems: Problems) -> Corpus:
    return librispeech.read(given.corpus_dir, given.targets.split(","), problems)


def options() -> Parser:
    parser = corpus_parser(__doc__)
    parser.add_argument("--targets", default="dev-clean", help="subsets (default: dev-clean)")
    return parser


def main() -> None:
    prepare(options(), read)


if __name__ == "__main__":
    run(main)
