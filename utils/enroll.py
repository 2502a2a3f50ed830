#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Add a speaker to a finished experiment, from audio files. It is `dfasv enroll`.

The experiment keeps a copy of the audio in speakers/, so the speaker outlives any rerun.
"""

from dfasv.cli.speakers import enroll
from dfasv.commands import Parser, run


def main() -> None:
    enroll(Parser(__doc__))


if __name__ == "__main__":
    run(main)
