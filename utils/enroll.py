#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Add a speaker to a finished experiment, from audio files. Nothing is retrained.

The experiment keeps a copy of the audio in speakers/, so the speaker outlives any rerun.
"""

from dfasv.api import Verifier
from dfasv.running.commands import run
from dfasv.running.score_tools import speaker_parser


def main() -> None:
    parser = speaker_parser(__doc__)
    parser.add_argument("--gender", help="f or m (default: the UBM that finds the audio likelier)")
    parser.add_argument("--replace", action="store_true", help="if the speaker is enrolled already")
    given = parser.parse()
    verifier = Verifier(given.exp, given.system)
    ubm = verifier.enroll(given.speaker, given.audio, given.gender, given.replace)
    print(f"enrolled {given.speaker} in {verifier.system}, with the UBM '{ubm}'")


if __name__ == "__main__":
    run(main)
