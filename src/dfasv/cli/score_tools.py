"""What the commands in utils/ share."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from dfasv.commands import Parser, positive
from dfasv.errors import UserError
from dfasv.formats.trials import Trials, columns_for_each, read_key, read_scores
from dfasv.maths.metrics import CostOptions, Detection
from dfasv.maths.significance import BootstrapOptions, bootstrap, linked_speakers
from dfasv.pipeline import conf
from dfasv.pipeline.jobs import Runner
from dfasv.settings import Options


def add_bootstrap(parser: Parser) -> None:
    meaning = "add 95%% intervals from N resamplings of the speakers"
    parser.add_argument("--bootstrap", type=positive(int), metavar="N", help=meaning)


def settings[T: Options](arguments: argparse.Namespace, kind: type[T]) -> T:
    return conf.resolve(kind, None, conf.given_flags(arguments, kind.conf))


def new_file(text: str) -> Path:
    if Path(text).exists():
        raise UserError(f"{text} exists and will not be replaced; name a new file")
    return Path(text)


def add_columns(parser: Parser) -> None:
    meaning = "for a score file that leaves it unclear, as in model,test,-,score; once, or for each"
    parser.add_argument("--columns", action="append", default=[], metavar="NAMES", help=meaning)
    meaning = "the same for the key, as in label,model,test"
    parser.add_argument("--key-columns", metavar="NAMES", help=meaning)


def read_score_files(paths: list[Path], key: Trials, columns: list[str]) -> list[np.ndarray]:
    """Long files take seconds to read, so they are read side by side."""
    named = columns_for_each(columns, len(paths))
    jobs = [(path, key, own) for path, own in zip(paths, named, strict=True)]
    return Runner(len(jobs), None).map(read_scores, jobs)


def read_detections(given: argparse.Namespace, *paths: Path) -> tuple[Trials, list[Detection]]:
    key = read_key(given.key, given.key_columns)
    scores = read_score_files(list(paths), key, given.columns)
    return key, [Detection(each, key.is_target) for each in scores]


def speakers_of(key: Trials) -> np.ndarray:
    return linked_speakers(key.model, key.test, key.is_target)


def replicates(
    detection: Detection, speakers: np.ndarray, costs: CostOptions, count: int
) -> np.ndarray:
    options = conf.resolve(BootstrapOptions, None, {"replicates": count})
    return bootstrap(detection, speakers, costs, options)


def print_rows(rows: Sequence[Mapping[str, object]]) -> None:
    """Print a table with a header, and with tabs between its cells."""
    print(*rows[0], sep="\t")
    for row in rows:
        print(*(f"{v:.6g}" if isinstance(v, float) else v for v in row.values()), sep="\t")
