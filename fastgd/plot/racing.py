"""Which optimizer gets to the target soonest, and which differences are real."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from fastgd._core import checks
from fastgd.plot._canvas import axes, key, legend, name_columns, name_rows
from fastgd.plot._intervals import interval, note, ratio_axis
from fastgd.plot._scales import Scale
from fastgd.plot._style import BLUE, GREY, INK, RED, styles
from fastgd.plot._text import literal, literals
from fastgd.sweeps.results import SweepResult

# For each standing: its words, its cell's colour and its marker.
_STANDINGS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "better": ("row is better", "#b9dcf2", {"marker": "^", "color": BLUE}),
    "worse": ("row is worse", "#f9d9c2", {"marker": "v", "color": RED}),
    "same": ("no difference that matters", "#d5d8de", {"marker": "_", "color": INK}),
    "unresolved": (
        "unresolved: no significant difference",
        "#f7f8fa",
        {"marker": "o", "color": GREY, "markerfacecolor": "none"},
    ),
}


def race(sweep: SweepResult, ax: Axes | None = None, *, by: str = "step", size: int | None = None) -> Axes:
    """Each optimizer's speedup over the baseline in reaching the target, ``by`` "step" or "time".

    Bars are 95% intervals. A hollow marker is a bound: the target lies beyond the longest run, or nearly so.
    """
    timed, setup = checks.one_of("by", by, ("step", "time")) == "time", sweep.setup
    ratio = "seconds_speedup" if timed else "speedup"
    rows = sweep.at(sweep.summary, size).sort_values(ratio, ascending=False, kind="stable")
    ratios, looks = rows[[f"{ratio}_low", ratio, f"{ratio}_high"]].to_numpy(float), styles(setup.optimizers)
    ax = axes(ax, f"speedup over {literal(setup.baseline, 14)}, in {'time' if timed else 'steps'}", "", "x")
    scale, bounds = (
        Scale.over([*ratios[ratios > 0], 0.9, 1.1], log=True),
        (ratios[:, 0] == 0) & (ratios[:, 2] < np.inf),
    )
    for position, (row, ends) in enumerate(zip(rows.itertuples(), ratios, strict=True)):
        if np.isnan(row.lr):
            note(ax, position, "diverged")
        elif np.isnan(ends[1]):
            note(ax, position, "not comparable" if np.isfinite(row.steps_to_target) else "not reached")
        else:
            interval(ax, position, ends, scale, looks[row.optimizer], filled=not bounds[position])
    ratio_axis(ax, scale)
    name_rows(ax, literals(rows.optimizer, 20), 22)
    if bounds.any():
        legend(ax, {"measured": key(marker="o"), "at most": key(marker="o", mfc="white")})
    return ax


def pairs(
    sweep: SweepResult, ax: Axes | None = None, *, measure: str = "steps", size: int | None = None
) -> Axes:
    """Every pair of optimizers compared, by "steps" to the target or by final "loss", the best first."""
    checks.one_of("measure", measure, ("steps", "loss"))
    rows, compared = sweep.at(sweep.summary, size), sweep.at(sweep.pairs, size)
    rows, compared = rows[rows.lr.notna()], compared[compared.measure == measure]
    if len(rows) < 2:
        raise ValueError("this figure needs two optimizers that did not diverge")
    if measure == "steps":
        rows = rows.sort_values("speedup", ascending=False, kind="stable")
    place, kinds = {name: i for i, name in enumerate(rows.optimizer)}, list(_STANDINGS)
    cells = np.full((len(place), len(place)), np.nan)
    for a, b, outcome in zip(compared.a, compared.b, compared.outcome, strict=True):
        if a in place and b in place:
            both = {"a": ("better", "worse"), "b": ("worse", "better")}.get(outcome, (outcome, outcome))
            cells[place[a], place[b]], cells[place[b], place[a]] = map(kinds.index, both)
    ax, keys = axes(ax, "", "", grid=None), {}
    colours, edges = (
        ListedColormap([colour for _, colour, _ in _STANDINGS.values()]),
        np.arange(len(place) + 1),
    )
    ax.pcolor(edges - 0.5, edges - 0.5, cells, cmap=colours, vmin=0, vmax=len(kinds), edgecolor="white", lw=1)
    for kind, (words, _, marker) in enumerate(_STANDINGS.values()):
        down, across = np.nonzero(cells == kind)
        ax.plot(across, down, linestyle="", markersize=min(7, 100 / len(place)), label=words, **marker)
        keys[words] = key(**marker)
    labels = literals(place, 20)
    ax.spines[:].set_visible(False)
    name_rows(ax, labels, 24)
    name_columns(ax, labels)
    legend(ax, keys, drop=8)
    return ax
