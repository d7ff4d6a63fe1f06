"""Figures of a suite. ``shared=True`` shows one setting for all problems, in place of tuned ones."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import FuncFormatter

from fastgd._core import checks
from fastgd.plot._canvas import axes, label_ticks, legend, make_space, name_rows, panels
from fastgd.plot._intervals import interval, ratio_axis
from fastgd.plot._scales import Scale
from fastgd.plot._style import INK, PALE, SKY, SMALL, styles
from fastgd.plot._text import literal, literals, number, width
from fastgd.sweeps.suites.ranking import WORST_RATIO
from fastgd.sweeps.suites.results import SHARED, TUNED, SuiteResult

_SHADES = LinearSegmentedColormap.from_list("ratios", [SKY, "white"]).with_extremes(over=PALE)


def _ranking(suite: SuiteResult, shared: bool) -> pd.DataFrame:
    return suite.shared_ranking if shared else suite.ranking


def _ratios(suite: SuiteResult, shared: bool) -> pd.DataFrame:
    """Steps divided by the fewest: a row for each optimizer, best first, and a column for each problem."""
    table = suite.cells(SHARED if shared else TUNED).pivot(
        index="optimizer", columns="problem", values="ratio"
    )
    if not (ranked := [name for name in suite.sweeps if name not in suite.flat_problems]):
        raise ValueError("this figure needs a problem that can rank speed")
    return table.loc[_ranking(suite, shared).optimizer, ranked]


def scores(suite: SuiteResult, ax: Axes | None = None, *, shared: bool = False) -> Axes:
    """Each optimizer's score, with its 95% interval."""
    rows = _ranking(suite, shared)
    ax, looks = axes(ax, "score (1 is fastest everywhere)", "", "x"), styles(rows.optimizer)
    for position, row in enumerate(rows.itertuples()):
        look = looks[row.optimizer].line(linestyle="-", linewidth=2, markevery=[1], markersize=7)
        ax.plot([row.low, row.score, row.high], [position] * 3, **look)
    ax.set_xlim(-0.03, 1.03)
    label_ticks(ax.xaxis, [0, 0.25, 0.5, 0.75, 1], ["0", "0.25", "0.5", "0.75", "1"])
    name_rows(ax, literals(rows.optimizer, 20), 22)
    return ax


def standings(
    suite: SuiteResult, ax: Axes | None = None, *, measure: str = "steps", shared: bool = False
) -> Axes:
    """Each optimizer's speedup in "steps", or its final "loss", beside the baseline's, with 95% intervals."""
    of_loss = checks.one_of("measure", measure, ("steps", "loss")) == "loss"
    column, baseline = "loss_ratio" if of_loss else "speedup", literal(suite.baseline, 14)
    rows = _ranking(suite, shared).sort_values(column, ascending=of_loss, kind="stable")
    label = f"final loss relative to {baseline}" if of_loss else f"speedup over {baseline}, in steps"
    ax, looks, ratios = (
        axes(ax, label, "", "x"),
        styles(rows.optimizer),
        rows[[f"{column}_low", column, f"{column}_high"]],
    )
    # Over a few problems an interval can span many decades. It then runs off the axis.
    shown = ratios.clip(rows[column].min() / 10, rows[column].max() * 10)
    scale = Scale.over([*shown.to_numpy().ravel(), 0.9, 1.1], log=True)
    for position, (name, ends) in enumerate(zip(rows.optimizer, ratios.to_numpy(), strict=True)):
        interval(ax, position, ends, scale, looks[name])
    ratio_axis(ax, scale)
    name_rows(ax, literals(rows.optimizer, 20), 22)
    return ax


def profiles(suite: SuiteResult, ax: Axes | None = None, *, shared: bool = False) -> Axes:
    """The share of problems on which each optimizer is within a given factor of the fewest steps.

    These are performance profiles. An optimizer's score is the mean height of its curve.
    """
    ratios = _ratios(suite, shared)
    ax = axes(ax, "steps, relative to the fastest optimizer", "share of problems reached")
    drawn, keys = panels(ax, styles(ratios.index), suite.baseline)
    for panel, looks in drawn:
        for name, style in looks.items():
            own = ratios.loc[name].to_numpy(float)
            corners = np.unique([1, *own[own <= WORST_RATIO], WORST_RATIO])
            shares = (own <= corners[:, None]).mean(axis=1)
            panel.plot(corners, shares, drawstyle="steps-post", **style.line(markevery=[0, -1]))
        panel.set(xlim=(0.85, WORST_RATIO + 0.15), ylim=(-0.06, 1.06))
        label_ticks(panel.xaxis, range(1, WORST_RATIO + 1))
        panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{number(value)}×"))
        label_ticks(panel.yaxis, [0, 0.5, 1], ["0", "0.5", "1"])
    legend(ax, keys)
    return ax


def grid(suite: SuiteResult, ax: Axes | None = None, *, shared: bool = False) -> Axes:
    """Each optimizer's steps on each problem, divided by the fewest there. A dash marks a missed target."""
    table = _ratios(suite, shared)
    ratios, (down, across) = table.to_numpy(float), table.shape
    ax = axes(ax, "steps, relative to the fastest", "", grid=None)
    shades = np.where(np.isinf(ratios), WORST_RATIO + 1, ratios.clip(max=WORST_RATIO))
    edges = np.arange(across + 1) - 0.5, np.arange(down + 1) - 0.5
    ax.pcolor(*edges, shades, cmap=_SHADES, vmin=1, vmax=WORST_RATIO, edgecolor="white", lw=1)
    size = min(SMALL, 88 / across)
    for (row, column), ratio in np.ndenumerate(ratios):
        text = "–" if np.isinf(ratio) else f"{ratio:.1f}" if ratio < 9.95 else f"{ratio:.0f}"
        ax.text(column, row, text, ha="center", va="center", size=size, color=INK)
    ax.spines[:].set_visible(False)
    name_rows(ax, literals(table.index, 20), 20)
    labels = literals(table.columns, 18)
    ax.xaxis.tick_top()
    label_ticks(ax.xaxis, range(across), labels)
    ax.set_xlim(-0.5, across - 0.5)
    ax.tick_params(axis="x", length=0, labelrotation=90)
    make_space(ax, above=SMALL * max(map(width, labels)))
    return ax
