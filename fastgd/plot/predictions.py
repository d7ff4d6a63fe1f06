"""Rows, and what a trained model makes of them."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import FuncFormatter

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.plot._canvas import Keys, axes, grid_of, key, legend, name_columns, name_rows
from fastgd.plot._scales import Scale
from fastgd.plot._style import INK, MARKERS, SERIES, SMALL
from fastgd.plot._sweeps import plot_data
from fastgd.plot._text import literal, literals, number
from fastgd.sweeps.results import SweepResult

MOST_CLASSES = 10
_GRID = 200
_PROBABILITIES = (0.75, 0.95)  # where contours are drawn
_TINTS = (0.06, 0.2, 0.36)  # the strength of a class's colour below, between and above those contours
_PLAIN_TINT = 0.2  # for a model that gives no probabilities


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
    for turn in range(min(len(classes), len(SERIES))):  # with more classes than colours, colours repeat
        rows = X[np.isin(y, classes[turn :: len(SERIES)])]
        label = f"class {classes[turn]}" if len(str(classes[turn])) < 3 else classes[turn]
        ax.plot(*rows.T, MARKERS[turn], c=SERIES[turn], ms=size, mew=0)
        entries[label] = key(marker=MARKERS[turn], color=SERIES[turn])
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


class _Answers(NamedTuple):
    """A classifier's output on an even grid. The arrays' rows run along y."""

    grid_x: Array
    grid_y: Array
    labels: Array
    probabilities: Array | None = None  # the last axis has the classes


def _answers(model: Any, X: Array, columns: Any) -> _Answers:
    if not hasattr(model, "predict"):
        return _Answers(*model)
    grid_x, grid_y = (np.linspace(*Scale.over(column, log=False)[:2], _GRID) for column in X.T)
    places = np.stack(np.meshgrid(grid_x, grid_y), axis=-1).reshape(-1, 2)
    rows = places if columns is None else pd.DataFrame(places, columns=columns)
    answers = _Answers(grid_x, grid_y, np.reshape(model.predict(rows), (_GRID, _GRID)))
    if not hasattr(model, "predict_proba"):
        return answers
    return answers._replace(probabilities=np.reshape(model.predict_proba(rows), (_GRID, _GRID, -1)))


def _regions(ax: Axes, answers: _Answers, classes: Array) -> None:
    """Colour each place by its predicted class, and more strongly where that class is more probable."""
    grid_x, grid_y, labels, probabilities = answers
    if not (np.ptp(grid_x) and np.ptp(grid_y)):
        return
    colours = classes.searchsorted(labels) % len(SERIES)
    first, *others = np.unique(colours)
    tint = _PLAIN_TINT if probabilities is None else _TINTS[0]
    ax.set_facecolor(_tinted(SERIES[first], tint))
    for colour in others:
        region = ax.contourf(
            grid_x, grid_y, colours == colour, [0.5, 1.5], colors=[_tinted(SERIES[colour], tint)]
        )
        region.set(edgecolor=INK, linewidth=0.6, antialiased=True)
    if probabilities is not None:
        for column in np.moveaxis(probabilities, -1, 0):
            if column.max() > _PROBABILITIES[0]:
                colour = SERIES[colours.flat[column.argmax()]]  # the class that this column stands for
                shades = [_tinted(colour, tint) for tint in _TINTS[1:]]
                ax.contourf(grid_x, grid_y, column, [*_PROBABILITIES, 2], colors=shades, zorder=1.1)
    Scale(grid_x[0], grid_x[-1]).apply(ax, "x")
    Scale(grid_y[0], grid_y[-1]).apply(ax)


def _tinted(colour: str, strength: float) -> tuple[float, float, float]:
    red, green, blue = 1 - strength * (1 - np.array(to_rgb(colour)))
    return red, green, blue


def _probability_keys() -> Keys:
    labels = [f"probability < {_PROBABILITIES[0]}", *(f"> {level}" for level in _PROBABILITIES)]
    return {
        label: key(marker="s", markersize=9, color=_tinted(INK, tint))
        for label, tint in zip(labels, _TINTS, strict=True)
    }


def decision_boundary(
    model: Any, X: Any, y: Any, ax: Axes | None = None, *, names: Sequence[str] | None = None
) -> Axes:
    """The class that a model of two inputs predicts at each place, under the rows X and their labels y.

    If the model has ``predict_proba``, contours show where that class has a probability over 0.75 and 0.95.

    model: anything with ``predict``, such as a result of ``train``; or its predictions on an even grid,
        as (grid_x, grid_y, labels with rows along y). A dict of either gives a panel for each.
    names: of the inputs; by default a DataFrame's own.
    """
    columns, (X, y, (across, up)) = getattr(X, "columns", None), _rows(X, y, names)
    models = model if isinstance(model, Mapping) else {"": model}
    answers = [_answers(each, X, columns) for each in models.values()]
    classes = functools.reduce(np.union1d, [each.labels for each in answers], y)
    ax = axes(ax, across, up, grid=None)
    several = grid_of(ax, list(models), grid=None, pitch=98) if models is model else []
    for panel, each in zip(several or [ax], answers, strict=True):
        _regions(panel, each, classes)
        entries = _scatter(panel, X, y, classes, 1.8 if several else 2.4)
    legend(
        ax, entries, _probability_keys() if any(each.probabilities is not None for each in answers) else {}
    )
    return ax


def confusion(sweep: SweepResult, ax: Axes | None = None) -> Axes:
    """The confusion matrix of the winner on the test rows. Of many classes, the ten with most mistakes."""
    counts, classes = (plot_data(sweep, name, "a classification") for name in ("confusion", "classes"))
    return draw_confusion(counts, classes, ax)


def draw_confusion(counts: Array, classes: Array, ax: Axes | None) -> Axes:
    """``counts`` has a row for each true label, and a column for each predicted label."""
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    kept = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    shown, labels = counts[np.ix_(kept, kept)], literals(classes[kept], 22)
    shares = shown / counts.sum(axis=1)[kept, None].clip(min=1)
    ax = axes(ax, "predicted label", "true label", grid=None)
    # The square root makes a few mistakes visible beside a full diagonal.
    ax.pcolormesh(range(len(kept)), range(len(kept)), shares**0.5, cmap="Blues", vmin=0, vmax=1.15)
    for row, column in np.argwhere((shown > 0) | (len(kept) <= 4)):
        ink = "white" if shares[row, column] > 0.5 else INK
        ax.text(column, row, str(shown[row, column]), ha="center", va="center", size=SMALL, color=ink)
    name_rows(ax, labels)
    name_columns(ax, labels)
    return ax


def predicted_against_actual(sweep: SweepResult, ax: Axes | None = None, *, output: int = 0) -> Axes:
    """The winner's predictions for test rows, in the target's units. ``output`` picks one of several."""
    actual, predicted = (plot_data(sweep, name, "a regression") for name in ("actual", "predicted"))
    return draw_predictions(actual, predicted, sweep.setup.target, ax, output=output)


def draw_predictions(actual: Array, predicted: Array, target: str, ax: Axes | None, *, output: int) -> Axes:
    """Predicted against actual values of the column named ``target``."""
    actual, predicted = actual.reshape(len(actual), -1), predicted.reshape(len(actual), -1)
    checks.whole("output", output, least=0, most=actual.shape[1] - 1)
    target = literal(target, 22) + (f"[{output}]" if actual.shape[1] > 1 else "")
    actual, predicted = actual[:, output], predicted[:, output]
    ax = axes(ax, f"actual {target}", f"predicted {target}")
    near = abs(predicted - actual.mean()) <= 1.5 * np.ptp(actual)
    scale = Scale.over([*actual, *predicted[near]], log=False)
    (dots,) = ax.plot(actual, scale.clipped(predicted), "o", c=SERIES[0], ms=4, mew=0, alpha=0.7)
    (exact,) = ax.plot(scale[:2], scale[:2], color=INK, linestyle=":", linewidth=1)
    scale.apply(ax, "x")
    scale.apply(ax, "y")
    legend(ax, {"a test row": dots, "no error": exact})
    return ax
