#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 1: a NIST evaluation, from a conf file that names its lists and audio folders.

See docs/corpora.md. This has not been run on the licensed corpora.
"""

from argparse import Namespace

from dfasv.errors import Problems
from dfasv.formats.corpora import nist
from dfasv.formats.datadir import Corpus
from dfasv.running.commands import run
from dfasv.running.output import Output
from dfasv.running.preparing import corpus_parser, existing, prepare


def read(given: Namespace, _output: Output, problems: Problems) -> Corpus:
    return nist.read(given.lists or given.corpus_dir / "nist.conf", problems)


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("--lists", type=existing, help="(default: nist.conf in the corpus)")
    prepare(parser, read)


if __name__ == "__main__":
    run(main)
