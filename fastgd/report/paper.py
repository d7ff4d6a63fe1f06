"""A suite's files for a paper: its figures as PDF, and every file as a download for its page."""

import io
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from fastgd import plot
from fastgd._core.spreadsheets import write_csv
from fastgd.plot._canvas import own_axes
from fastgd.report import svg
from fastgd.sweeps.suites.latex import ranking_table, with_proper_names
from fastgd.sweeps.suites.results import SuiteResult

# By file name: the title, the caption, and the function that draws it.
FIGURES: dict[str, tuple[str, str, Callable[..., Any]]] = {
    "scores.pdf": (
        "Scores",
        "A score of 1 means the fewest steps on every problem. Bars are 95% intervals.",
        plot.scores,
    ),
    "grid.pdf": (
        "Steps by problem",
        "Steps to the target, divided by the fewest on that problem: 1.0 is the fastest. A dash marks a "
        "missed target.",
        plot.grid,
    ),
    "profiles.pdf": (
        "Performance profiles",
        "The share of problems on which an optimizer is within a given factor of the fewest steps. Higher is "
        "better, and the score is a curve's mean height.",
        plot.profiles,
    ),
}
_TRUE_TYPE: Any = {"pdf.fonttype": 42}  # publishers refuse matplotlib's usual Type 3 fonts


class Download(NamedTuple):
    name: str
    description: str
    url: str  # it holds the file itself, so it works wherever the page is sent


def figures(suite: SuiteResult) -> dict[str, bytes]:
    """The PDFs of the tuned ranking by speed, by file name. There are none if no problem ranks speed."""
    if suite.grid.flat.all():
        return {}
    named, files = with_proper_names(suite), {}
    for name, (_, _, draw) in FIGURES.items():
        with matplotlib.rc_context(svg.SETTINGS | _TRUE_TYPE):
            figure, file = Figure(), io.BytesIO()
            draw(named, own_axes(figure))
            figure.savefig(file, format="pdf", metadata={"CreationDate": None})
        files[name] = file.getvalue()
    return files


def _csv(table: pd.DataFrame) -> str:
    write_csv(table, text := io.StringIO())
    return svg.data_url("text/csv", text.getvalue().encode(errors="replace"))


def downloads(suite: SuiteResult, pdfs: Mapping[str, bytes]) -> list[Download]:
    latex = svg.data_url("application/x-tex", ranking_table(suite).encode())
    return [
        Download(
            "ranking.tex", "The rankings as LaTeX tables, each one column wide. They need no package.", latex
        ),
        Download("ranking.csv", "The rankings, with a row for each optimizer.", _csv(suite.both_rankings)),
        Download("grid.csv", "Each optimizer's setting and results on each problem.", _csv(suite.grid)),
        *(
            Download(name, f"{FIGURES[name][0]}, as a vector figure.", svg.data_url("application/pdf", pdf))
            for name, pdf in pdfs.items()
        ),
    ]
