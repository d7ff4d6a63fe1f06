"""A suite as one HTML file, as a fragment for notebooks, and as figures for a paper."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import matplotlib
from matplotlib.figure import Figure

from fastgd import plot
from fastgd._core.files import replacing
from fastgd.plot._canvas import own_axes
from fastgd.report import page, svg, tables
from fastgd.report.page import Row, Section, Table
from fastgd.sweeps.pairs import STEPS_MARGIN
from fastgd.sweeps.race import MISS_FACTOR
from fastgd.sweeps.suites.folder import FIGURES
from fastgd.sweeps.suites.ranking import WORST_RATIO
from fastgd.sweeps.suites.results import SHARED, TITLES, TUNED, SuiteResult

_LEADS = {
    TUNED: "On each problem, each optimizer has the setting that was quickest in its tuning runs.",
    SHARED: "Each optimizer has the one setting that scored best over all the problems' tuning runs.",
}
_FIGURES: dict[str, tuple[Callable[..., Any], str]] = {
    "Scores": (plot.scores, "Bars are 95% intervals. A score of 1 means the fewest steps on every problem."),
    "Optimizers by problems": (plot.grid, "Steps to the target, over the fewest there. A dash is a miss."),
    "Performance profiles": (plot.profiles, "Higher is better. The score is a curve's mean height."),
}
_TRUE_TYPE: Any = {"pdf.fonttype": 42}  # publishers refuse matplotlib's usual Type 3 fonts


def _ranking(suite: SuiteResult, tuning: str) -> Table:
    (leader, cells), *rest = suite.text_rows(tuning).items()
    behind = suite.behind(leader, tuning)
    rows = [Row(leader, cells, "first", "best")]
    rows += [
        Row(name, own, *(("behind", "") if name in behind else ("unresolved", "near"))) for name, own in rest
    ]
    return Table("Optimizer", rows, [suite.legend])


def _seeds(suite: SuiteResult) -> str:
    names: dict[tuple[int, int], list[str]] = {}
    for name, sweep in suite.sweeps.items():
        names.setdefault((sweep.setup.seeds, sweep.setup.race_seeds), []).append(name)
    return " ".join(
        f"On {', '.join(alike)}: {tuning} to choose the settings, and {racing} fresh to race them."
        for (tuning, racing), alike in names.items()
    )


def _method(suite: SuiteResult) -> Section:
    setup = next(iter(suite.sweeps.values())).setup
    terms = {
        "Steps": "Each problem gets a sweep of its own. Its steps are those of its race to the "
        f"target loss, which {suite.baseline} sets unless it is given or the least possible loss is known.",
        "Score": f"AlgoPerf's. On a problem, the fewest steps earn 1, and {WORST_RATIO} times as many or a "
        "miss earn 0, with a straight line between. The mean depends on who else is entered.",
        "Seeds": _seeds(suite),
        "Interval": "A 95% t interval over the problems, widened a little so that a few which agree don't "
        "look certain. It takes them as drawn at random from problems of their kind.",
        "Badges": "Each optimizer's score beside the first's, paired by problem, allowing for all the pairs.",
        "Speedups": f"Geometric means over the problems. A miss counts as {MISS_FACTOR} whole runs. Seconds "
        "are steps times the time of a step in a single run, and are left out for a rule that runs on NumPy.",
        "Wins and losses": f"A speedup over {suite.baseline} whose 95% interval excludes 1, and which is "
        f"more than {STEPS_MARGIN - 1:.0%} from it. Anything else is a draw.",
        "Machine": "; ".join(f"{name} {value}" for name, value in setup.environment.items()),
    }
    return Section("method", "Method", terms=terms)


def write(suite: SuiteResult, path: Path, links: Mapping[str, Path]) -> Path:
    """Write the report, whole or not at all."""
    sections = [
        Section(
            tuning,
            title,
            _LEADS[tuning],
            tables=[_ranking(suite, tuning)],
            charts=[
                svg.chart(f"{name}, {tuning}", caption, draw, suite, shared=tuning == SHARED)
                for name, (draw, caption) in _FIGURES.items()
            ],
        )
        for tuning, title in TITLES.items()
    ]
    problems = [
        {
            "name": name,
            "setup": sweep.setup,
            "tables": [tables.race(sweep)],
            "link": quote(os.fsencode(Path(os.path.relpath(links[name], path.parent)).as_posix()))
            if name in links
            else "",
        }
        for name, sweep in suite.sweeps.items()
    ]
    return page.write_page(
        path,
        "suite.html",
        title=f"Optimizers compared on {len(problems)} problem{'s' if len(problems) > 1 else ''}",
        description=f"{suite.runs:,} runs, on {', '.join(suite.sweeps)}",
        verdict=suite.verdict,
        sections=sections,
        problems=problems,
        method=_method(suite),
    )


def write_figures(suite: SuiteResult, folder: Path) -> list[Path]:
    """Those of the tuned ranking, as PDF."""
    for name, (draw, _) in zip(FIGURES, _FIGURES.values(), strict=True):
        with matplotlib.rc_context(svg.SETTINGS | _TRUE_TYPE), replacing(folder / name) as draft:
            figure = Figure()
            draw(suite, own_axes(figure))
            figure.savefig(draft, format="pdf", metadata={"CreationDate": None})
    return [folder / name for name in FIGURES]


def notebook_view(suite: SuiteResult) -> str:
    """The verdict and both rankings."""
    return page.render(
        "notebook.html", verdict=suite.verdict, tables=[_ranking(suite, each) for each in TITLES]
    )
