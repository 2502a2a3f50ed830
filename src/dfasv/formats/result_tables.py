"""Result tables as TSV, Markdown and LaTeX. Cells stay text in each."""

import re
from typing import Any

import pandas as pd

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
}


def _rows(table: pd.DataFrame) -> list[list[str]]:
    return [list(map(str, row)) for row in [table.columns, *table.itertuples(index=False)]]


def as_tsv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        formula = isinstance(cell, str) and re.match(r"[=@]|[+-](?![\d.%+\-, \[\]]*$)", cell)
        return f"'{cell}" if formula else cell

    return table.map(inert).to_csv(sep="\t", index=False, float_format="%.8g", lineterminator="\n")


def as_markdown(table: pd.DataFrame) -> str:
    def escaped(cell: str) -> str:
        return re.sub(r"([\\`*_<>|&$~!]|\](?=\())", r"\\\1", cell)

    header, *body = ([escaped(cell) for cell in row] for row in _rows(table))
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])


def as_latex(table: pd.DataFrame) -> str:
    def escaped(cell: str) -> str:
        return re.sub(r"[\\~^<>|\[&%$#_{}]", lambda mark: LATEX.get(mark[0], "\\" + mark[0]), cell)

    header, *body = (" & ".join(map(escaped, row)) + r" \\" for row in _rows(table))
    begin = rf"\begin{{tabular}}{{l{'r' * (len(table.columns) - 1)}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])
