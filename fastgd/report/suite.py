"""A suite's report as one HTML file, and as a fragment for notebooks."""

import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

from fastgd import plot
from fastgd._core.text import counted, sentences
from fastgd.plot._canvas import MOST_LINES
from fastgd.report import page, paper, tables
from fastgd.report.opening import differences
from fastgd.report.page import Opening, Row, Section, Table
from fastgd.report.sections import frontier, speedup, target, workload
from fastgd.report.svg import Chart, chart
from fastgd.stats.frontier import GAIN
from fastgd.sweeps.results import SLOWEST, SweepResult
from fastgd.sweeps.suites.ranking import WORST_RATIO
from fastgd.sweeps.suites.results import SHARED, SHOWN, TUNED, SuiteResult
from fastgd.sweeps.verdict import ratio_text, verdict

# For each tuning and measure: its section's key, its name in the contents, and its lead.
_RANKINGS = {
    (TUNED, "steps"): (
        "speed",
        "Ranking by speed",
        "Which needs the fewest steps to reach the target, if it is tuned for each problem and run length?",
    ),
    (TUNED, "loss"): (
        "loss",
        "Ranking by final loss",
        "Which has the lowest validation loss after the longest run, if it is tuned for each problem?",
    ),
    (SHARED, "steps"): (
        "shared",
        "Ranking without retuning",
        "Which needs the fewest steps if it can't be tuned for each problem? Of the settings with which an "
        "optimizer reached each problem's target soonest, it keeps the one that does best over all of them.",
    ),
}
_OPTIMIZERS_ACROSS = 6  # in a table of wins and losses; more would not fit the page
_OUTCOMES = {"win": "won", "draw": "drew", "loss": "lost"}
_TONES = {"win": "near", "loss": "bad"}


def problem_key(suite: SuiteResult, name: str) -> str:
    """The anchor of a problem's section. It is a number, since the name may be any text."""
    return f"problem-{list(suite.sweeps).index(name) + 1}"


def _shown(suite: SuiteResult) -> list[tuple[str, str]]:
    return [(tuning, measure) for tuning, measure in SHOWN if measure == "loss" or not suite.grid.flat.all()]


def _standings(suite: SuiteResult, tuning: str, measure: str) -> Chart:
    title, better = ("Final loss", "left") if measure == "loss" else ("Speedup", "right")
    title += f", with {'one setting for all problems' if tuning == SHARED else 'tuning for each problem'}"
    caption = (
        f"Further {better} is better. Markers are geometric means over the problems, with 95% intervals."
    )
    return chart(title, caption, plot.standings, suite, measure=measure, shared=tuning == SHARED)


def _opening(suite: SuiteResult) -> Opening:
    tuning, measure = _shown(suite)[0]
    first, *_ = names = list(suite.text_rows(tuning, measure))
    count = len(suite.sweeps) - (len(suite.flat_problems) if measure == "steps" else 0)
    leads = "needs the fewest steps" if measure == "steps" else "ends with the lowest loss"
    certainty = sentences(
        f"On average over {counted(count, 'problem')}, {first} {leads}.",
        differences(first, names, lambda other: suite.standing(other, first, tuning, measure)),
    )
    if measure == "steps" and not suite.ranking.reached.iloc[0]:
        certainty = "No optimizer reached a target."
    return Opening(suite.verdict[0], "", certainty, _standings(suite, tuning, measure), suite.verdict[1:])


def _searches(suite: SuiteResult) -> set[str]:
    return {sweep.setup.method["Tuning"] for sweep in suite.sweeps.values()}


def _terms(suite: SuiteResult) -> Section:
    baseline, (search, *others) = suite.baseline, _searches(suite)
    terms = {
        "Baseline": f"{baseline}. Speedups, final losses, wins and losses are all relative to it.",
        "Search": "Each optimizer is tuned separately for each problem and for several run lengths. "
        + ("Each problem's section gives its budget." if others else search),
        "Target": f"Each problem has its own. Unless you gave one, it is the validation loss of {baseline} "
        f"at the longest run length from which a doubling still clearly lowers that loss by {GAIN:.0%}. "
        "A problem with no such length is left out of the rankings by speed.",
        "Steps": "The run length at which an optimizer's final validation loss first falls to the target.",
        "Speedup": f"The steps of {baseline} divided by the optimizer's, so above 1× is faster. "
        f"A missed target counts as {SLOWEST} times the steps of {baseline}.",
        "In seconds": "The speedup in time, which includes the cost of a step in a single run. It is left "
        "out for an optimizer that is not compiled.",
        "Final loss": f"The validation loss after the longest run, divided by that of {baseline}, so below "
        "1× is better. Where the least possible loss is known, both are measured above it.",
        "W–D–L": f"Wins, draws and losses. An optimizer wins a problem if it is significantly better than "
        f"{baseline} there, and loses if it is significantly worse. Anything else is a draw.",
        "Score": "As in the AlgoPerf benchmark. On each problem the fewest steps earn 1, and the score falls "
        f"linearly to 0 at {WORST_RATIO} times as many. The mean depends on which optimizers are entered.",
        "Reached": "The number of problems on which the optimizer reached the target.",
        "Intervals": "Brackets and bars are 95% t intervals over the problems, which are taken as a random "
        "sample of their kind.",
        "Badges": tables.BADGES_NOTE,
    }
    return Section("terms", "What the terms mean", terms=terms)


def _ranking(suite: SuiteResult, tuning: str, measure: str) -> Table:
    texts = suite.text_rows(tuning, measure)
    first, rows = next(iter(texts)), []
    for name, cells in texts.items():
        badge = (
            ("first", "best")
            if name == first
            else tables.BADGES[suite.standing(name, first, tuning, measure)]
        )
        rows.append(Row(name, {heading: cells[heading] for heading in cells if heading != "Setting"}, *badge))
    return Table("Optimizer", rows, [suite.legend])


