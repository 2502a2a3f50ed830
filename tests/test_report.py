"""The report's tables and figures, against values that are worked out here from the score files."""

import html
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from dfasv.errors import UserError
from dfasv.evaluation import plots
from dfasv.evaluation.choosing import parse_choice
from dfasv.evaluation.report import headline, papers
from dfasv.evaluation.report.errors import length_ranges
from dfasv.evaluation.report.figures import count_bins, observed_ratios, prior_log_odds
from dfasv.evaluation.report.findings import Findings
from dfasv.evaluation.report.parts import with_interval
from dfasv.formats.corpora.common import as_id
from dfasv.maths.metrics import CostOptions, Detection
from dfasv.systems.design import Design
from helpers import Recipe, record, write

THEIRS = "<b>_theirs&"


@pytest.fixture(scope="module")
def bench(tmp_path_factory, finished):
    """A run with a condition that has subsets, two sweeps, and another tool's scores."""
    recipe = Recipe(shutil.copytree(finished.folder, tmp_path_factory.mktemp("bench") / "recipe"))
    trials = [line.split() for line in (recipe.data / "trials").read_text().splitlines()]
    noise = np.random.default_rng(0).normal(size=len(trials))
    lines = (
        f"{value + (label == 'target'):.6f} {model} {test} {value:.3f}\n"
        for (model, test, label), value in zip(trials, noise, strict=True)
    )
    write(recipe.folder / "theirs", "".join(lines))
    write(
        recipe.folder / "calls/trials",
        "".join(f"{m} {t} {label} {'Y' if t.endswith('0') else 'N'}\n" for m, t, label in trials),
    )
    recipe.output = recipe.run(
        *("--condition", "calls:calls", "--scores", f"{THEIRS}:theirs"),
        *("--columns", "score,model,test"),
        *("--sweep", "cohort.cohort-size=2,4", "--sweep", "ubm.seed=0,1"),
    )
    return recipe


def table(recipe, name):
    return pd.read_csv(recipe.exp / f"report/{name}.tsv", sep="\t", dtype=str, na_filter=False)


def results(recipe, condition="main", subset="all"):
    rows = pd.read_csv(recipe.exp / "results.tsv", sep="\t")
    assert rows.columns[-1] == "condition"
    return rows[(rows.condition == condition) & (rows.subset == subset)].set_index("system")


def test_systems_by_conditions_and_subsets(bench):
    cells = table(bench, "conditions").set_index("System")
    for condition in ("main", "calls"):
        for name, row in results(bench, condition).iterrows():
            assert cells[condition][name].startswith(f"{row.min_dcf:.4f} ({row.eer:.2f}%)")
    cell = table(bench, "under-calls/subsets").set_index("System")["column4 (8 targets)"]["map"]
    assert cell.startswith(f"{results(bench, 'calls', 'column4').min_dcf['map']:.4f}")


def test_another_tools_scores_are_in_every_comparison_as_text(bench):
    for name in ("overview", "differences", "table1", "operating-points", "by-test-length"):
        assert THEIRS in set(table(bench, name).System), name
    assert THEIRS in set(table(bench, "table2").Second)
    page = (bench.exp / "report.html").read_text()
    assert THEIRS not in page and "&lt;b&gt;_theirs&amp;" in page


def test_thresholds_give_the_stated_rates(bench):
    row = table(bench, "operating-points").set_index("System").loc[THEIRS]
    scores = bench.scores(THEIRS)
    others = sorted(s for (model, test), s in scores.items() if not test.startswith(model))
    own = np.array([s for (model, test), s in scores.items() if test.startswith(model)])
    assert len(others) == 72 and row["Threshold at 1%"] == ""  # One in 100 cannot be seen in 72.
    assert others[-4] < float(row["Threshold at 5%"]) < others[-3]
    assert row["Misses at 5%"] == f"{np.mean(own <= others[-4]):.2%}"


def test_sweeps_and_seeds(bench):
    measured, family = results(bench), "map+lr-mvse@cohort.cohort-size=2"
    costs = [measured.min_dcf[f"{family}@ubm.seed={seed}"] for seed in (0, 1)]
    row = table(bench, "sweep-ubm.seed").set_index("Swept system").loc[family]
    assert float(row["Mean minDCF"]) == pytest.approx(np.mean(costs), abs=1e-4)
    assert float(row["SD of minDCF"]) == pytest.approx(np.std(costs, ddof=1), abs=1e-4)
    assert list(table(bench, "sweep-cohort.cohort-size")["cohort.cohort-size"]) == list("2424")
    assert (bench.exp / "report/sweep-cohort.cohort-size.pdf").exists()
    assert "development figure" in bench.output and "too few speakers" in bench.output


