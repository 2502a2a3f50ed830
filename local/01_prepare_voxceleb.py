#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 1: VoxCeleb's folders, its metadata and one of its trial lists.

The first utterance of a trial enrolls the model. Speakers outside the list are the background.
"""

from argparse import Namespace

from dfasv.errors import Problems
from dfasv.formats.corpora import voxceleb
from dfasv.formats.datadir import Corpus
from dfasv.running.commands import run
from dfasv.running.output import Output
from dfasv.running.preparing import corpus_parser, existing, prepare


def read(given: Namespace, _output: Output, problems: Problems) -> Corpus:
    return voxceleb.read(given.corpus_dir, given.trial_list, problems)


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("--trial-list", type=existing, help="(default: veri_test2.txt or its like)")
    prepare(parser, read)


if __name__ == "__main__":
    run(main)
