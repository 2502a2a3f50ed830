"""The one error that users see, and ways to word it."""

import difflib
from collections.abc import Iterable

MOST_PROBLEMS_SHOWN = 200


class UserError(Exception):
    """A fault in the input or the set-up. Its message names the place and the cure."""


class Problems(list[str]):
    """Collects faults, so that one run reports them all."""

    def raise_any(self, cure: str = "") -> None:
        if not self:
            return
        lines = list(dict.fromkeys(self))
        if len(lines) > 1:
            hidden = len(lines) - MOST_PROBLEMS_SHOWN
            lines = [f"{len(lines)} problems", *lines[:MOST_PROBLEMS_SHOWN]]
            if hidden > 0:
                lines.append(f"... and {hidden} more")
        raise UserError("\n  ".join(lines) + (f"\n{cure}" if cure else ""))


def near(word: str, known: Iterable[str]) -> str:
    """A guess to end a message with, where the choices are too many to list; or nothing."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f" (did you mean {nearest[0]}?)" if nearest else ""


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(word, choices, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(choices)}"
