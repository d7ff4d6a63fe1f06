"""Fitting a line: the candidates, and the cost as a function of slope and intercept."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.plot._canvas import axes, colours_on, keys_of, legend, make_space
from fastgd.plot._scales import Scale
from fastgd.plot._style import INK, MARKERS, SERIES, styles
from fastgd.plot._text import number
from fastgd.plot.landscapes import Paths, contours, curve, draw_paths, start_key, visited
from fastgd.reference import line_ssr, line_ssr_surface

_COST = "sum of squared residuals"
_DIVERGED = 20  # times the cost at the start, or of the zero line if that is higher
_POINTS = "_points"  # marks a data set among the lines of the axes; matplotlib leaves it out of legends


def _points(x: Any, y: Any) -> tuple[Array, Array]:
    x, y = (checks.vector(name, values).astype(np.float64) for name, values in (("x", x), ("y", y)))
    checks.same_rows("y", y, "x", x)
    return x, y


def exact_line(x: Array, y: Array) -> Array:
    """The slope and intercept of least cost."""
    return np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), y)[0]


def _grid(
    x: Array, y: Array, paths: Mapping[str, Array], count: int, slopes: Any, intercepts: Any
) -> tuple[Array, Array]:
    """The slopes and intercepts to draw. By default they cover the origin, the best line and the paths.

    Steps with a huge cost are left outside, since they would shrink the valley to a dot.
    """
    seen = np.vstack(
        [np.zeros(2), exact_line(x, y), *(path[_bounded(x, y, path)] for path in paths.values())]
    )
    low, high = np.nanmin(seen, axis=0), np.nanmax(seen, axis=0)
    margin = 0.25 * np.where(high > low, high - low, 1)
    around = np.linspace(low - margin, high + margin, count).T
    return (
        _increasing("slopes", around[0] if slopes is None else slopes),
        _increasing("intercepts", around[1] if intercepts is None else intercepts),
    )


def _increasing(name: str, values: Any) -> Array:
    values = checks.finite(name, checks.vector(name, values).astype(np.float64))
    if len(values) < 3 or (np.diff(values) <= 0).any():
        raise ValueError(f"{name} must be three or more increasing values, such as np.linspace(-2, 4, 50)")
    return values


def _costs(x: Array, y: Array, path: Array) -> Array:
    return np.square(path[:, :1] * x + path[:, 1:] - y).sum(axis=1)


def _bounded(x: Array, y: Array, path: Array) -> Array:
    """Which points of a path have a cost that has not blown up."""
    costs = _costs(x, y, path)
    return costs <= _DIVERGED * max(costs[0], y @ y)


def _until_divergence(x: Array, y: Array, paths: Paths | None) -> dict[str, Array]:
    """Cut off the end of a path that diverges. A path that blows up and recovers is kept whole."""
    return {
        name: path[: np.flatnonzero(_bounded(x, y, path)).max(initial=0) + 1]
        for name, path in visited(paths, 2).items()
    }


def lines(x: Any, y: Any, candidates: Any, ax: Axes | None = None, *, residuals: bool = True) -> Axes:
    """Lines over points, with their residuals. A second call on the same axes adds to the picture.

    candidates: a list of (slope, intercept), or a dict of them by name.
    """
    x, y = _points(x, y)
    ax, span, entries = axes(ax, "x", "y"), np.array(Scale.over(x, log=False)[:2]), {}
    taken = colours_on(ax)
    if isinstance(candidates, Mapping):
        looks = {name: style.line(marker="") for name, style in styles(candidates, taken).items()}
    else:
        candidates = {
            f"slope {number(slope)}: cost {number(line_ssr(x, y, slope, intercept))}": (slope, intercept)
            for slope, intercept in candidates
        }
        colours = cycle(sorted(SERIES, key=taken.__contains__))
        looks = {name: {"color": next(colours)} for name in candidates}
    for turn, (name, (slope, intercept)) in enumerate(candidates.items()):
        (entries[name],) = ax.plot(span, slope * span + intercept, **looks[name])
        if residuals:
            # Side by side, so that none hides another.
            beside = x + 0.006 * np.ptp(span) * (turn - (len(candidates) - 1) / 2)
            ax.vlines(beside, y, slope * beside + intercept, color=looks[name]["color"], linewidth=0.8)
    data_sets = [line.get_xydata() for line in ax.lines if line.get_label() == _POINTS]
    if not any(np.array_equal(each, np.column_stack([x, y])) for each in data_sets):
        # A further data set has the colour of its first line, which shows what belongs together.
        colour = next(iter(looks.values()))["color"] if data_sets and looks else INK
        ax.plot(x, y, MARKERS[len(data_sets) % len(MARKERS)], color=colour, markersize=5, label=_POINTS)
    Scale.over(span, log=False).apply(ax, "x")
    Scale.over([*y, *np.ravel([line.get_ydata() for line in entries.values()])], log=False).apply(ax)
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


def cost_contours(
    x: Any,
    y: Any,
    ax: Axes | None = None,
    *,
    slopes: Any = None,
    intercepts: Any = None,
    paths: Paths | None = None,
) -> Axes:
    """The cost over slope and intercept, from above. It is darker where it is lower.

    slopes, intercepts: increasing values to draw it at; by default they cover the best line and the paths.
    paths: by name, rows of (slope, intercept).
    """
    x, y = _points(x, y)
    kept = _until_divergence(x, y, paths)
    slopes, intercepts = _grid(x, y, kept, 150, slopes, intercepts)
    costs = line_ssr_surface(x, y, slopes, intercepts).T
    ax = contours(slopes, intercepts, costs, ax, paths=kept, minima=[exact_line(x, y)])
    ax.set(xlabel="slope", ylabel="intercept")
    return ax


def cost_surface(
    x: Any,
    y: Any,
    ax: Axes | None = None,
    *,
    slopes: Any = None,
    intercepts: Any = None,
    paths: Paths | None = None,
) -> Axes:
    """``cost_contours`` in three dimensions. An ``ax`` needs ``projection="3d"``."""
    x, y = _points(x, y)
    kept = _until_divergence(x, y, paths)
    slopes, intercepts = _grid(x, y, kept, 21, slopes, intercepts)
    space = axes(ax, "slope", "intercept", grid=None, projection="3d")
    space.computed_zorder = False  # or the surface would hide the paths that lie on it
    grid, costs = np.meshgrid(slopes, intercepts, indexing="ij"), line_ssr_surface(x, y, slopes, intercepts)
    space.plot_surface(
        *grid, costs, cmap="Greys_r", vmin=-1.5 * costs.max(), edgecolor="white", linewidth=0.2
    )
    raised = {name: np.column_stack([path, _costs(x, y, path)]) for name, path in kept.items()}
    for path in raised.values():  # 3-D axes don't clip what lies outside them
        inside = (path[:, :2] >= (slopes[0], intercepts[0])) & (path[:, :2] <= (slopes[-1], intercepts[-1]))
        path[~inside.all(axis=1)] = np.nan
    draw_paths(space, raised, styles(raised))
    space.set(xlim=slopes[[0, -1]], ylim=intercepts[[0, -1]])
    legend(space, keys_of(styles(raised)), start_key(raised))
    space.view_init(28, -70)
    space.locator_params(nbins=4)
    space.zaxis.set_major_formatter(FuncFormatter(number))
    space.tick_params(axis="z", pad=7)
    space.set_zlabel("cost", labelpad=14)
    space.set_box_aspect((4, 4, 2.8), zoom=1.05)
    make_space(space, inside=50, left=-50, right=40)
    return space
