"""An importer's options. Its script declares them once, and run.sh takes them from there."""

import argparse
import copy
import runpy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dfasv.commands import Parser
from dfasv.errors import UserError, suggest
from dfasv.pipeline.experiment import Experiment, recipe

LENDERS = ("kaldi", "folders", "librispeech", "nist", "voxceleb")
PREFIX = "01_prepare_"


def existing(text: str) -> Path:
    path = Path(text).expanduser()
    if not path.exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return path.resolve()


def _lender(text: str) -> str:
    kind, _, folder = text.partition(":")
    return text if text == "none" else f"{kind}:{Path(folder).expanduser().resolve()}"


def corpus_parser(description: str | None, has_folder: bool = True) -> Parser:
    """The options of every importer. A script's `options()` adds its own to these."""
    parser = Parser(description)
    if has_folder:
        parser.add_argument("--corpus-dir", type=Path, required=True, help="the corpus folder")
    parser.add_argument(
        "--background",
        action="append",
        type=_lender,
        default=[],
        metavar="KIND:DIR",
        help=f"also take this corpus's background ({', '.join(LENDERS)}); none forgets them",
    )
    return parser


def corpus_kinds() -> list[str]:
    return sorted(path.stem.removeprefix(PREFIX) for path in recipe().glob(f"local/{PREFIX}*.py"))


def importer_options(kind: str) -> Parser:
    if kind not in corpus_kinds():
        raise UserError(f"unknown --corpus {kind}; {suggest(kind, corpus_kinds())}")
    script = recipe() / "local" / f"{PREFIX}{kind}.py"
    declare = runpy.run_path(str(script)).get("options")
    if not callable(declare):
        raise UserError(f"{script}: it must define options(); see docs/extending.md")
    return declare()


def _as_text(convert: Callable[[str], Any] | None) -> Callable[[str], str]:
    """A path is made absolute, as later commands may start elsewhere. The rest stays as typed."""

    def checked(text: str) -> str:
        value = convert(text) if convert else text
        if isinstance(value, Path):
            return str(value.expanduser().resolve())
        return value if isinstance(value, str) else text

    checked.__name__ = getattr(convert, "__name__", "text")  # argparse names it in its errors
    return checked


def borrow_options(importer: Parser, parser: Parser) -> list[str]:
    """Let `parser` take the importer's options, as text. Returns their flags."""
    group = parser.add_argument_group("options of this --corpus, which are remembered")
    flags = []
    for action in importer._actions:
        flag = action.option_strings[-1]
        if flag != "--help":
            own = copy.copy(action)
            own.dest = flag
            own.required = False
            own.default = None
            own.metavar = action.metavar or (None if action.choices else action.dest.upper())
            if action.choices:
                own.choices = [str(choice) for choice in action.choices]
            own.type = _as_text(action.type)  # type: ignore[arg-type]
            group._add_action(own)
            flags.append(flag)
    return flags


def given_options(given: argparse.Namespace, flags: Sequence[str]) -> dict[str, Any]:
    """The borrowed options that the command line has, by their flags."""
    chosen = {flag: getattr(given, flag) for flag in flags if getattr(given, flag) is not None}
    if "--background" in chosen:
        chosen["--background"] = [entry for entry in chosen["--background"] if entry != "none"]
    return chosen


def as_words(corpus: dict[str, Any]) -> list[str]:
    """A corpus's remembered options as a command line."""
    words = []
    for flag, value in corpus.items():
        if isinstance(value, bool):
            words.append(flag)
        elif flag != "kind":
            values = value if isinstance(value, list) else [value]
            words += [f"{flag}={each}" for each in values]
    return words


def check_corpus(corpus: dict[str, Any], experiment: Experiment) -> None:
    """Another corpus never overwrites an experiment, and nothing is written into a corpus.

    Once the experiment's corpus folder is gone, another may be that corpus after a move.
    """
    before = experiment.recall().get("corpus", corpus)
    old, new = before.get("--corpus-dir"), corpus.get("--corpus-dir")
    if before["kind"] != corpus["kind"] or (old and old != new and Path(old).exists()):
        raise UserError(
            f"{experiment.root} holds another corpus ({before['kind']} {old or ''}); give this one "
            "its own --name"
        )
    lent = [entry.partition(":")[2] for entry in corpus.get("--background", [])]
    for folder in map(Path, filter(None, [new, *lent])):
        for ours in (experiment.data, experiment.root):
            if ours.is_relative_to(folder):
                raise UserError(
                    f"{ours} would be written inside the corpus {folder}; choose another --name, "
                    "or keep the recipe outside the corpus"
                )