def _by_problem(suite: SuiteResult, tuning: str, measure: str) -> Iterator[Table]:
    """Wins and losses against the baseline, for a few optimizers at a time."""
    cells, of_loss = suite.cells(tuning), measure == "loss"
    cells, texts, tones = cells if of_loss else cells[~cells.flat], {}, {}
    for cell in cells.itertuples():
        ratio, outcome = (cell.loss_ratio, cell.loss_outcome) if of_loss else (cell.speedup, cell.outcome)
        figure = "not reached" if not of_loss and cell.steps == math.inf else ratio_text(ratio, ratio, ratio)
        texts[cell.problem, cell.optimizer] = f"{_OUTCOMES[outcome]}: {figure}"
        tones[cell.problem, cell.optimizer] = _TONES.get(outcome, "")
    names = [name for name in suite.text_rows(tuning, measure) if name != suite.baseline]
    note = (
        f"Each cell has the outcome against {suite.baseline}, and the "
        f"{'ratio of final losses' if of_loss else 'speedup in steps'}. A draw means that no significant "
        "difference was found, however large the ratio."
    )
    for first in range(0, len(names), _OPTIMIZERS_ACROSS):
        some = names[first : first + _OPTIMIZERS_ACROSS]
        rows = [
            Row(
                problem,
                {name: texts[problem, name] for name in some},
                link=f"#{problem_key(suite, problem)}",
                cell_tones={name: tones[problem, name] for name in some},
            )
            for problem in cells.problem.unique()
        ]
        yield Table("Wins and losses by problem", rows, [note] if some[-1] == names[-1] else [])


def _ranking_section(suite: SuiteResult, tuning: str, measure: str) -> Section:
    shared, (key, _, lead) = tuning == SHARED, _RANKINGS[tuning, measure]
    in_opening = (tuning, measure) == _shown(suite)[0]
    charts = [] if in_opening else [_standings(suite, tuning, measure)]
    for title, caption, draw in paper.FIGURES.values() if measure == "steps" else ():
        charts.append(
            chart(f"{title}, {'one setting' if shared else 'tuned'}", caption, draw, suite, shared=shared)
        )
    shown = [_ranking(suite, tuning, measure), *_by_problem(suite, tuning, measure)]
    if shared:
        heading = "Learning rate, schedule and other settings"
        settings = [Row(name, {heading: cells["Setting"]}) for name, cells in suite.text_rows(tuning).items()]
        shown.append(Table("Optimizer", settings, prose=True))
    return Section(key, SHOWN[tuning, measure], lead, shown, charts)


def _index(suite: SuiteResult) -> Section:
    rows = [
        Row(
            name,
            {"What it is": sweep.setup.description},
            "final loss only" if name in suite.flat_problems else "",
            link=f"#{problem_key(suite, name)}",
        )
        for name, sweep in suite.sweeps.items()
    ]
    note = (
        "Each problem's results follow. A longer report, with learning-rate curves and pictures, takes more "
        "runs: repeat the command with --report all, and each problem here links to its own."
    )
    return Section("problems", "The problems", tables=[Table("Problem", rows, [note], prose=True)])


def _problem(suite: SuiteResult, name: str, sweep: SweepResult) -> Section:
    setup, found = sweep.setup, verdict(sweep)
    if len(setup.optimizers) <= MOST_LINES:
        charts = list(frontier(sweep, f"{name}: loss against steps"))
    else:  # the frontier would take a panel for each optimizer, which is slow to draw
        charts = list(speedup(sweep, f"{name}: speedup in steps"))
    terms = workload(setup)
    if len(_searches(suite)) > 1:
        terms["Search"] = setup.method["Tuning"]
    return Section(
        problem_key(suite, name),
        name,
        f"{setup.description}. {target(sweep)}",
        [table for table in (tables.race(sweep), tables.ending(sweep)) if table.rows],
        charts,
        terms,
        points=list(filter(None, [found.ending or found.advice, found.speed, found.cautions, *setup.notes])),
    )


def _address(file: Path, source: Path) -> str:
    return quote(os.fsencode(Path(os.path.relpath(file, source.parent)).as_posix()))


def write(suite: SuiteResult, path: Path, links: Mapping[str, Path], figures: Mapping[str, bytes]) -> Path:
    """Write the page. ``links`` has problems' full reports, and ``figures`` the PDFs for a paper."""
    environment = next(iter(suite.sweeps.values())).setup.environment
    contents = {
        "terms": "What the terms mean",
        **dict(_RANKINGS[each][:2] for each in _shown(suite)),
        "versions": "Versions and hardware",
        "files": "Files for a paper",
        "problems": "The problems",
    }
    source = page.encoded(
        "suite.html",
        title=f"Optimizers compared on {counted(len(suite.sweeps), 'problem')}",
        description=f"{suite.runs:,} runs, on {', '.join(suite.sweeps)}",
        opening=_opening(suite),
        contents=contents,
        sections=[
            _terms(suite),
            *(_ranking_section(suite, *each) for each in _shown(suite)),
            Section("versions", contents["versions"], terms=environment),
        ],
        files=paper.downloads(suite, figures),
        index=_index(suite),
        problems=[
            (_problem(suite, name, sweep), _address(links[name], path) if name in links else "")
            for name, sweep in suite.sweeps.items()
        ],
    )
    return page.write_page(path, source)


def notebook_view(suite: SuiteResult) -> str:
    """The verdict and the rankings."""
    shown = [_ranking(suite, *each)._replace(heading=SHOWN[each]) for each in _shown(suite)]
    return page.render("notebook.html", verdict=suite.verdict, tables=shown)