def test_the_user_chooses_and_names_the_systems(tmp_path, bench):
    recipe = Recipe(shutil.copytree(bench.folder, tmp_path / "copy"))
    recipe.run("--stage", 8, "--show", f"{THEIRS}:Theirs, 100%")
    rows = (recipe.exp / "report/overview.tex").read_text().splitlines()[4:-2]
    assert [row.split(" & ")[0] for row in rows] == [r"Theirs, 100\%"]
    assert len(table(recipe, "overview")) == len(results(recipe)) == 9

    misses = table(recipe, "worst-misses")
    own = {pair: s for pair, s in recipe.scores(THEIRS).items() if pair[1].startswith(pair[0])}
    assert (
        list(zip(misses.Model, misses.Test, strict=True)) == sorted(own, key=own.get)[: len(misses)]
    )
    assert misses["Test audio"][0].endswith(f"my audio/{misses.Test[0]}.wav")
    assert 0 < float(misses["Test, s"][0]) <= 3 < float(misses["Enrolled, s"][0]) <= 8
    assert "did you mean map?" in recipe.refuses("--stage", 8, "--show", "mapp")


def test_choices_and_labels():
    known = ["map", "a@b.c=1", "dfa"]
    chosen = parse_choice("dfa:DFA, 8 s,map,a@b.c=1=Swept", known)
    assert list(chosen.items()) == [("dfa", "DFA, 8 s"), ("map", "map"), ("a@b.c=1", "Swept")]
    assert parse_choice("all", known) == {}
    with pytest.raises(UserError, match="same label"):
        parse_choice("dfa:map,map", known)


def test_the_report_opens_with_one_person_under_two_folders(tmp_path, tiny, fresh, random):
    voices = {f"p{n}": f"fp{n}" for n in range(4)} | {"ann": "fann", "ann <b> 5%": "fann"}
    lines = []
    for folder, voice in voices.items():
        for take in range(4):
            record(tmp_path / "tiny" / folder / f"{take}.wav", voice, 2)
            for model in voices:  # The tiny UBM is too weak to hear who is who, so we say it.
                score = random.normal(8 if voices[model] == voice else 0)
                lines.append(f"{as_id(model)} {as_id(folder)}/{take}.wav {score}\n")
    corpus = "--corpus", "folders", "--corpus-dir", tmp_path / "tiny", f"--background=kaldi:{tiny}"
    scores = write(tmp_path / "scores", "".join(lines))
    output = fresh.run(*corpus, "--adapter", "none", "--scores", f"sharp:{scores}")
    page = (fresh.exp / "report.html").read_text()
    assert "<b>" not in page and "<td>ann &lt;b&gt; 5%</td>" in page
    for text, later in ((output, "minDCF"), (html.unescape(page), 'id="answer"')):
        assert (
            text.index("ann and ann <b> 5%.") < text.index("subfolder for each") < text.index(later)
        )
        assert "If they are different people, change nothing" in text
    assert "ann%20<b>%205%25" in set(table(fresh, "hardest").Model)
    latex = (fresh.exp / "report/hardest.tex").read_text()
    assert r"ann \textless{}b\textgreater{} 5\% &" in latex


def test_ids_that_the_user_wrote_are_shown_as_they_are():
    assert Findings.as_named(SimpleNamespace(corpus_kind="kaldi"), "a%20b") == "a%20b"
    assert Findings.as_named(SimpleNamespace(corpus_kind="folders"), "a%2520b") == "a%20b"


def test_evaluate_draws_any_score_files(bench, tmp_path):
    files = "calls/trials", "Ours:exp/tiny/scores/map/scores", "theirs"
    columns = "--columns=model,test,score", "--columns=score,model,test"
    plot = tmp_path / "det.png"
    output = bench.run(*files, *columns, "--subsets", "--det", plot, script="utils/evaluate.py")
    rows = [line.split("\t") for line in output.splitlines()[1:]]
    assert [row[:2] for row in rows] == [
        [s, c] for s in ("Ours", "theirs") for c in ("all", "column4")
    ]
    assert float(rows[1][2]) == pytest.approx(
        results(bench, "calls", "column4").eer["map"], abs=1e-3
    )
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_no_legend_covers_a_curve(random):
    is_target = np.arange(400) < 100
    curves = {
        f"_a long name of a system, number {n}": Detection(
            random.normal(n * is_target), is_target
        ).rates
        for n in range(8)
    }
    figure = Figure(layout="constrained")
    plots.det(figure, {"a": curves, "b": curves}, CostOptions())
    figure.draw_without_rendering()
    [legend] = figure.legends
    box = legend.get_window_extent()
    assert len(legend.texts) == 8 and box.x0 >= 0 and box.x1 <= figure.bbox.x1
    assert not any(box.overlaps(axes.get_tightbbox()) for axes in figure.axes)


def test_true_ratios_lie_on_the_diagonal(random):
    is_target = np.arange(200_000) < 50_000
    ratios = random.normal(np.where(is_target, 2, -2), 2)  # The variance is twice the mean.
    stated, observed = observed_ratios(ratios, is_target)
    np.testing.assert_allclose(observed[abs(stated) < 4], stated[abs(stated) < 4], atol=0.2)


