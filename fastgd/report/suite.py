"""A suite as one HTML file, as a fragment for notebooks, and as figures for a paper."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import matplotlib
from matplotlib.figure import Figure

from fastgd import plot
from fastgd._core.files import replacing
from fastgd._core.text import counted
from fastgd.plot._canvas import own_axes
from fastgd.report import page, svg, tables
from fastgd.report.page import Row, Section, Table
from fastgd.sweeps.results import SLOWEST
from fastgd.sweeps.suites.folder import FIGURES
from fastgd.sweeps.suites.ranking import WORST_RATIO
from fastgd.sweeps.suites.results import SHARED, SHOWN, TUNED, SuiteResult
from fastgd.sweeps.verdict import ratio_text

_LEADS = {
    TUNED: "On each problem, each optimizer is tuned for each run length.",
    SHARED: "Each optimizer has the one of its quick settings that did best over all the problems.",
}
_FIGURES: dict[str, tuple[Callable[..., Any], str]] = {
    "Scores": (plot.scores, "Bars are 95% intervals. A score of 1 means the fewest steps on every problem."),
    "Optimizers by problems": (plot.grid, "Steps to the target, over the fewest there. A dash is a miss."),
    "Performance profiles": (plot.profiles, "Higher is better. The score is a curve's mean height."),
}
_COLUMNS = 6
_TRUE_TYPE: Any = {"pdf.fonttype": 42}  # publishers refuse matplotlib's usual Type 3 fonts


def _ranking(suite: SuiteResult, tuning: str, measure: str) -> Table:
    texts, rows = suite.text_rows(tuning, measure), list[Row]()
    for name, cells in texts.items():
        badge = (
            tables.BADGES[suite.standing(name, rows[0].name, tuning, measure)] if rows else ("first", "best")
        )
        rows.append(Row(name, {heading: cells[heading] for heading in cells if heading != "Setting"}, *badge))
    return Table("Optimizer", rows, [suite.legend])


def _by_problem(suite: SuiteResult, tuning: str, measure: str) -> Iterator[Table]:
    """Wins and losses against the baseline, for a few optimizers at a time, so that they fit the page."""
    cells = suite.cells(tuning)
    cells, columns = (
        (cells, ["loss_ratio", "loss_outcome"])
        if measure == "loss"
        else (cells[~cells.flat], ["speedup", "outcome"])
    )
    texts = {
        (problem, name): f"{outcome}: "
        + ("not reached" if measure == "steps" and steps == math.inf else ratio_text(ratio, ratio, ratio))
        for problem, name, steps, ratio, outcome in cells[
            ["problem", "optimizer", "steps", *columns]
        ].to_numpy()
    }
    names = [name for name in suite.text_rows(tuning, measure) if name != suite.baseline]
    for first in range(0, len(names), _COLUMNS):
        rows = [
            Row(problem, {name: texts[problem, name] for name in names[first : first + _COLUMNS]})
            for problem in cells.problem.unique()
        ]
        yield Table(f"Beside {suite.baseline}, by problem", rows)


def _section(suite: SuiteResult, tuning: str, measure: str) -> Section:
    shared, of_loss = tuning == SHARED, measure == "loss"
    title, caption = (
        "Final loss" if of_loss else f"Speedup, {tuning}",
        "Bars are 95% intervals over the problems.",
    )
    charts = [svg.chart(title, caption, plot.standings, suite, measure=measure, shared=shared)]
    for name, (draw, caption) in () if of_loss else _FIGURES.items():
        charts.append(svg.chart(f"{name}, {tuning}", caption, draw, suite, shared=shared))
    shown = [_ranking(suite, tuning, measure), *_by_problem(suite, tuning, measure)]
    if shared:
        settings = [
            Row(name, {"Setting": cells["Setting"]}) for name, cells in suite.text_rows(tuning).items()
        ]
        shown.append(Table("Optimizer", settings, prose=True))
    return Section(measure if of_loss else tuning, SHOWN[tuning, measure], _LEADS[tuning], shown, charts)


def _shown(suite: SuiteResult) -> list[tuple[str, str]]:
    return [(tuning, measure) for tuning, measure in SHOWN if measure == "loss" or not suite.grid.flat.all()]


def _method(suite: SuiteResult) -> Section:
    setup = next(iter(suite.sweeps.values())).setup
    terms = {
        "Each problem": "Its own sweep tunes every optimizer for each of several run lengths. "
        "Its steps are where the loss at the end of such runs falls to its target.",
        "Tuning": setup.method["Tuning"],
        "Speedup": f"A miss counts as {SLOWEST} times the baseline's steps. Seconds are steps times the "
        "time of a step in a single run, and are left out for a rule that runs on NumPy.",
        "Score": f"AlgoPerf's. On a problem, the fewest steps earn 1, and {WORST_RATIO} times as many or a "
        "miss earn 0, with a straight line between. The mean depends on who else is entered.",
        "Intervals": "95% t intervals over the problems, taken as a random sample of their kind.",
        "Badges": "Each optimizer beside the first, paired by problem, allowing for all the pairs.",
        "Wins and losses": f"A problem's sweep finds the optimizer ahead of {suite.baseline}, or behind. "
        "Anything else is a draw.",
        "Machine": "; ".join(f"{name} {value}" for name, value in setup.environment.items()),
    }
    return Section("method", "Method", terms=terms)


def write(suite: SuiteResult, path: Path, links: Mapping[str, Path]) -> Path:
    """Write the report, whole or not at all."""
    problems = [
        {
            "name": name,
            "setup": sweep.setup,
            "tables": [tables.race(sweep), tables.ending(sweep)],
            "link": quote(os.fsencode(Path(os.path.relpath(links[name], path.parent)).as_posix()))
            if name in links
            else "",
        }
        for name, sweep in suite.sweeps.items()
    ]
    source = page.encoded(
        "suite.html",
        title=f"Optimizers compared on {counted(len(problems), 'problem')}",
        description=f"{suite.runs:,} runs, on {', '.join(suite.sweeps)}",
        verdict=suite.verdict,
        sections=[_section(suite, *each) for each in _shown(suite)],
        problems=problems,
        method=_method(suite),
    )
    return page.write_page(path, source)


def write_figures(suite: SuiteResult, folder: Path) -> list[Path]:
    """Those of the tuned ranking by speed, as PDF; none if no problem can rank speed."""
    if suite.grid.flat.all():
        return []
    for name, (draw, _) in zip(FIGURES, _FIGURES.values(), strict=True):
        with matplotlib.rc_context(svg.SETTINGS | _TRUE_TYPE), replacing(folder / name) as draft:
            figure = Figure()
            draw(suite, own_axes(figure))
            figure.savefig(draft, format="pdf", metadata={"CreationDate": None})
    return [folder / name for name in FIGURES]


def notebook_view(suite: SuiteResult) -> str:
    """The verdict and the rankings."""
    return page.render(
        "notebook.html", verdict=suite.verdict, tables=[_ranking(suite, *each) for each in _shown(suite)]
    )
