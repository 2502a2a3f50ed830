#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Check a Kaldi corpus (background/, enroll/, test/, trials) as stage 1 would, writing nothing."""

from dfasv.errors import Problems
from dfasv.formats.corpora import kaldi
from dfasv.formats.validation import validate
from dfasv.running.commands import Parser, run
from dfasv.running.preparing import existing


def main() -> None:
    parser, problems = Parser(__doc__), Problems()
    parser.add_argument("corpus", type=existing)
    validate(kaldi.read(parser.parse().corpus, False, problems), problems)
    problems.raise_any()
    print("The tables are valid. Stage 2 checks the audio.")


if __name__ == "__main__":
    run(main)
