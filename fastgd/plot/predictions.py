"""Rows, and what a trained model makes of them."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import FuncFormatter

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.plot._canvas import Keys, axes, grid_of, legend, name_columns, name_rows
from fastgd.plot._scales import Scale
from fastgd.plot._style import GREY, INK, MARKERS, SERIES, SMALL, styles
from fastgd.plot._sweeps import plot_data
from fastgd.plot._text import literal, literals, number
from fastgd.sweeps.results import SweepResult

MOST_CLASSES = 10
_GRID = 200


def _rows(X: Any, y: Any, names: Sequence[str] | None) -> tuple[Array, Array, list[str]]:
    """The checked rows, and the labels of their two axes."""
    names = getattr(X, "columns", ("input 1", "input 2")) if names is None else names
    X, y = checks.matrix("X", X), np.ravel(y)
    checks.same_rows("y", y, "X", X)
    if X.shape[1] != 2:
        raise ValueError(f"X must have 2 columns to be drawn; it has {X.shape[1]}")
    if len(names) != 2:
        raise ValueError(f"names must be those of the 2 columns; got {names!r}")
    return X, y, literals(names, 34)


def _scatter(ax: Axes, X: Array, y: Array, classes: Array, size: float) -> Keys:
    entries = {}
    for turn in range(min(len(classes), len(SERIES))):  # with more classes than colours, they take turns
        rows = X[np.isin(y, classes[turn :: len(SERIES)])]
        label = f"class {classes[turn]}" if len(str(classes[turn])) < 3 else classes[turn]
        (entries[label],) = ax.plot(*rows.T, MARKERS[turn], c=SERIES[turn], ms=size, mew=0)
    return entries if len(classes) <= len(SERIES) else {}


def points(X: Any, y: Any, ax: Axes | None = None, *, names: Sequence[str] | None = None) -> Axes:
    """Rows of two inputs, coloured by their label. names: of the inputs; by default a DataFrame's own."""
    X, y, (across, up) = _rows(X, y, names)
    ax = axes(ax, across, up, grid=None)
    if 0.5 * np.ptp(X[:, 0]) < np.ptp(X[:, 1]) < 2 * np.ptp(X[:, 0]):
        ax.set_aspect("equal", "datalim")
    ax.locator_params(nbins=4)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FuncFormatter(functools.partial(number, digits=7)))
    legend(ax, _scatter(ax, X, y, np.unique(y), 4))
    return ax


def _answers(model: Any, X: Array, columns: Any) -> tuple[Array, Array, Array]:
    if not hasattr(model, "predict"):
        return model
    grid_x, grid_y = (np.linspace(*Scale.over(column, log=False)[:2], _GRID) for column in X.T)
    places = np.stack(np.meshgrid(grid_x, grid_y), axis=-1).reshape(-1, 2)
    guesses = model.predict(places if columns is None else pd.DataFrame(places, columns=columns))
    return grid_x, grid_y, np.reshape(guesses, (_GRID, _GRID))


def _regions(ax: Axes, grid_x: Array, grid_y: Array, turns: Array) -> None:
    """Each place in the colour of its class."""
    if not (np.ptp(grid_x) and np.ptp(grid_y)):
        return
    shown = np.unique(turns)
    ax.set_facecolor(_pale(SERIES[shown[0]]))
    for turn in shown[1:]:
        region = ax.contourf(grid_x, grid_y, turns == turn, [0.5, 1.5], colors=[_pale(SERIES[turn])])
        region.set(edgecolor=GREY, linewidth=0.6, antialiased=True)
    Scale(grid_x[0], grid_x[-1]).apply(ax, "x")
    Scale(grid_y[0], grid_y[-1]).apply(ax)


def _pale(colour: str) -> tuple[float, float, float]:
    red, green, blue = 0.8 + 0.2 * np.array(to_rgb(colour))
    return red, green, blue


def decision_boundary(
    model: Any, X: Any, y: Any, ax: Axes | None = None, *, names: Sequence[str] | None = None
) -> Axes:
    """The label that a classifier of two inputs gives to each place, under the rows X and their labels y.

    model: anything with ``predict``, such as a result of ``train``; or its answers on an even grid,
        as (grid_x, grid_y, labels with rows along y). A dict of either gives a panel for each.
    names: of the inputs; by default a DataFrame's own.
    """
    columns, (X, y, (across, up)) = getattr(X, "columns", None), _rows(X, y, names)
    models = model if isinstance(model, Mapping) else {"": model}
    answers = [_answers(each, X, columns) for each in models.values()]
    classes = functools.reduce(np.union1d, [guesses for _, _, guesses in answers], y)
    ax = axes(ax, across, up, grid=None)
    several = grid_of(ax, list(models), grid=None, pitch=98) if models is model else []
    for panel, (grid_x, grid_y, guesses) in zip(several or [ax], answers, strict=True):
        _regions(panel, grid_x, grid_y, classes.searchsorted(guesses) % len(SERIES))
        _scatter(panel, X, y, classes, 1.8 if several else 2.4)
    return ax


def confusion(sweep: SweepResult, ax: Axes | None = None) -> Axes:
    """The winner's test rows by true and predicted label. Of many classes, the ten in the most mistakes."""
    counts, classes = (plot_data(sweep, name, "a classification") for name in ("confusion", "classes"))
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    kept = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    shown, labels = counts[np.ix_(kept, kept)], literals(classes[kept], 22)
    shares = shown / counts.sum(axis=1)[kept, None].clip(min=1)
    ax = axes(ax, "predicted label", "true label", grid=None)
    # The root makes a few mistakes visible beside a full diagonal.
    ax.pcolormesh(range(len(kept)), range(len(kept)), shares**0.5, cmap="Blues", vmin=0, vmax=1.15)
    for row, column in np.argwhere((shown > 0) | (len(kept) <= 4)):
        ink = "white" if shares[row, column] > 0.5 else INK
        ax.text(column, row, str(shown[row, column]), ha="center", va="center", size=SMALL, color=ink)
    name_rows(ax, labels)
    name_columns(ax, labels)
    return ax


def predicted_against_actual(sweep: SweepResult, ax: Axes | None = None, *, output: int = 0) -> Axes:
    """The winner on test rows, in the target's units. ``output`` picks one of several targets."""
    actual, predicted = (plot_data(sweep, name, "a regression") for name in ("actual", "predicted"))
    actual, predicted = actual.reshape(len(actual), -1), predicted.reshape(len(actual), -1)
    checks.whole("output", output, least=0, most=actual.shape[1] - 1)
    target = literal(sweep.setup.target, 22) + (f"[{output}]" if actual.shape[1] > 1 else "")
    actual, predicted = actual[:, output], predicted[:, output]
    ax, name = axes(ax, f"actual {target}", f"predicted {target}"), sweep.ranking.optimizer.iloc[0]
    near = abs(predicted - actual.mean()) <= 1.5 * np.ptp(actual)
    scale = Scale.over([*actual, *predicted[near]], log=False)
    colour = styles(sweep.setup.optimizers)[name].color
    (dots,) = ax.plot(actual, scale.tame(predicted), "o", c=colour, ms=4, mew=0, alpha=0.7)
    (exact,) = ax.plot(scale[:2], scale[:2], color=INK, linestyle=":", linewidth=1)
    scale.apply(ax, "x")
    scale.apply(ax, "y")
    legend(ax, {name: dots}, {"no error": exact})
    return ax
