#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 1: a NIST evaluation, from a conf file that names its lists and audio folders.

See docs/corpora.md. This has not been run on the licensed corpora.
"""

from argparse import Namespace

from dfasv.commands import Parser, run
from dfasv.errors import Problems
from dfasv.formats.corpora import nist
from dfasv.formats.datadir import Corpus
from dfasv.pipeline.importing import corpus_parser, existing
from dfasv.pipeline.output import Output
from dfasv.pipeline.preparing import prepare


def read(given: Namespace, _output: Output, problems: Problems) -> Corpus:
    return nist.read(given.lists or given.corpus_dir / "nist.conf", problems)


def options() -> Parser:
    parser = corpus_parser(__doc__)
    parser.add_argument("--lists", type=existing, help="(default: nist.conf in the corpus)")
    return parser


def main() -> None:
    prepare(options(), read)


if __name__ == "__main__":
    run(main)
