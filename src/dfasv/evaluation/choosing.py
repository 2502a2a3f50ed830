"""Which systems the figures and the LaTeX show, and under what names."""

import re
from collections.abc import Collection

from dfasv.errors import UserError, suggest

EVERY_SYSTEM = "all"
BETWEEN_ITEMS = ",(?! )"  # A comma that a space follows is part of a label.


def _name_and_label(item: str, known: Collection[str]) -> tuple[str, str]:
    """An item is NAME, NAME:LABEL or NAME=LABEL. A swept system's name holds a = of its own."""
    name, _, label = item.partition(":")
    before_equals, _, after_equals = item.rpartition("=")
    if name.strip() not in known and before_equals in known:
        return before_equals, after_equals
    return name.strip(), label


def parse_choice(text: str, known: Collection[str]) -> dict[str, str]:
    """Each system and its label, from the value of --show. It is empty for EVERY_SYSTEM."""
    labels: dict[str, str] = {}
    for item in re.split(BETWEEN_ITEMS, text):
        if not item:
            continue
        name, label = _name_and_label(item, known)
        if name == EVERY_SYSTEM and name not in known:
            return {}
        if name not in known:
            raise UserError(f"--show {name}: there is no such system; {suggest(name, known)}")
        labels[name] = " ".join(label.split()) or name
    if len(set(labels.values())) < len(labels):
        raise UserError("--show gives two systems the same label; change one")
    return labels
