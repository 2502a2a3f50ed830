#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Is this the speaker? All the files together are one attempt.

The exit status is 0 to accept, 1 to reject, and 2 for an error, such as too little speech.
There is no defence against replayed or synthesized speech.
"""

import json

from dfasv.api import Verifier
from dfasv.running.commands import run
from dfasv.running.score_tools import speaker_parser


def main() -> int:
    parser = speaker_parser(__doc__)
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")
    given = parser.parse()
    verdict = Verifier(given.exp, given.system).verify(given.speaker, given.audio)
    decision = "accept" if verdict.accepted else "reject"
    if given.json:
        print(json.dumps({"decision": decision, **verdict._asdict()}))
    else:
        print(
            f"{decision} {verdict.speaker}: log-likelihood ratio {verdict.llr:.2f}, threshold "
            f"{verdict.threshold:.2f} ({verdict.system}, {verdict.speech_seconds:.1f} s of speech)"
        )
    return 0 if verdict.accepted else 1


if __name__ == "__main__":
    run(main)
