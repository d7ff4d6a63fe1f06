"""Fitting a line: the candidates, and the cost as a function of slope and intercept."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.plot._canvas import axes, keys_of, legend, make_space
from fastgd.plot._scales import Scale
from fastgd.plot._style import INK, SERIES, styles
from fastgd.plot._text import number
from fastgd.plot.landscapes import Paths, contours, curve, draw_paths, start_key, visited
from fastgd.reference import line_ssr, line_ssr_surface

_COST = "sum of squared residuals"


def _points(x: Any, y: Any) -> tuple[Array, Array]:
    x, y = (checks.vector(name, values).astype(np.float64) for name, values in (("x", x), ("y", y)))
    checks.same_rows("y", y, "x", x)
    return x, y


def exact_line(x: Array, y: Array) -> Array:
    """The slope and intercept of least cost."""
    return np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), y)[0]


def _region(x: Array, y: Array, paths: Mapping[str, Array], count: int) -> tuple[Array, Array]:
    """Slopes and intercepts around the origin, the best line, and the paths."""
    seen = [np.zeros((1, 2)), exact_line(x, y)[None], *paths.values()]
    low, high = np.nanmin(np.vstack(seen), axis=0), np.nanmax(np.vstack(seen), axis=0)
    margin = 0.25 * np.where(high > low, high - low, 1)
    slopes, intercepts = np.linspace(low - margin, high + margin, count).T
    return slopes.copy(), intercepts.copy()


def _costs(x: Array, y: Array, path: Array) -> Array:
    return np.square(path[:, :1] * x + path[:, 1:] - y).sum(axis=1)


def _until_lost(x: Array, y: Array, paths: Paths | None) -> dict[str, Array]:
    """Each path up to where it blows up, which would dwarf the rest."""
    kept = {}
    for name, path in visited(paths, 2).items():
        costs = _costs(x, y, path)
        kept[name] = path[: max(1, np.logical_and.accumulate(costs <= 20 * costs[0]).sum())]
    return kept


def lines(x: Any, y: Any, candidates: Any, ax: Axes | None = None, *, residuals: bool = True) -> Axes:
    """Lines over points, with their residuals.

    candidates: a list of (slope, intercept), or a dict of them by optimizer.
    """
    x, y = _points(x, y)
    if isinstance(candidates, Mapping):
        looks = {name: style.line(marker="") for name, style in styles(candidates).items()}
    else:
        candidates = {
            f"slope {number(slope)}: cost {number(line_ssr(x, y, slope, intercept))}": (slope, intercept)
            for slope, intercept in candidates
        }
        looks = {name: {"color": SERIES[i % len(SERIES)]} for i, name in enumerate(candidates)}
    ax, span, entries = axes(ax, "x", "y"), np.array(Scale.over(x, log=False)[:2]), {}
    for turn, (name, (slope, intercept)) in enumerate(candidates.items()):
        (entries[name],) = ax.plot(span, slope * span + intercept, **looks[name])
        if residuals:
            # Side by side, so that none hides another.
            beside = x + 0.006 * np.ptp(span) * (turn - (len(candidates) - 1) / 2)
            ax.vlines(beside, y, slope * beside + intercept, color=looks[name]["color"], linewidth=0.8)
    ax.plot(x, y, "o", color=INK, markersize=5)
    Scale(*ax.get_xlim()).apply(ax, "x")
    Scale(*ax.get_ylim()).apply(ax)
    legend(ax, entries)
    return ax


def cost_over_slope(
    x: Any,
    y: Any,
    intercept: float,
    ax: Axes | None = None,
    *,
    slopes: Any = None,
    paths: Paths | None = None,
) -> Axes:
    """A line's cost against its slope, with the intercept held. paths: by name, the slopes visited."""
    x, y = _points(x, y)
    if slopes is None:
        best = x @ (y - intercept) / (x @ x or 1)
        slopes = best + 1.5 * (abs(best) or 1) * np.linspace(-1, 1, 200)
    slopes = checks.vector("slopes", slopes).astype(np.float64)
    ax = curve(slopes, line_ssr_surface(x, y, slopes, np.array([intercept], float))[:, 0], ax, paths=paths)
    ax.set(xlabel=f"slope, with the intercept held at {number(intercept)}", ylabel=_COST)
    return ax


def cost_contours(x: Any, y: Any, ax: Axes | None = None, *, paths: Paths | None = None) -> Axes:
    """The cost over slope and intercept, from above. paths: by name, rows of (slope, intercept)."""
    x, y = _points(x, y)
    kept = _until_lost(x, y, paths)
    slopes, intercepts = _region(x, y, kept, 150)
    costs = line_ssr_surface(x, y, slopes, intercepts).T
    ax = contours(slopes, intercepts, costs, ax, paths=kept, minima=[exact_line(x, y)])
    ax.set(xlabel="slope", ylabel="intercept")
    return ax


def cost_surface(x: Any, y: Any, ax: Axes | None = None, *, paths: Paths | None = None) -> Axes:
    """The cost over slope and intercept in three dimensions; ``ax`` needs ``projection="3d"``."""
    x, y = _points(x, y)
    kept = _until_lost(x, y, paths)
    slopes, intercepts = _region(x, y, kept, 21)
    space = axes(ax, "slope", "intercept", grid=None, projection="3d")
    space.computed_zorder = False  # or the surface would hide the paths that lie on it
    grid, costs = np.meshgrid(slopes, intercepts, indexing="ij"), line_ssr_surface(x, y, slopes, intercepts)
    space.plot_surface(
        *grid, costs, cmap="Greys_r", vmin=-1.5 * costs.max(), edgecolor="white", linewidth=0.2
    )
    raised = {name: np.column_stack([path, _costs(x, y, path)]) for name, path in kept.items()}
    draw_paths(space, raised, styles(raised))
    legend(space, keys_of(styles(raised)), start_key(raised))
    space.view_init(28, -70)
    space.locator_params(nbins=4)
    space.zaxis.set_major_formatter(FuncFormatter(number))
    space.tick_params(axis="z", pad=7)
    space.set_zlabel("cost", labelpad=14)
    space.set_box_aspect((4, 4, 2.8), zoom=1.05)
    make_space(space, inside=50, left=-50, right=40)
    return space
