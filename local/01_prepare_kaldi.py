#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 1: a folder of Kaldi data directories: background/, enroll/, test/, and trials.

Each directory has utt2spk, and wav.scp (with segments, if need be) or feats.scp. spk2gender is
optional. Commands in wav.scp are run.
"""

from argparse import Namespace

from dfasv.errors import Problems
from dfasv.formats.corpora import kaldi
from dfasv.formats.datadir import Corpus
from dfasv.running.commands import run
from dfasv.running.output import Output
from dfasv.running.preparing import corpus_parser, prepare


def read(given: Namespace, _output: Output, problems: Problems) -> Corpus:
    return kaldi.read(given.corpus_dir, given.use == "feats", problems)


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument(
        "--use", choices=("audio", "feats"), help="where there are both (default: audio)"
    )
    prepare(parser, read)


if __name__ == "__main__":
    run(main)
