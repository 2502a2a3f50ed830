"""What the commands in utils/ share."""

import argparse
from collections.abc import Mapping, Sequence
from operator import call
from pathlib import Path

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.trials import Trials, look_up, read_key, read_trials
from dfasv.maths.metrics import CostOptions, Detection
from dfasv.maths.significance import BootstrapOptions, bootstrap, linked_speakers
from dfasv.running import conf
from dfasv.running.commands import Parser, positive
from dfasv.running.jobs import Runner


def speaker_parser(description: str | None) -> Parser:
    parser = Parser(description)
    parser.add_argument("exp", help="exp/NAME")
    parser.add_argument("speaker")
    parser.add_argument("audio", nargs="+")
    parser.add_argument("--system", help="(default: best, else map+lr-mvse, else map)")
    return parser


def add_bootstrap(parser: Parser) -> None:
    meaning = "add 95%% intervals from N resamplings of the speakers"
    parser.add_argument("--bootstrap", type=positive(int), metavar="N", help=meaning)


def settings(arguments: argparse.Namespace, kind: type[conf.T]) -> conf.T:
    return conf.resolve(kind, None, conf.given_flags(arguments, kind.conf))


def new_file(text: str) -> Path:
    if Path(text).exists():
        raise UserError(f"{text} exists and will not be replaced; name a new file")
    return Path(text)


def read_detections(key_file: Path, *score_files: Path) -> tuple[Trials, list[Detection]]:
    """Long lists take seconds to read, so they are read side by side."""
    readers = [(read_key, key_file), *((read_trials, file, True) for file in score_files)]
    key, *tables = Runner(len(readers), None).map(call, readers)
    return key, [Detection(look_up(key, tables.pop(0)), key.is_target) for _ in score_files]


def speakers_of(key: Trials) -> np.ndarray:
    return linked_speakers(key.model, key.test, key.is_target)


def replicates(detection: Detection, key: Trials, costs: CostOptions, count: int) -> np.ndarray:
    options = conf.resolve(BootstrapOptions, None, {"replicates": count})
    return bootstrap(detection, speakers_of(key), costs, options)


def print_rows(rows: Sequence[Mapping[str, object]]) -> None:
    """Tab-separated, under a header."""
    print(*rows[0], sep="\t")
    for row in rows:
        print(*(f"{v:.6g}" if isinstance(v, float) else v for v in row.values()), sep="\t")
