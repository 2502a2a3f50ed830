"""Write the report's files."""

from dfasv.evaluation.report import page, plots
from dfasv.evaluation.report.figures import figures
from dfasv.evaluation.report.findings import Findings
from dfasv.evaluation.report.tables import tables
from dfasv.formats.files import replacing, write_text
from dfasv.formats.result_tables import as_latex, as_markdown, as_tsv
from dfasv.maths.metrics import CostOptions
from dfasv.pipeline.inspector import Inspector
from dfasv.pipeline.output import Output
from dfasv.systems.design import Design

NO_METRICS = "The trials lack target or nontarget labels, so there are scores and no metrics"


def write_report(
    output: Output, inspector: Inspector, names: list[str], left_out: list[str]
) -> str:
    """Returns the summary for the terminal."""
    experiment = inspector.experiment
    measured = {name: inspector.require(experiment.metrics(name)) for name in names}
    made_from = {name: inspector.require(experiment.scores(name)).arguments for name in names}
    systems = {name: Design.from_record(fields) for name, fields in made_from.items()}
    models = {}
    for name in names:
        made = inspector.lineage([experiment.scores(name)])
        if own := [folder for folder in made if experiment.role_of(folder) == "models"]:
            models[name] = own[0]
    costs = measured[names[0]].settings(CostOptions)
    findings = Findings(experiment, systems, measured, costs, models)
    stamps = inspector.lineage([experiment.data, *map(experiment.metrics, names)])
    write_text(output.file("results.tsv"), as_tsv(findings.results))

    shown, drawn = [], []
    answer = [f"{NO_METRICS}: {', '.join(names)}."]
    if len(findings.results):
        import matplotlib.figure  # noqa: F401 (once, before the workers fork)

        answer, drawn = findings.answer(), list(figures(findings, inspector))
        answer += stamps[experiment.data].notes["cautions"]
        shown = [table for table in tables(findings, inspector) if len(table.cells)]
    for table in shown:
        for suffix, convert in (("tsv", as_tsv), ("md", as_markdown), ("tex", as_latex)):
            write_text(output.file(f"report/{table.name}.{suffix}"), convert(table.cells))
    pictures = output.runner.map(plots.render, [figure.job for figure in drawn])
    for figure, files in zip(drawn, pictures, strict=True):
        for suffix, content in zip(("png", "pdf"), files, strict=True):
            with replacing(output.file(f"report/{figure.name}.{suffix}")) as stream:
                stream.write(content)
    pngs = [(figure, png) for figure, (png, _) in zip(drawn, pictures, strict=True)]
    remarks = page.remarks(stamps) + left_out
    parts = {"answer": answer, "tables": shown, "figures": pngs, "remarks": remarks}
    write_text(output.file("report.html"), page.render(inspector, stamps, **parts))
    overview = [table.cells.to_string(index=False) for table in shown[:1]]
    synthetic = ["The voices are synthetic."] * stamps[experiment.data].notes["synthetic"]
    return "\n".join([*overview, "", *answer, *synthetic])
