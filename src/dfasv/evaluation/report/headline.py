"""The sentences that open the report: doubts about the labels, then which system is best."""

from itertools import combinations

import numpy as np

from dfasv.evaluation.report.findings import FEWEST_FOR_A_VERDICT, Findings
from dfasv.evaluation.report.parts import number
from dfasv.formats.corpora.folders import ONE_FOLDER_EACH
from dfasv.formats.datadir import DataDir
from dfasv.maths.same_person import likely_pairs
from dfasv.pipeline.experiment import MAIN

ENOUGH_ERRORS = 30  # A rate is then known to about 30%, at 90% confidence.
ENOUGH_SPEAKERS = 30  # Errors cluster by speaker, so the same rule holds for the speakers.
MOST_PAIRS, MOST_TIED, MOST_RIVALS = 20, 4, 100
RELABEL = "If they are one person, label their trials as targets, or drop them, and run again."
LISTEN = "Listen to them. If they are different people, change nothing: the figures stand."


def same_person_warning(findings: Findings) -> list[str]:
    """The sentences of a warning, if some nontarget trials look like one person's."""
    key, scores = findings.key, findings.scores(findings.ranking[0])
    heard = ~np.isnan(scores)
    pairs = likely_pairs(scores[heard], key.trials.is_target[heard], key.speakers[:, heard])
    if not pairs:
        return []
    people = DataDir(findings.condition.data).table("model2spk")

    def name_of(speaker: int) -> str:
        rows = np.flatnonzero(key.speakers[0] == speaker)
        if len(rows):
            model = key.trials.models[key.trials.model[rows[0]]]
            return findings.as_named(people.get(model, model))
        rows = np.flatnonzero(key.speakers[1] == speaker)
        test = key.trials.tests[key.trials.test[rows[0]]]
        return f"the speaker of {findings.as_named(test)}"

    named = [f"{name_of(pair.first)} and {name_of(pair.second)}" for pair in pairs[:MOST_PAIRS]]
    if len(pairs) > MOST_PAIRS:
        named.append(f"{len(pairs) - MOST_PAIRS} more pairs")
    is_main = findings.condition.name == MAIN
    where = "" if is_main else f" under {findings.condition.name}"
    return [
        f"Check the labels{where}. These may be the same person: {'; '.join(named)}.",
        f"Their {sum(pair.trials for pair in pairs):,} trials count as an impostor's, but score "
        "like a speaker's own. If the labels are wrong, so is every figure in this report.",
        LISTEN,
        ONE_FOLDER_EACH if is_main and findings.corpus_kind == "folders" else RELABEL,
    ]


def answer(findings: Findings, labels_in_doubt: bool) -> list[str]:
    """Which system is best, whether significantly, and how far that can be trusted."""
    best = findings.ranking[0]
    cost, eer = findings.row(best)["min_dcf"], findings.row(best)["eer"]
    tied = [name for name in findings.ranking if findings.row(name)["min_dcf"] == cost]
    sentences = [f"{best} has the lowest minDCF: {cost:.4f}, with an EER of {eer:.2f}%."]
    if len(tied) > 1:
        sentences = [f"{len(tied)} systems tie for the lowest minDCF: {cost:.4f}."]
    for other, (role, difference) in _rivals(findings).items():
        if other not in tied:
            gain = 1 - cost / findings.row(other)["min_dcf"]
            judged = _significance(findings, difference, labels_in_doubt)
            sentences.append(f"That is {gain:.1%} below {role}, {other}{judged}.")
    was_compared = len(sentences) > 1
    if len(tied) > 1:
        more = f" and {len(tied) - MOST_TIED} more" if len(tied) > MOST_TIED else ""
        sentences.append(f"The tied systems are {', '.join(tied[:MOST_TIED])}{more}.")
    if len(findings.systems) > 2 and was_compared:
        sentences.append(
            f"The intervals allow for having picked the best of {len(findings.systems)} systems."
        )
    if findings.systems[best].swept:
        sentences.append(
            "The best system's settings were picked from a sweep on these trials, so its result is "
            "a development figure. Confirm it on other speakers."
        )
    return sentences + _too_few(findings)


def _rivals(findings: Findings) -> dict[str, tuple[str, np.ndarray]]:
    """The best system's difference from its baseline, and from the runner-up."""
    best = findings.ranking[0]
    baseline = findings.baseline(best)
    rivals = {}
    if baseline != best:
        rivals[baseline] = "the baseline", findings.against_baselines("min_dcf")[best]
    if len(findings.ranking) > 1 and findings.ranking[1] != baseline:
        # Any two systems might have come first and second, so every pair counts as a comparison.
        pairs = list(combinations(findings.ranking[:MOST_RIVALS], 2))
        first_less_second = findings.differences(pairs, "min_dcf")[0]
        rivals[findings.ranking[1]] = "the runner-up", first_less_second
    return rivals


def _significance(findings: Findings, difference: np.ndarray, labels_in_doubt: bool) -> str:
    _, low, high = difference
    if findings.key.people < FEWEST_FOR_A_VERDICT:
        return ": too few speakers to tell whether that is significant"
    if np.isnan(low):
        return ""
    verdict = "not significant"
    if high < 0:
        verdict = "significant only if the labels are right" if labels_in_doubt else "significant"
    ends = f"{number(low, '+.4f')} to {number(high, '+.4f')}"
    return f": {verdict} (95% interval of the difference {ends})"


def _too_few(findings: Findings) -> list[str]:
    """The sentences of a caution, if the best result rests on too few errors or speakers."""
    row = findings.row(findings.ranking[0])
    misses = round(row["targets"] * row["eer"] / 100)
    sentences = []
    if misses < ENOUGH_ERRORS:
        counted = "1 miss" if misses == 1 else f"{misses} misses"
        sentences.append(
            f"There are too few trials to rely on this: the EER rests on {counted} in "
            f"{row['targets']:,} target trials, and a reliable rate needs {ENOUGH_ERRORS} misses."
        )
    people = findings.key.people
    if people < ENOUGH_SPEAKERS:
        sentences.append(
            f"There are too few speakers to rely on this: {people} were tested, and a reliable "
            f"result needs {ENOUGH_SPEAKERS}. With so few, the intervals are too narrow."
        )
    return sentences
