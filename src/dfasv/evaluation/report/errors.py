"""Where the errors lie: by the length of the speech, by trial, and by speaker."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from dfasv.evaluation.report.findings import Findings
from dfasv.evaluation.report.parts import Table, both_metrics, number
from dfasv.formats.datadir import DataDir
from dfasv.formats.sources import parse_source
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.metrics import Detection, eer, min_dcf
from dfasv.pipeline.experiment import Set
from dfasv.pipeline.scorefiles import with_lowest
from dfasv.pipeline.shards import Item, read_items

EDGES = (2, 4, 8, 16, 32, 64, 128)  # seconds
FEWEST_TARGETS = 20  # A range of lengths with fewer target trials is joined to its neighbour.
MOST_ROWS = 10


class Speech:
    """The recordings behind a condition's models and tests. A length that is unknown is NaN."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self.trials = findings, findings.key.trials
        self.enrollments = DataDir(findings.condition.enroll.data).utterances

    def _seconds(self, of: Set) -> dict[str, float]:
        """The seconds of speech in each utterance, as map or else another system found them."""
        names = list(self.findings.systems)
        if "map" in names:
            names.insert(0, "map")
        for name in names:
            for folder, stamp in self.findings.made_from(name).items():
                kind = stamp.notes.get("kind", folder.name)
                if kind == of.kind and "utt2num_frames" in stamp.outputs:
                    mfcc = stamp.options.get("mfcc", {})
                    shift = mfcc.get("frame_shift", MfccOptions.frame_shift)
                    frames = DataDir(folder).table("utt2num_frames")
                    return {key: int(count) * shift / 1000 for key, count in frames.items()}
        return {}

    @cached_property
    def model_seconds(self) -> np.ndarray:
        seconds = self._seconds(self.findings.condition.enroll)
        spoken = (self.enrollments[model] for model in self.trials.models)
        return np.array([sum(seconds.get(key, np.nan) for key in keys) for keys in spoken])

    @cached_property
    def test_seconds(self) -> np.ndarray:
        seconds = self._seconds(self.findings.condition.test)
        return np.array([seconds.get(test, np.nan) for test in self.trials.tests])


def length_ranges(seconds: np.ndarray, is_target: np.ndarray) -> dict[str, np.ndarray]:
    """The trials in each range of lengths, by the range's name.

    If none of the usual edges splits the trials, they are split at the targets' median length.
    """
    if np.isnan(seconds).any():
        return {}
    median = round(float(np.median(seconds[is_target])), 1)
    for edges in (EDGES, [median]):
        ranges = {}
        start = 0.0
        for edge in edges:
            inside, beyond = (seconds >= start) & (seconds < edge), seconds >= edge
            if _measurable(is_target[inside]) and _measurable(is_target[beyond]):
                name = f"{start:g}-{edge:g} s" if start else f"under {edge:g} s"
                ranges[name] = inside
                start = edge
        if ranges:
            return ranges | {f"{start:g} s or more": seconds >= start}
    return {f"{seconds.min():.1f}-{seconds.max():.1f} s": np.full(len(seconds), True)}


def _measurable(is_target: np.ndarray) -> bool:
    return is_target.sum() >= FEWEST_TARGETS and not is_target.all()


def by_length(findings: Findings, speech: Speech) -> Iterator[Table]:
    trials = findings.key.trials
    for kind, seconds in (
        ("enrollment", speech.model_seconds[trials.model]),
        ("test", speech.test_seconds[trials.test]),
    ):
        ranges = length_ranges(seconds, trials.is_target)
        cells = []
        for name in findings.ranking:
            is_cut_short = kind == "enrollment" and findings.systems[name].seconds > 0
            if not ranges or is_cut_short:
                continue
            scores = with_lowest(findings.scores(name))
            row = {"System": name}
            for span, chosen in ranges.items():
                rates = Detection(scores[chosen], trials.is_target[chosen]).rates
                measured = {"min_dcf": min_dcf(*rates, findings.costs), "eer": eer(*rates)}
                row[f"{span} ({trials.is_target[chosen].sum():,} targets)"] = both_metrics(measured)
            cells.append(row)
        caption = (
            f"By the seconds of speech in the {kind}. Each cell is the minDCF, then the EER. "
            "The columns differ in their speakers too, not only in length."
        )
        yield Table(f"by-{kind}-length", f"Errors by {kind} length", caption, pd.DataFrame(cells))


