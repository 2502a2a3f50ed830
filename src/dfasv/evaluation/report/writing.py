"""Put the report together, and write its files."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from dfasv.evaluation import plots
from dfasv.evaluation.report import errors, figures, headline, page, tables
from dfasv.evaluation.report.findings import Findings
from dfasv.evaluation.report.papers import papers
from dfasv.evaluation.report.parts import Figure, Section, Table
from dfasv.evaluation.report.sweeps import over_seeds, sweeps
from dfasv.formats.corpora.folders import ONE_FOLDER_EACH
from dfasv.formats.files import replacing, write_text
from dfasv.formats.result_tables import as_latex, as_markdown, as_tsv
from dfasv.pipeline.experiment import MAIN
from dfasv.pipeline.inspector import Inspector
from dfasv.pipeline.options import SPLIT_SEED
from dfasv.pipeline.output import Output

NO_METRICS = "The trials lack target or nontarget labels, so there are scores and no metrics"
NAMING_COLUMNS = ("System", "Swept system", "Against", "First", "Second")
MINUS = re.compile(r"(?<=[ (}])-(?=\d+\.\d)")  # In LaTeX, it starts a cell or follows a bracket.
ID_COLUMNS = ("Model", "Test")
ON_THE_TERMINAL = ("overview", "conditions", "sweep-")


def write_report(
    output: Output,
    inspector: Inspector,
    names: dict[str, list[str]],
    labels: dict[str, str],
    notes: list[str],
    splits: list[dict[str, Any]],
) -> str:
    """Write the report's files, and return the summary for the terminal.

    `names` has each condition's fresh systems, and `splits` their results on other splits of the
    speakers.
    """
    experiment = inspector.experiment
    every = [Findings.of(inspector, experiment.condition(c), names[c]) for c in names]
    measured = [findings for findings in every if findings.has_metrics]
    main, *others = every
    # Without any metrics, the main condition still gives results.tsv its header.
    results = pd.concat([findings.results() for findings in measured or [main]])
    write_text(output.file("results.tsv"), as_tsv(results))
    metrics = [
        experiment.metrics(name, condition) for condition in names for name in names[condition]
    ]
    stamps = inspector.lineage([experiment.data, *metrics])
    is_synthetic = stamps[experiment.data].notes["synthetic"]

    warnings, sections = [], []
    answer = [f"{NO_METRICS}: {', '.join(names[MAIN])}."]
    if measured:
        if not is_synthetic:  # Made-up voices may well coincide, and their labels are right.
            warnings = _warnings(measured)
        answer = headline.answer(measured[0], labels_in_doubt=bool(warnings))
        first = measured[0].condition.name
        if first != MAIN:
            answer.append(
                f"These are the results under {first}, as the main trials have no labels."
            )
        for caution in stamps[experiment.data].notes["cautions"]:
            if caution.endswith(ONE_FOLDER_EACH):  # This one doubts the labels.
                warnings.append(main.as_named(caution))
            else:
                answer.append(caution)
        sections = _without_empty_parts(_sections(measured, labels, splits))
    unlabelled = [findings.condition.name for findings in others if not findings.has_metrics]
    notes = notes + [f"{NO_METRICS} under {condition}." for condition in unlabelled]

    for table in _tables(sections):  # These files are for scripts, so they keep the ids.
        write_text(output.file(f"report/{table.name}.tsv"), as_tsv(table.cells))
    sections = [_with_names(section, main) for section in sections]
    parts = [part for section in sections for part in section.parts]
    listed = _tables(sections)
    for table in listed:
        _write_for_readers(output, table, labels)
    drawn = [part for part in parts if isinstance(part, Figure)]
    pictures = _write_figures(output, drawn, black=labels.get("map", "map"))
    content = {"warnings": warnings, "answer": answer, "sections": sections, "pictures": pictures}
    text = page.render(inspector, stamps, remarks=page.remarks(stamps) + notes, **content)
    write_text(output.file("report.html"), text)

    printed = [_as_text(table) for table in listed if table.name.startswith(ON_THE_TERMINAL)]
    if is_synthetic:
        answer = [*answer, "The voices are synthetic."]
    paragraphs = ["\n".join(warnings), *printed, "\n".join(answer)]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def _warnings(measured: list[Findings]) -> list[str]:
    """A degraded condition has the main one's labels, so it is not looked at again."""
    labelled = (findings for findings in measured if not findings.condition.test.degradation)
    return [line for findings in labelled for line in headline.same_person_warning(findings)]


