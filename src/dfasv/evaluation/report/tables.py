"""The tables that compare systems."""

import math

import pandas as pd

from dfasv.evaluation.report.findings import Findings
from dfasv.evaluation.report.parts import Table, both_metrics, number, with_interval
from dfasv.maths.evaluation import operating_point

FALSE_ACCEPTS = (0.001, 0.01, 0.05)
BUILT_IN_SUBSETS = ("all", "f", "m")
MARKS = {"lower": " *", "higher": " !"}


def change(findings: Findings, name: str) -> str:
    """The cell that gives a system's relative change in minDCF, against its baseline."""
    baseline = findings.baseline(name)
    before = findings.row(baseline)["min_dcf"]
    if baseline == name or not before:
        return ""
    return number(findings.row(name)["min_dcf"] / before - 1, "+.1%")


def overview(findings: Findings) -> Table:
    cells = [
        {
            "System": name,
            "EER %": with_interval(findings.with_interval(name, "eer"), ".2f"),
            "minDCF": with_interval(findings.with_interval(name, "min_dcf"), ".4f"),
            "Change": change(findings, name),
            "Actual DCF": number(findings.row(name)["act_dcf"], ".4f"),
            "Cllr": number(findings.row(name)["cllr"], ".3f"),
            "minCllr": number(findings.row(name)["min_cllr"], ".3f"),
        }
        for name in findings.ranking
    ]
    costs = findings.costs
    caption = (
        f"minDCF is not normalized: a miss costs {costs.c_miss:g}, a false alarm {costs.c_fa:g}, "
        f"and the target prior is {costs.p_target:g}. Brackets are 95% intervals from a bootstrap "
        f"over {findings.key.speakers.max() + 1} speakers. The change is in minDCF, against the "
        "baseline: plain MAP on as much speech."
    )
    return Table("overview", "All systems, best first", caption, pd.DataFrame(cells))


def by_condition(conditions: list[Findings]) -> Table:
    names = dict.fromkeys(name for findings in conditions for name in findings.ranking)
    cells = pd.DataFrame({"System": list(names)})
    for findings in conditions:
        column = {name: both_metrics(findings.row(name)) for name in findings.systems}
        for name, difference in findings.against_baselines("min_dcf").items():
            column[name] += MARKS.get(findings.verdict(difference), "")
        values = [column.get(name, "") for name in names]
        cells.insert(len(cells.columns), findings.condition.name, values, allow_duplicates=True)
    caption = (
        "Each cell is the minDCF, with the EER in brackets. Under that condition, * marks a minDCF "
        "that is significantly lower than the baseline's, and ! one that is significantly higher."
    )
    return Table("conditions", "Systems by condition", caption, cells)


def by_subset(findings: Findings) -> Table:
    measured = findings.measured[findings.ranking[0]].notes["subsets"]
    titles = {
        subset: f"{subset} ({row['targets']:,} targets)"
        for subset, row in measured.items()
        if subset not in BUILT_IN_SUBSETS
    }
    cells = []
    if titles:  # A table without rows is left out of the report.
        for name in findings.ranking:
            own = {titles[subset]: both_metrics(findings.row(name, subset)) for subset in titles}
            cells.append({"System": name} | own)
    caption = "The key's further columns make the subsets. Each cell is the minDCF, then the EER."
    return Table("subsets", "Systems by subset", caption, pd.DataFrame(cells))


def differences(findings: Findings) -> Table:
    eers, costs = findings.against_baselines("eer"), findings.against_baselines("min_dcf")
    cells = [
        {
            "System": name,
            "Against": findings.baseline(name),
            "EER, points": with_interval(eers[name], "+.2f"),
            "minDCF": with_interval(costs[name], "+.4f"),
            "Verdict on minDCF": findings.verdict(costs[name]),
        }
        for name in costs
    ]
    caption = (
        "A paired bootstrap over speakers. A difference is significant where its interval leaves "
        "out 0."
    )
    if len(cells) > 1:
        caption += f" The intervals are widened so that all {len(cells)} hold at once."
    return Table("differences", "Which differences are real", caption, pd.DataFrame(cells))


def operating_points(findings: Findings) -> Table:
    cells = []
    for name in findings.ranking:
        detection = findings.detection(name)
        row = {"System": name}
        for rate in FALSE_ACCEPTS:
            threshold, misses = operating_point(detection, rate)
            if findings.row(name)["nontargets"] * rate < 1:
                threshold = misses = math.nan
            row[f"Threshold at {rate * 100:g}%"] = number(threshold, ".6g")
            row[f"Misses at {rate * 100:g}%"] = number(misses, ".2%")
        cells.append(row)
    caption = (
        "Accept a score above the threshold, and at most that share of these impostor trials "
        "passes. A cell is empty where there are too few to show the rate. The thresholds are on "
        "each system's own scores, and hold only for speech like this."
    )
    title = "Thresholds and misses at 0.1%, 1% and 5% false accepts"
    return Table("operating-points", title, caption, pd.DataFrame(cells))
