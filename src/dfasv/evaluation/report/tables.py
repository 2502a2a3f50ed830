"""The report's tables, with every cell formatted."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfasv.evaluation.report.findings import Findings
from dfasv.maths.evaluation import agreement
from dfasv.pipeline.inspector import Inspector

# Table 1 of Chao, Tsai and Wang: minDCF on NIST 2001.
PAPER = {
    "map": 0.0460,
    "map+mve": 0.0434,
    "map+lr-mvse": 0.0394,
    "map+e-mvse70": 0.0413,
    "map+e-mvse140": 0.0415,
    "map+sim-lr-mvse": 0.0390,
    "map+sim-e-mvse70": 0.0420,
    "map+sim-e-mvse140": 0.0416,
}


class Table(NamedTuple):
    name: str
    title: str
    caption: str
    cells: pd.DataFrame


def number(value: float, form: str) -> str:
    return "" if pd.isna(value) else format(value, form)


def _span(row: Any, column: str, form: str) -> str:
    low, high = row[f"{column}_low"], row[f"{column}_high"]
    return format(row[column], form) + ("" if pd.isna(low) else f" [{low:{form}}, {high:{form}}]")


def _change(row: Any) -> str:
    before = row["min_dcf"] - row["min_dcf_change"]
    if not before or row["system"] == row["baseline"]:
        return ""
    return f"{row['min_dcf_change'] / before:+.1%}"


def _verdict(row: Any) -> str:
    if row["min_dcf_change_high"] < 0:
        return "lower"
    return "higher" if row["min_dcf_change_low"] > 0 else "not shown to differ"


def _pooled(findings: Findings) -> list[Any]:
    rows = findings.results.query("subset == 'all'").set_index("system", drop=False)
    return rows.loc[findings.ranking].to_dict("records")


def tables(findings: Findings, inspector: Inspector) -> Iterator[Table]:
    yield _overview(findings)
    yield _differences(findings)
    yield _by_gender(findings)
    yield _agreement(findings)
    yield _times(findings, inspector)
    yield _hardest(findings)


def _overview(findings: Findings) -> Table:
    cells = [
        {
            "System": row["system"],
            "EER %": _span(row, "eer", ".2f"),
            "minDCF": _span(row, "min_dcf", ".4f"),
            "Change": _change(row),
            "Actual DCF": number(row["act_dcf"], ".4f"),
            "Cllr": number(row["cllr"], ".3f"),
            "minCllr": number(row["min_cllr"], ".3f"),
        }
        for row in _pooled(findings)
    ]
    costs = findings.costs
    caption = (
        f"minDCF is not normalized: a miss costs {costs.c_miss:g}, a false alarm {costs.c_fa:g}, "
        f"and the target prior is {costs.p_target:g}. Brackets are 95% intervals from a bootstrap "
        "over speakers. The change is in minDCF, against MAP on as much speech."
    )
    return Table("overview", "All systems, best first", caption, pd.DataFrame(cells))


def _differences(findings: Findings) -> Table:
    differences = [
        {
            "System": row["system"],
            "Against": row["baseline"],
            "EER, points": _span(row, "eer_change", "+.2f"),
            "minDCF": _span(row, "min_dcf_change", "+.4f"),
            "minDCF is": _verdict(row),
        }
        for row in _pooled(findings)
        if row["system"] != row["baseline"]
    ]
    caption = (
        "A paired bootstrap over speakers. A difference is significant where its interval leaves "
        "out 0. The intervals are not widened for the number of systems."
    )
    return Table("differences", "Which differences are real", caption, pd.DataFrame(differences))


def _by_gender(findings: Findings) -> Table:
    pooled, rows = {row["system"]: row for row in _pooled(findings)}, []
    for name in sorted(pooled, key=lambda name: [*PAPER, name].index(name)):
        row = {"System": name}
        for subset, values in findings.measured[name].notes["subsets"].items():
            row[f"minDCF {subset}"] = f"{values['min_dcf']:.4f}"
            row[f"EER % {subset}"] = f"{values['eer']:.2f}"
        paper = f"{PAPER[name]:.4f}" if name in PAPER else ""
        if paper and name != "map":
            paper += f" ({PAPER[name] / PAPER['map'] - 1:+.1%})"
        rows.append(row | {"Change": _change(pooled[name]), "The paper's minDCF": paper})
    title = "Pooled and by gender (the DFA paper's Table 1)"
    caption = "The last column is not ours: it is Chao, Tsai and Wang's Table 1, on NIST 2001."
    return Table("table1", title, caption, pd.DataFrame(rows))


def _agreement(findings: Findings) -> Table:
    rows = []
    for name in dict.fromkeys(["map+lr-mvse", *findings.ranking[:1]]):
        if name in findings.systems and (base := findings.baseline(name)) != name:
            pair = findings.detection(base), findings.detection(name)
            for *counts, p in map(dict.values, agreement(*pair, findings.costs)):
                rows.append([base, name, *counts, format(p, ".2g")])
    cases = "Both right", "Only first", "Only second", "Both wrong"
    cells = pd.DataFrame(rows, columns=["First", "Second", "Trials", *cases, "McNemar p"])
    caption = (
        "Decisions at each system's minDCF threshold. McNemar's test takes trials as "
        "independent, which they are not: trust the bootstrap more."
    )
    return Table("table2", "Agreement (the DFA paper's Table 2)", caption, cells)


def _times(findings: Findings, inspector: Inspector) -> Table:
    seconds, rows = {}, []
    for name in findings.where(adapter=...):
        seconds[name] = inspector.require(findings.models[name]).notes["seconds"]
    for name, taken in seconds.items():
        full = seconds.get(name.replace("+sim-", "+")) if "+sim-" in name else None
        rows.append([name, f"{1000 * taken:.1f}", f"{taken / full:.2f}" if full else ""])
    cells = pd.DataFrame(rows, columns=["System", "ms a speaker", "Share of the full form"])
    caption = (
        "The median processor time in the adapter itself. The paper expects a quarter for the "
        "simplified forms, given as many positives as negatives."
    )
    return Table("times", "Adaptation time", caption, cells)


def _hardest(findings: Findings) -> Table:
    best, trials = findings.ranking[0], findings.key.trials
    wrong = findings.detection(best).accepted(findings.costs) != trials.is_target
    kinds = wrong & trials.is_target, trials.is_target, wrong & ~trials.is_target, ~trials.is_target
    misses, targets, alarms, others = (
        np.bincount(trials.model, kind).astype(int) for kind in kinds
    )
    share = findings.costs.cost(misses / targets.sum(), alarms / others.sum())
    rows = [
        {
            "Model": trials.models[m],
            "Misses": f"{misses[m]} of {targets[m]}",
            "False alarms": f"{alarms[m]} of {others[m]}",
            "Share of the cost": f"{share[m] / share.sum():.1%}",
        }
        for m in np.argsort(-share, kind="stable")[:10]
        if share[m]
    ]
    caption = f"For {best}, at its minDCF threshold."
    return Table("hardest", "The hardest speakers", caption, pd.DataFrame(rows))
