"""Which systems the figures and the LaTeX show, and under what names."""

import re
from collections.abc import Collection

from dfasv.errors import UserError, suggest

EVERY_SYSTEM = "all"


def parse_choice(text: str, known: Collection[str]) -> dict[str, str]:
    """Each system and its label, from the value of --show. A comma and a space stay in a label."""
    labels: dict[str, str] = {}
    for item in filter(None, re.split(",(?! )", text)):
        name, _, label = (part.strip() for part in item.partition(":"))
        if name not in known and item.rpartition("=")[0] in known:  # It is written as NAME=LABEL.
            name, _, label = item.rpartition("=")
        if name == EVERY_SYSTEM and name not in known:
            return {}
        if name not in known:
            raise UserError(f"--show {name}: there is no such system; {suggest(name, known)}")
        labels[name] = " ".join(label.split()) or name
    if len(set(labels.values())) < len(labels):
        raise UserError("--show gives two systems the same label; change one")
    return labels