def _audio(item: Item, links: dict[str, str]) -> str:
    """A cell that says where to find the audio. A file's address is added to `links`."""
    segment, source = item.segment, parse_source(item.entry)
    text = source.path or item.entry
    if source.channel is not None:
        text += f", side {source.channel + 1}"
    if segment and (segment.start or segment.end != -1):
        end = "the end" if segment.end == -1 else f"{segment.end:g} s"
        text += f", from {segment.start:g} s to {end}"
    if segment and Path(source.path).is_absolute():
        links[text] = Path(source.path).as_uri()
    return text


def worst_trials(findings: Findings, speech: Speech, name: str) -> Iterator[Table]:
    trials, detection = findings.key.trials, findings.detection(name)
    wrong = detection.accepted(findings.costs) != trials.is_target
    enrolled = read_items(findings.condition.enroll.data)
    tests = read_items(findings.condition.test.data)
    misses = np.flatnonzero(wrong & trials.is_target)
    alarms = np.flatnonzero(wrong & ~trials.is_target)
    lowest_first = misses[np.argsort(detection.scores[misses], kind="stable")]
    highest_first = alarms[np.argsort(-detection.scores[alarms], kind="stable")]
    for kind, worst_first in (("misses", lowest_first), ("false alarms", highest_first)):
        cells = []
        links: dict[str, str] = {}
        for row in worst_first[:MOST_ROWS]:
            model, test = trials.model[row], trials.test[row]
            first = speech.enrollments[trials.models[model]][0]
            cells.append(
                {
                    "Model": trials.models[model],
                    "Test": trials.tests[test],
                    "Score": f"{detection.scores[row]:.4g}",
                    "Enrolled, s": number(speech.model_seconds[model], ".1f"),
                    "Test, s": number(speech.test_seconds[test], ".1f"),
                    "First enrollment audio": _audio(enrolled[first], links),
                    "Test audio": _audio(tests[trials.tests[test]], links),
                }
            )
        caption = f"Of {name}, at its minDCF threshold. The seconds are those of speech."
        if findings.condition.test.degradation:
            caption += " The files hold the tests as they were before they were degraded."
        file = "worst-" + kind.replace(" ", "-")
        yield Table(file, f"The worst {kind}", caption, pd.DataFrame(cells), links)


def hardest_models(findings: Findings, name: str) -> Table:
    trials = findings.key.trials
    wrong = findings.detection(name).accepted(findings.costs) != trials.is_target

    def by_model(rows: np.ndarray) -> np.ndarray:
        return np.bincount(trials.model[rows], minlength=len(trials.models))

    misses, targets = by_model(wrong & trials.is_target), by_model(trials.is_target)
    alarms, others = by_model(wrong & ~trials.is_target), by_model(~trials.is_target)
    share = findings.costs.cost(misses / targets.sum(), alarms / others.sum())
    rows = [
        {
            "Model": trials.models[model],
            "Misses": f"{misses[model]} of {targets[model]}",
            "False alarms": f"{alarms[model]} of {others[model]}",
            "Share of the cost": f"{share[model] / share.sum():.1%}",
        }
        for model in np.argsort(-share, kind="stable")[:MOST_ROWS]
        if share[model]
    ]
    caption = f"For {name}, at its minDCF threshold."
    return Table("hardest", "The hardest speakers", caption, pd.DataFrame(rows))
