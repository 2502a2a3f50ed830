#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

EER, minDCF and minCllr of any score files ('model test score') against a key, and a DET plot.

Scores are joined to the key by id. A trial without a score is an error.
"""

from argparse import Namespace
from pathlib import Path

import numpy as np

from dfasv.cli.score_tools import (
    add_bootstrap,
    add_columns,
    new_file,
    print_rows,
    read_detections,
    replicates,
    settings,
    speakers_of,
)
from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.formats.files import replacing
from dfasv.formats.trials import key_subsets
from dfasv.maths.evaluation import intervals, summary
from dfasv.maths.metrics import CostOptions, Detection, has_both_kinds
from dfasv.pipeline import conf


def named_files(words: list[str]) -> dict[str, Path]:
    files = {}
    for word in words:
        name, colon, path = word.partition(":")
        if not colon or Path(word).exists():
            name = path = word
        if name in files:
            raise UserError(f"{name} is given twice; give each score file once, as NAME:FILE")
        files[name] = Path(path).expanduser()
    return files


def picture_file(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".pdf"):
        raise UserError(f"--det {text}: end the name with .png or .pdf")
    return new_file(text)


def subsets(given: Namespace, is_target: np.ndarray) -> dict[str, np.ndarray]:
    """The key's subsets that have both kinds of trial."""
    found = key_subsets(given.key, given.key_columns)
    usable = {name: rows for name, rows in found.items() if has_both_kinds(is_target[rows])}
    if not usable:
        raise UserError(f"{given.key}: no column after the label splits it; leave out --subsets")
    return usable


def draw(path: Path, detections: dict[str, Detection], costs: CostOptions) -> None:
    from dfasv.evaluation import plots

    curves = {name: detection.rates for name, detection in detections.items()}
    pictures = plots.render(plots.det, {"": curves}, costs)
    with replacing(path) as stream:
        stream.write(pictures[path.suffix.removeprefix(".").lower()])


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("key", type=Path, help="'model test target|nontarget'")
    parser.add_argument("scores", nargs="+", metavar="[NAME:]FILE")
    parser.add_argument("--llr", action="store_true", help="calibrated: add actual DCF and Cllr")
    parser.add_argument("--det", type=picture_file, metavar="FILE", help="draw a .png or a .pdf")
    parser.add_argument("--subsets", action="store_true", help="also by the key's further columns")
    add_columns(parser)
    add_bootstrap(parser)
    conf.add_flags(parser, CostOptions)
    given = parser.parse()
    costs = settings(given, CostOptions)
    files = named_files(given.scores)
    key, found = read_detections(given, *files.values())
    detections = dict(zip(files, found, strict=True))
    parts = subsets(given, key.is_target) if given.subsets else {}
    speakers = speakers_of(key) if given.bootstrap else None

    def measured(detection: Detection, trials: np.ndarray | slice) -> dict[str, float]:
        row = summary(detection, costs, detection.scores if given.llr else None)
        if speakers is not None:
            row |= intervals(replicates(detection, speakers[:, trials], costs, given.bootstrap))
        if not given.llr:
            del row["act_dcf"], row["cllr"]
        return row

    rows = []
    for name, whole in detections.items():
        system: dict[str, object] = {"system": name} if len(files) > 1 else {}
        heading = (system | {"subset": "all"}) if parts else system
        rows.append(heading | measured(whole, slice(None)))
        for subset, trials in parts.items():
            part = Detection(whole.scores[trials], key.is_target[trials])
            rows.append(system | {"subset": subset} | measured(part, trials))
    print_rows(rows)
    if given.det:
        draw(given.det, detections, costs)


if __name__ == "__main__":
    run(main)
