"""Many small fits in one call, beside a loop over them."""

from typing import Any

import numpy as np
from scipy.optimize import curve_fit

from bench.peers.table import Call, Table
from fastgd import LBFGS, Adam, Network, multistart, train, train_many
from fastgd._core.records import Array
from fastgd.speed.cases import check_agreement, data
from fastgd.speed.cases.descents import decay_cost, decay_gradient, decays


def _networks(table: Table, rows: int, batch: int | None, epochs: int, dtype: type) -> None:
    X = data.normal((1000, rows, 2), dtype)
    y, model, settings = np.sin(X.sum(axis=2)), Network(loss="mse"), (Adam(0.01), epochs, batch)

    def ours() -> Array:
        return np.array([result.loss for result in train_many(model, X, y, *settings, n_jobs=1)])

    def theirs() -> Array:
        return np.array([train(model, X[i], y[i], *settings, seed=i).loss for i in range(len(X))])

    check_agreement("train_many", ours(), theirs(), 1e-3)
    work = f"1,000 networks on {rows:,} rows, batch {batch or rows}, {epochs} epochs, {np.dtype(dtype)}"
    table.race(work, ours, "a loop of `train`", theirs)


def _decay(x: Array, a: float, b: float, c: float) -> Array:
    return a * np.exp(-b * x) + c


def _jacobian(x: Array, a: float, b: float, c: float) -> Array:
    decayed = np.exp(-b * x)
    return np.array([decayed, -a * x * decayed, np.ones(len(x))]).T


def _curves(table: Table, gradient: Any, jacobians: list[bool]) -> None:
    starts, x, Y = decays(200 if table.quick else 10_000)

    def ours() -> Array:
        return multistart(decay_cost, starts, LBFGS(1), grad=gradient, args=(x,), data=(Y,), tol=1e-5).x

    def build(jacobian: bool) -> Call:
        options = {"jac": _jacobian if jacobian else None, "check_finite": False}
        return lambda: np.array([curve_fit(_decay, x, y, starts[0], **options)[0] for y in Y])

    found = ours()
    form, theirs = table.fastest(
        build, {"jacobian": jacobians}, lambda fits: check_agreement("fits", found, fits, 1e-5)
    )
    work = f"{len(Y):,} fits of a·exp(−b·x) + c, {'with' if gradient else 'without'} a gradient"
    table.race(work, ours, f"a loop of `curve_fit` ({form})", theirs, most_rounds=7)


def run(table: Table) -> None:
    shapes = [(200, 32, 50), (100, None, 100), (1000, 100, 20), (64, 8, 50)]
    for dtype in (np.float32, np.float64):
        for shape in shapes[:1] if table.quick else shapes:
            _networks(table, *shape, dtype)
    _curves(table, decay_gradient, [True, False])
    _curves(table, None, [False])
