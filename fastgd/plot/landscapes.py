"""A function of one or two variables, and descents on it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd._core.text import percent
from fastgd.plot._canvas import Keys, axes, colours_on, key, keys_of, legend, name_rows, panels
from fastgd.plot._scales import HUGE, Scale, finite
from fastgd.plot._style import GREY, INK, PALE, RED, Style, styles
from fastgd.plot._sweeps import arrays_by_optimizer, plot_data
from fastgd.plot._text import literals, number
from fastgd.sweeps.results import SweepResult

Paths = Mapping[str, Any]  # by name: a result of ``minimize``, or the points that a descent visited
_MOST_DOTS = 300
_START: dict[str, Any] = {"marker": "o", "color": INK, "mfc": "white", "linestyle": "", "zorder": 4}


def visited(paths: Paths | None, variables: int) -> dict[str, Array]:
    """Each path as an array of shape (points, variables)."""
    if not isinstance(paths, Mapping | None):
        raise ValueError('paths must be a dict by name, such as {"sgd": result}')
    arrays = {
        name: np.asarray(getattr(path, "path", path), np.float64) for name, path in (paths or {}).items()
    }
    for name, path in arrays.items():
        if not path.size or path.size != len(path) * variables:
            raise ValueError(f"path {name!r} must have shape (points, {variables}); got {path.shape}")
    return {name: path.reshape(-1, variables).clip(-HUGE, HUGE) for name, path in arrays.items()}


def draw_paths(ax: Any, paths: Mapping[str, Array], looks: Mapping[str, Style]) -> None:
    """Draw the paths that ``looks`` names, each from a hollow circle to its own marker."""
    for name, style in looks.items():
        ax.plot(*paths[name].T, **style.line(markevery=[-1], markersize=8, linewidth=1.2, zorder=3))
    if looks:
        ax.plot(*np.unique([paths[name][0] for name in looks], axis=0).T, **_START)


def start_key(paths: Mapping[str, Array]) -> Keys:
    return {"start": key(**_START)} if paths and "start" not in paths else {}


def curve(
    x: Any, f: Any, ax: Axes | None = None, *, tangent_at: float | None = None, paths: Paths | None = None
) -> Axes:
    """A function of one variable, with its tangent at a point, and descents on it.

    x: increasing points to draw it at. f: the function, or its values there.
    paths: by name, results of ``minimize`` or arrays of the points visited.
    """
    x = checks.vector("x", x).astype(np.float64)
    y = np.array([f(point) for point in x] if callable(f) else f, np.float64)
    checks.same_rows("f", y, "x", x)
    y = np.where(np.isfinite(y), y.clip(-HUGE, HUGE), np.nan)
    ax, scale, entries = axes(ax, "x", "f(x)"), Scale.over(y, log=False), {}
    ax.plot(x, y, color=INK, linewidth=1.2)
    if tangent_at is not None:
        height, slope = (np.interp(tangent_at, x, values) for values in (y, np.gradient(y, x)))
        run = np.ptp(x) / 8 * np.array([-1, 0, 1])
        label = f"tangent at {number(tangent_at)}: slope {number(float(f'{slope:.3g}'))}"
        (entries[label],) = ax.plot(tangent_at + run, height + slope * run, "o-", color=RED, markevery=[1])
    on_curve = {
        name: np.hstack([path, np.interp(path, x, y, np.nan, np.nan)])
        for name, path in visited(paths, 1).items()
    }
    looks = styles(on_curve, colours_on(ax))
    for name, style in looks.items():
        ax.plot(*on_curve[name][:_MOST_DOTS].T, ".", color=style.color, markersize=6, zorder=2.9)
    draw_paths(ax, on_curve, looks)
    legend(ax, entries, keys_of(looks), start_key(on_curve))
    Scale(x[0], x[-1]).apply(ax, "x")
    scale.apply(ax)
    return ax


def positions(paths: Paths, ax: Axes | None = None) -> Axes:
    """Where descents on a function of one variable are after each step."""
    by_step = {name: np.column_stack([range(len(path)), path]) for name, path in visited(paths, 1).items()}
    steps, places = np.vstack([np.empty((0, 2)), *by_step.values()]).T
    ax = axes(ax, "step", "x")
    parts, keys = panels(ax, styles(by_step, colours_on(ax)))
    for panel, looks in parts:
        draw_paths(panel, by_step, looks)
        Scale.over(steps, log=False).apply(panel, "x")
        Scale.over(places, log=False).apply(panel)
    legend(ax, keys, start_key(by_step))
    return ax


def contours(
    x: Any, y: Any, f: Any, ax: Axes | None = None, *, paths: Paths | None = None, minima: Any = ()
) -> Axes:
    """A function of two variables, darker where it is lower, and descents on it.

    x, y: increasing points to draw it at. f: a function of a vector, or its values with rows along y.
    minima: places to mark with a +.
    """
    x, y = checks.vector("x", x), checks.vector("y", y)
    heights = np.array([[f(np.array([u, v])) for u in x] for v in y] if callable(f) else f, np.float64)
    if heights.shape != (len(y), len(x)):
        raise ValueError(f"f must have shape {(len(y), len(x))}, with rows along y; got {heights.shape}")
    ax, known = axes(ax, "x[0]", "x[1]", grid=None), finite(heights)
    # Levels at quantiles of the heights suit any function. They are closest together where it is low.
    levels = np.unique(np.quantile(known, np.linspace(0, 1, 11) ** 2)) if len(known) else known
    shades = [str(shade) for shade in np.linspace(0.72, 0.99, len(levels[1:]))]
    heights, visits = np.ma.masked_invalid(heights).clip(-HUGE, HUGE), visited(paths, 2)
    parts, keys = panels(ax, styles(visits, colours_on(ax)), grid=None)
    every = slice(None, None, 1 if len(parts) == 1 else max(len(x) // 40, 1))  # small panels need less detail
    for panel, looks in parts:
        if shades:
            panel.contourf(x[every], y[every], heights[every, every], levels, colors=shades)
        draw_paths(panel, visits, looks)
        panel.plot(*np.reshape(minima, (-1, 2)).T, "+", color=INK, markersize=13, zorder=5)
        Scale(x[0], x[-1]).apply(panel, "x")
        Scale(y[0], y[-1]).apply(panel)
    marked = {"minimum": key(marker="+", color=INK, markersize=9)} if np.size(minima) else {}
    legend(ax, keys, start_key(visits), marked)
    return ax


def starts(sweep: SweepResult, ax: Axes | None = None) -> Axes:
    """For a curve: the starts from which each optimizer, at its best setting, ends at the lowest minimum."""
    points = plot_data(sweep, "starts", "a function of one variable from scattered starts")
    ends, look = arrays_by_optimizer(sweep, "ends"), styles(sweep.setup.optimizers)
    ax, width, labels = axes(ax, "starting x", "", grid=None), points[1] - points[0], literals(ends, 20)
    for position, (name, values) in enumerate(ends.items()):
        reached = values <= sweep.setup.good_enough
        stretches = np.flatnonzero(np.diff(reached, prepend=False, append=False)).reshape(-1, 2)
        spans = [(points[first] - width / 2, (last - first) * width) for first, last in stretches]
        ax.barh(position, np.ptp(points), 0.7, points[0], color=PALE)
        ax.broken_barh(spans, (position - 0.35, 0.7), color=look[name].color, linewidth=0)
        labels[position] += f" {percent(reached.mean())}"
    ax.set_xlim(points[0], points[-1])
    ax.locator_params("x", nbins=5)
    name_rows(ax, labels, 26)
    goal = "the lowest minimum found" if sweep.setup.minimum is None else "the global minimum"
    legend(
        ax, {f"ends at {goal}": key(marker="s", color=GREY), "ends elsewhere": key(marker="s", color=PALE)}
    )
    return ax
