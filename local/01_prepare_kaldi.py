#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 1: a folder of Kaldi data directories: background/, enroll/, test/, and trials.

Each directory has utt2spk, and wav.scp (with segments, if need be) or feats.scp. spk2gender is
optional. Another tool's vectors may lie beside these, or in their place, as xvector.scp.
Commands in wav.scp are run.
"""

from argparse import Namespace

from dfasv.commands import Parser, run
from dfasv.errors import Problems
from dfasv.formats.corpora import kaldi
from dfasv.formats.datadir import SETS, Corpus
from dfasv.pipeline.importing import corpus_parser
from dfasv.pipeline.output import Output
from dfasv.pipeline.preparing import prepare


def read(given: Namespace, _output: Output, problems: Problems) -> Corpus:
    places = kaldi.Places(given.background_dir, given.enroll_dir, given.test_dir, given.trial_list)
    return kaldi.read(given.corpus_dir, given.use == "feats", problems, places)


def options() -> Parser:
    parser = corpus_parser(__doc__)
    parser.add_argument(
        "--use", choices=("audio", "feats"), help="where there are both (default: audio)"
    )
    for name in SETS:
        meaning = f"the {name} set's folder, from the corpus folder (default: {name})"
        parser.add_argument(f"--{name}-dir", metavar="DIR", help=meaning)
    parser.add_argument(
        "--trial-list", metavar="FILE", help="(default: trials, in the corpus or in the test set)"
    )
    return parser


def main() -> None:
    prepare(options(), read)


if __name__ == "__main__":
    run(main)
