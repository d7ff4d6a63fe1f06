"""Rows, and what a trained model makes of them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.plot._canvas import SMALL, axes, grow, legend
from fastgd.plot._scales import Scale
from fastgd.plot._style import INK, MARKERS, SERIES, styles
from fastgd.plot._sweeps import picture_data
from fastgd.plot._text import literal
from fastgd.sweeps.results import SweepResult

MOST_CLASSES = 10
_GRID = 200


def _rows(X: Any, y: Any) -> tuple[Array, Array]:
    X, y = checks.matrix("X", X), np.ravel(y)
    checks.same_rows("y", y, "X", X)
    if X.shape[1] != 2:
        raise ValueError(f"X must have 2 columns to be drawn; it has {X.shape[1]}")
    return X, y


def _scatter(ax: Axes, X: Array, y: Array, classes: Array, size: float) -> dict[Any, Any]:
    entries = {}
    for turn in range(min(len(classes), len(SERIES))):  # with more classes than colours, they take turns
        rows = X[np.isin(y, classes[turn :: len(SERIES)])]
        look: dict[str, Any] = {"color": SERIES[turn], "ms": size, "mew": 0, "rasterized": True}
        (entries[classes[turn]],) = ax.plot(*rows.T, MARKERS[turn], **look)
    ax.locator_params(nbins=4)
    return entries if len(classes) <= len(SERIES) else {}


def points(X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Rows of two inputs, coloured by their label."""
    X, y = _rows(X, y)
    ax = axes(ax, "input 1", "input 2", grid=None)
    if 0.5 * np.ptp(X[:, 0]) < np.ptp(X[:, 1]) < 2 * np.ptp(X[:, 0]):
        ax.set_aspect("equal", "datalim")
    legend(ax, {f"class {label}": line for label, line in _scatter(ax, X, y, np.unique(y), 4).items()})
    return ax


def decision_boundary(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The label that a classifier of two inputs gives to each place, under the rows X and their labels y.

    model: anything with ``predict``, such as a result of ``train``; or its answers on an even grid,
        as (grid_x, grid_y, labels with rows along y).
    """
    X, y = _rows(X, y)
    if hasattr(model, "predict"):
        grid_x, grid_y = (np.linspace(*Scale.over(column, log=False)[:2], _GRID) for column in X.T)
        places = np.stack(np.meshgrid(grid_x, grid_y), axis=-1).reshape(-1, 2)
        model = grid_x, grid_y, np.reshape(model.predict(places), (_GRID, _GRID))
    grid_x, grid_y, guesses = model
    ax, classes = axes(ax, "input 1", "input 2", grid=None), np.union1d(y, guesses)
    if np.ptp(grid_x) and np.ptp(grid_y):
        ax.imshow(
            classes.searchsorted(guesses) % len(SERIES), ListedColormap(SERIES), vmin=0, vmax=len(SERIES),
            extent=(grid_x[0], grid_x[-1], grid_y[0], grid_y[-1]), origin="lower", aspect="auto", alpha=0.18,
            interpolation="none",
        )  # fmt: skip
        if len(np.unique(guesses)) == 2:
            ax.contour(grid_x, grid_y, guesses == guesses[0, 0], [0.5], colors=INK, linewidths=0.8, zorder=3)
    _scatter(ax, X, y, classes, 2.4)
    return ax


def confusion(sweep: SweepResult, ax: Axes | None = None) -> Axes:
    """The winner's test rows by true and predicted label. Of many classes, the ten in the most mistakes."""
    counts, classes = (picture_data(sweep, name, "a classification") for name in ("confusion", "classes"))
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    kept = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    shown, labels = counts[np.ix_(kept, kept)], [literal(label, 14) for label in classes[kept]]
    shares = shown / counts.sum(axis=1)[kept, None].clip(min=1)
    ax = axes(ax, "predicted label", "true label", grid=None)
    # The root makes a few mistakes visible beside a full diagonal.
    ax.pcolormesh(range(len(kept)), range(len(kept)), shares**0.5, cmap="Blues", vmin=0, vmax=1.15)
    for row, column in np.argwhere((shown > 0) | (len(kept) <= 4)):
        ink = "white" if shares[row, column] > 0.5 else INK
        ax.text(column, row, str(shown[row, column]), ha="center", va="center", size=SMALL, color=ink)
    upright = max(map(len, labels)) * len(labels) > 32
    ax.set_xticks(range(len(kept)), labels, rotation=90 * upright)
    ax.set_yticks(range(len(kept)), labels)
    ax.invert_yaxis()
    grow(ax, 5 * max(map(len, labels)) * upright)
    return ax


def predicted_against_actual(sweep: SweepResult, ax: Axes | None = None, *, output: int = 0) -> Axes:
    """The winner on test rows, in the target's units. ``output`` picks one of several targets."""
    actual, predicted = (picture_data(sweep, name, "a regression") for name in ("actual", "predicted"))
    actual, predicted = actual.reshape(len(actual), -1), predicted.reshape(len(actual), -1)
    checks.whole("output", output, least=0, most=actual.shape[1] - 1)
    target = literal(sweep.setup.target, 22) + (f"[{output}]" if actual.shape[1] > 1 else "")
    actual, predicted = actual[:, output], predicted[:, output]
    ax, name = axes(ax, f"actual {target}", f"predicted {target}"), sweep.ranking.optimizer.iloc[0]
    near = abs(predicted - actual.mean()) <= 1.5 * np.ptp(actual)
    scale = Scale.over([*actual, *predicted[near]], log=False)
    colour = styles(sweep.setup.optimizers)[name].color
    (dots,) = ax.plot(actual, scale.tame(predicted), "o", c=colour, ms=4, mew=0, alpha=0.7, rasterized=True)
    (exact,) = ax.plot(scale[:2], scale[:2], color=INK, linestyle=":", linewidth=1)
    scale.apply(ax, "x")
    scale.apply(ax, "y")
    legend(ax, {name: dots}, {"no error": exact})
    return ax