def test_ranges_of_length_hold_every_trial_once():
    seconds = np.repeat([1.0, 3, 5, 9, 200], [10, 60, 50, 80, 6])
    ranges = length_ranges(seconds, np.arange(len(seconds)) % 2 == 0)
    assert {name: rows.sum() for name, rows in ranges.items()} == {
        "under 4 s": 70,
        "4-8 s": 50,
        "8 s or more": 86,
    }


def test_a_variant_after_another_adapter_gives_a_report(copied):
    write(copied.folder / "conf/variants/small/ubm.conf", "--num-gauss=8\n")
    copied.run("--stage", 6, "--stop-stage", 7, "--adapter", "mve")
    copied.run("--variant", "small")
    assert {"map+mve", "small+map+lr-mvse"} <= set(table(copied, "overview").System)
    assert set(table(copied, "times").System) == {"map+lr-mvse", "map+mve"}


def test_doubts_about_the_labels_never_strengthen_the_headline():
    findings = SimpleNamespace(key=SimpleNamespace(people=40))
    assert ": not significant" in headline._significance(findings, [-1, -2, 1], True)
    assert "only if the labels" in headline._significance(findings, [-2, -3, -1], True)
    findings.key.people = 9
    assert "too few speakers" in headline._significance(findings, [-2, -3, -1], False)


def test_a_tie_opens_with_a_count():
    findings = SimpleNamespace(
        ranking=["a", "b"],
        systems={"a": SimpleNamespace(swept=()), "b": None},
        key=SimpleNamespace(people=40),
        row=lambda name: {"min_dcf": 0.01, "eer": 2, "targets": 50},
        baseline=lambda name: "b",
        against_baselines=lambda metric: {"a": None},
    )
    first, names, caution = headline.answer(findings, labels_in_doubt=False)
    assert first == "2 systems tie for the lowest minDCF: 0.0100."
    assert "a, b" in names and "1 miss in 50" in caution


def test_zero_has_no_sign_and_latex_has_minus_signs(bench):
    assert with_interval([1e-9, -2.24, -1e-9], "+.2f") == "0.00 [-2.24, 0.00]"
    latex = (bench.exp / "report/differences.tex").read_text()
    assert "$-$0." in latex and "lr-mvse" in latex and not re.search(r"-\d", latex)


def test_a_cap_is_said_where_it_is_shown(copied):
    copied.run("--sweep", "cohort.cohort-size=2,50", "--stop-stage", 7)
    copied.run("--stage", 6, "--negatives", 999)
    small, large = table(copied, "sweep-cohort.cohort-size").Remark
    assert not small and "only 6 speakers, and not 50" in large
    page = (copied.exp / "report.html").read_text()
    assert f"At 50: {large}" in html.unescape(page)
    assert "a system that asks for 999 is drawn at" in page


def test_a_sweep_takes_one_place_in_a_figure():
    swept = [Design(adapter="lr-mvse", swept=(f"cohort.cohort-size={n}",)) for n in range(6)]
    systems = {design.name: design for design in [*swept, Design(adapter="mve"), Design()]}
    findings = Findings(None, None, systems, {})
    findings.ranking = list(systems)
    assert findings.featured(6) == ["map", swept[0].name, "map+mve"]


def test_a_system_keeps_its_style_and_only_the_baseline_is_black():
    figures = [["a", "map", "b"], ["c", "b"], ["c", "a", *"defghij"]]
    styles = plots.share_styles(figures, "map")
    assert all(len({styles[label] for label in labels}) == len(labels) for labels in figures)
    colours = {}
    for labels in figures:
        figure = Figure()
        panels = {"minDCF": {label: [(1, 0.036), (2, 0.037)] for label in labels}}
        plots.lines(figure, plots.Axis("x"), panels, styles)
        [axes] = figure.axes
        for label, line in zip(labels, axes.lines, strict=True):
            assert colours.setdefault(label, line.get_color()) == line.get_color()
        assert axes.get_ylim()[0] == 0
    assert [label for label in colours if colours[label] == "#000000"] == ["map"]


def test_few_trials_get_few_bins_and_few_priors():
    few, many = np.arange(250) < 50, np.arange(90_000) < 4000
    assert (count_bins(few), count_bins(many)) == (14, 70)
    np.testing.assert_allclose(prior_log_odds(few, -2.3)[[0, -1]], [-3.3, np.log(5)])
    np.testing.assert_allclose(prior_log_odds(many, -2.3)[[0, -1]], [-7, 4])


@pytest.mark.parametrize(("wrong", "expected"), [(0, []), (1, ["map+lr-mvse"])])
def test_positives_are_drawn_only_where_there_are_some(tmp_path, wrong, expected):
    write(tmp_path / "history", f"ann 0 0.5 {wrong} 3\nann 1 0.1 0 0\n")
    findings = SimpleNamespace(
        map_with=lambda field: ["map+lr-mvse", "map+sim-lr-mvse"],
        models=lambda name: (tmp_path, None),
        label=str,
    )
    [figure] = papers._iterations(findings)
    *_, panels = figure.job
    assert list(panels.get("Mis-verified positives", [])) == expected
