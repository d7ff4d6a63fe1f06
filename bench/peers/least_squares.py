"""Least squares beside BLAS and scikit-learn."""

from functools import partial

import numpy as np
from sklearn.linear_model import SGDRegressor

from bench.peers.table import Table
from fastgd import SGD, Linear, kernels, reference, train
from fastgd.speed.cases import check_agreement, data


def _line(table: Table, rows: int) -> None:
    x, y = data.line(rows)
    ours = partial(kernels.line_ssr_grad, x, y, 0.5, -2.0)
    # The dot product is a floor with another answer, so the twin vouches for ours.
    check_agreement("line_ssr_grad", ours(), reference.line_ssr_grad(x, y, 0.5, -2.0), 1e-11)
    table.race(f"`line_ssr_grad`, {rows:,} rows", ours, "`x @ y`, one read of the same data", lambda: x @ y)


def _matrix(table: Table, rows: int, columns: int, dtype: str) -> None:
    X, y = data.plane(rows, columns, dtype)
    w = data.normal(columns, dtype, seed=3)

    def theirs() -> tuple[float, np.ndarray]:
        residuals = X @ w
        residuals -= y
        return residuals @ residuals, 2 * (residuals @ X)

    ours, work = partial(kernels.ssr_grad, X, y, w), f"`ssr_grad`, {rows:,} × {columns}, {dtype}"
    check_agreement(work, ours(), theirs(), 1e-11 if dtype == "float64" else 1e-4)
    table.race(work, ours, "NumPy on BLAS", theirs)


def _one_row_at_a_time(table: Table, rows: int) -> None:
    X, y = data.plane(rows, 20)

    def ours(shuffle: bool = True) -> np.ndarray:
        return train(Linear("half_mse"), X, y, SGD(0.001), 5, 1, shuffle=shuffle).params

    def theirs(shuffle: bool = True) -> np.ndarray:
        settings = {"penalty": None, "learning_rate": "constant", "tol": None, "random_state": 0}
        model = SGDRegressor(eta0=0.001, max_iter=5, shuffle=shuffle, **settings).fit(X, y)
        return np.append(model.coef_, model.intercept_)

    # SGDRegressor takes no order: in the rows' own the steps are the same, and shuffled they end close.
    work = f"`Linear`, batch 1, {rows:,} × 20, 5 epochs"
    check_agreement(work, ours(shuffle=False), theirs(shuffle=False), 1e-9)
    check_agreement(work, ours(), theirs(), 1e-2)
    table.race(work, ours, "scikit-learn's `SGDRegressor`", theirs)


def run(table: Table) -> None:
    shrink = 10 if table.quick else 1
    _line(table, 20_000_000 // shrink)
    for dtype in ("float64", "float32"):
        _matrix(table, 100_000 // shrink, 8, dtype)
        _matrix(table, 500_000 // shrink, 64, dtype)
    _one_row_at_a_time(table, 100_000 // shrink)
