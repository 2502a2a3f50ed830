#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Check a Kaldi corpus (background/, enroll/, test/, trials) as stage 1 would, writing nothing.
"""

from dfasv.commands import Parser, run
from dfasv.errors import Problems, UserError
from dfasv.formats.corpora import kaldi
from dfasv.formats.datadir import SETS
from dfasv.formats.validation import validate
from dfasv.pipeline.importing import existing


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("corpus", type=existing)
    for name in SETS:
        parser.add_argument(f"--{name}-dir", metavar="DIR", help=f"(default: {name})")
    parser.add_argument("--trial-list", metavar="FILE", help="(default: trials)")
    given = parser.parse()
    if (given.corpus / "utt2spk").exists() and not given.test_dir:
        raise UserError(
            f"{given.corpus} is one data directory; give the folder above it, and name its sets "
            "with --background-dir, --enroll-dir and --test-dir"
        )
    places = kaldi.Places(given.background_dir, given.enroll_dir, given.test_dir, given.trial_list)
    problems = Problems()
    validate(kaldi.read(given.corpus, False, problems, places), problems)
    problems.raise_any()
    print("The tables are valid. Stage 2 checks the audio.")


if __name__ == "__main__":
    run(main)
