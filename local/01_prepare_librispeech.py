#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && exec "$python" "$0" "$@"'
"""Stage 1: LibriSpeech, with whichever subsets are on disk.

Every chapter of 60 s or more, of a target reader who has several, enrolls a model on its first two
minutes. It is tried on all same-gender utterances outside that chapter.
"""

from dfasv.formats.corpora import librispeech
from dfasv.running.commands import run
from dfasv.running.preparing import corpus_parser, prepare


def main() -> None:
    parser = corpus_parser(__doc__)
    parser.add_argument("--targets", default="dev-clean", help="subsets (default: dev-clean)")
    prepare(
        "librispeech",
        parser,
        lambda given, _, problems: librispeech.read(
            given.corpus_dir, given.targets.split(","), problems
        ),
    )


if __name__ == "__main__":
    run(main)