def _sections(
    measured: list[Findings], labels: dict[str, str], splits: list[dict[str, Any]]
) -> Iterator[Section]:
    """Tables hold every system. Figures hold those that the user chose, if any were."""
    main, *others = measured
    shown = main.only(labels)
    results: list[Table | Figure] = [tables.overview(main)]
    if others:
        results.append(tables.by_condition(measured))
    results += [tables.by_subset(main), figures.det(shown)]
    if others:
        drawn = [findings.only(labels) for findings in measured]
        results.append(figures.det_by_condition([each for each in drawn if each.systems]))
    results += [*figures.ranking(shown), tables.differences(main)]
    yield Section("Results", results)
    over_splits = [over_seeds(SPLIT_SEED, pd.DataFrame(splits))] if splits else []
    yield Section("Sweeps", [*over_splits, *sweeps(main, shown)])
    yield Section("Thresholds and errors", [*_errors(main, shown), figures.distributions(shown)])
    yield Section("Calibration", list(figures.calibration(shown)))
    yield Section("As in the papers", list(papers(main, shown)))
    for findings in others:
        own = [tables.overview(findings), tables.by_subset(findings), tables.differences(findings)]
        own += _errors(findings, findings.only(labels))
        name = findings.condition.name
        moved = [table._replace(name=f"under-{name}/{table.name}") for table in own]
        yield Section(f"Under {name}", moved, folded=True)


def _errors(findings: Findings, shown: Findings) -> Iterator[Table]:
    speech = errors.Speech(findings)
    best = shown.ranking[0] if shown.ranking else findings.ranking[0]
    yield tables.operating_points(findings)
    yield from errors.by_length(findings, speech)
    yield from errors.worst_trials(findings, speech, best)
    yield errors.hardest_models(findings, best)


def _without_empty_parts(sections: Iterator[Section]) -> list[Section]:
    kept = []
    for section in sections:
        parts = [part for part in section.parts if isinstance(part, Figure) or len(part.cells)]
        if parts:
            kept.append(section._replace(parts=parts))
    return kept


def _tables(sections: list[Section]) -> list[Table]:
    return [part for section in sections for part in section.parts if isinstance(part, Table)]


def _with_names(section: Section, findings: Findings) -> Section:
    """The section with the user's own names in place of the ids in its tables."""
    parts: list[Table | Figure] = []
    for part in section.parts:
        if isinstance(part, Table):
            columns = [column for column in ID_COLUMNS if column in part.cells]
            names = {column: part.cells[column].map(findings.as_named) for column in columns}
            parts.append(part._replace(cells=part.cells.assign(**names)))
        else:
            parts.append(part)
    return section._replace(parts=parts)


def _as_text(table: Table) -> str:
    text = table.cells.to_string(index=False)
    return text if table.name == "overview" else f"{table.title}. {table.caption}\n{text}"


def for_a_paper(cells: pd.DataFrame, labels: dict[str, str]) -> pd.DataFrame:
    """The rows of the chosen systems, in the order and under the names that the user gave."""
    if not labels:
        return cells
    for column in ("System", "Second"):
        if column in cells:
            places = cells[column].map({name: place for place, name in enumerate(labels)})
            chosen = places.dropna()  # A system that was not chosen has no place.
            cells = cells.loc[chosen.sort_values(kind="stable").index]
    return cells.replace({column: labels for column in NAMING_COLUMNS if column in cells})


def _write_for_readers(output: Output, table: Table, labels: dict[str, str]) -> None:
    write_text(output.file(f"report/{table.name}.md"), as_markdown(table.cells))
    latex = as_latex(for_a_paper(table.cells, labels))
    write_text(output.file(f"report/{table.name}.tex"), MINUS.sub("$-$", latex))


def _write_figures(output: Output, drawn: list[Figure], black: str) -> dict[str, bytes]:
    """Returns each figure's PNG, by its name. `black` is the label of the system drawn in black."""
    if drawn:
        import matplotlib.figure  # noqa: F401 (It is imported once, before the workers fork.)
    pictures = {}
    styles = plots.share_styles([figure.series for figure in drawn], black)
    jobs = [(*figure.job, styles) if figure.series else figure.job for figure in drawn]
    rendered = output.runner.map(plots.render, jobs)
    for figure, files in zip(drawn, rendered, strict=True):
        pictures[figure.name] = files["png"]
        for suffix, content in files.items():
            with replacing(output.file(f"report/{figure.name}.{suffix}")) as stream:
                stream.write(content)
    return pictures
