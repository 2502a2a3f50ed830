#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 1: LibriSpeech, with whichever subsets are on disk.

Every chapter of 60 s or more, of a target reader who has several, enrolls a model on its first two
minutes. It is tried on all same-gender utterances outside that chapter.
"""

from argparse import Namespace

from dfasv.errors import Problems
from dfasv.formats.corpora import librispeech
from dfasv.formats.datadir import Corpus
from dfasv.running.commands import run
from dfasv.running.output import Output
from dfasv.running.preparing import corpus_parser, prepare


def read(given: Namespace, _output: Output, problems: Problems) -> Corpus:
    return librispeech.read(given.corpus_dir, given.targets.split(","), problems)


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("--targets", default="dev-clean", help="subsets (default: dev-clean)")
    prepare(parser, read)


if __name__ == "__main__":
    run(main)
