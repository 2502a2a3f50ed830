"""The verifier's commands. utils/enroll.py and utils/verify.py call the same functions."""

import json
import os
import sys
import warnings
from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dfasv.commands import Parser
from dfasv.errors import UserError
from dfasv.formats.sources import CHANNELS
from dfasv.maths.kernels import warm_up

if TYPE_CHECKING:
    from dfasv.api import Verdict, Verifier

ACCEPTED, REJECTED = 0, 1
MOST_SHOWN = 5  # of the people whom `identify` ranks


def _add_place(parser: Parser) -> None:
    parser.add_argument("place", metavar="VOICES", help="a folder of voices, or exp/NAME")
    parser.add_argument("--system", help="of exp/NAME (default: best, else map+lr-mvse, else map)")


def _add_hearing(parser: Parser) -> None:
    meaning = "a bundle, a network, or gmm, which needs no download (default: CAM++)"
    parser.add_argument("--model", help=meaning)
    meaning = "the speaker's side, in a recording that has two"
    parser.add_argument("--channel", type=str.lower, choices=CHANNELS, help=meaning)


def _share(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"cannot be {text}; write a number, as in 0.01 for 1%") from None


def _add_deciding(parser: Parser) -> None:
    _add_hearing(parser)
    meaning = "the share of impostors to accept, as in 0.01 (default: what the costs imply)"
    parser.add_argument("--false-accepts", type=_share, metavar="RATE", help=meaning)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _verifier(given: Namespace) -> Verifier:
    from dfasv.api import Verifier  # so that --help needs no NumPy

    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
    chosen = {name: vars(given).get(name) for name in ("place", "system", "model", "channel")}
    return Verifier(**chosen)


def _listener(given: Namespace) -> Verifier:
    """A verifier that will hear audio. The process is ours, so numba may start the quick way."""
    warm_up()
    return _verifier(given)


def _record(verdict: Verdict) -> dict[str, Any]:
    return {"decision": "accept" if verdict.accepted else "reject", **verdict._asdict()}


def _report(verdict: Verdict, answer: str, as_json: bool) -> int:
    if as_json:
        print(json.dumps(_record(verdict)))
    else:
        print(
            f"{answer}: log-likelihood ratio {verdict.llr:.2f}, threshold {verdict.threshold:.2f} "
            f"({verdict.system}, {verdict.speech_seconds:.1f} s of speech)"
        )
    return ACCEPTED if verdict.accepted else REJECTED


def same(parser: Parser, words: list[str] | None = None) -> int:
    """Is it one person in both recordings? Exits with 0 if so, 1 if not, and 2 on an error."""
    parser.add_argument("audio", nargs=2, metavar="FILE")
    _add_deciding(parser)
    given = parser.parse(words)
    verdict = _listener(given).same(given.audio[0], given.audio[1], given.false_accepts)
    return _report(verdict, "same person" if verdict.accepted else "different people", given.json)


def enroll(parser: Parser, words: list[str] | None = None) -> None:
    """Remember a speaker's voice, from one or more recordings. Nothing is trained."""
    _add_place(parser)
    parser.add_argument("speaker")
    parser.add_argument("audio", nargs="+", metavar="FILE")
    _add_hearing(parser)
    parser.add_argument(
        "--gender", help="f or m, for a system with two UBMs (default: the likelier)"
    )
    again = parser.add_mutually_exclusive_group()
    again.add_argument("--add", action="store_true", help="add to the speaker's recordings")
    again.add_argument("--replace", action="store_true", help="start the speaker anew")
    given = parser.parse(words)
    if Path(given.speaker).suffix and os.path.isfile(given.speaker):
        raise UserError(f"{given.speaker} is a file; give the person's name before their files")
    verifier = _listener(given)
    gender = verifier.enroll(given.speaker, given.audio, given.gender, given.replace, given.add)
    ubm = f", with the UBM '{gender}'" if gender in ("f", "m") else ""
    seconds = verifier.speech_seconds(given.speaker)
    print(f"enrolled {given.speaker} in {verifier.system}, on {seconds:.1f} s of speech{ubm}")


def verify(parser: Parser, words: list[str] | None = None) -> int:
    """Is this the speaker? Exits with 0 to accept, 1 to reject, and 2 on an error."""
    _add_place(parser)
    parser.add_argument("speaker")
    parser.add_argument("audio", nargs="+", metavar="FILE", help="together, they are one attempt")
    _add_deciding(parser)
    given = parser.parse(words)
    verdict = _listener(given).verify(given.speaker, given.audio, given.false_accepts)
    return _report(verdict, f"{_record(verdict)['decision']} {verdict.speaker}", given.json)


def identify(parser: Parser, words: list[str] | None = None) -> int:
    """Who of the enrolled is this? Exits with 0 for someone, 1 for nobody, and 2 on an error."""
    _add_place(parser)
    parser.add_argument("audio", nargs="+", metavar="FILE", help="together, they are one attempt")
    _add_deciding(parser)
    given = parser.parse(words)
    verdicts = _listener(given).identify(given.audio, given.false_accepts)
    best = verdicts[0]
    if given.json:
        answer = best.speaker if best.accepted else None
        print(json.dumps({"speaker": answer, "verdicts": list(map(_record, verdicts))}))
    else:
        print(best.speaker if best.accepted else "nobody")
        for verdict in verdicts[:MOST_SHOWN]:
            ratio = f"log-likelihood ratio {verdict.llr:.2f}, threshold {verdict.threshold:.2f}"
            print(f"  {verdict.speaker}: {ratio}")
        if len(verdicts) > MOST_SHOWN:
            print(f"  and {len(verdicts) - MOST_SHOWN} more, which --json lists")
    return ACCEPTED if best.accepted else REJECTED


def list_speakers(parser: Parser, words: list[str] | None = None) -> None:
    """Print the enrolled speakers' names, one a line."""
    _add_place(parser)
    for name in _verifier(parser.parse(words)).speakers():
        print(name)


def forget(parser: Parser, words: list[str] | None = None) -> None:
    """Remove all that is stored about a speaker."""
    _add_place(parser)
    parser.add_argument("speaker")
    given = parser.parse(words)
    _verifier(given).forget(given.speaker)
    print(f"forgot {given.speaker}")
