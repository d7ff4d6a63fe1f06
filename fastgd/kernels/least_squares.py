"""Sums of squared residuals. Each reads the data once, and sums in float64."""

import numpy as np

from fastgd._core import arguments
from fastgd._core.records import Array
from fastgd.kernels import _coerce, _jit
from fastgd.kernels._residuals import MOST_ROWS, SHORT_ROW, residuals, rows_in_tile, short_rows, weighted_rows
from fastgd.kernels._simd import (
    F64,
    VECTOR_BYTES,
    Pointer,
    Value,
    Variable,
    at_most,
    constant,
    repeat,
    routine,
    when,
    where,
)
from fastgd.kernels._vectors import accumulate, blocks, total, vectors


@routine(results=4)
def _line_sums(x: Pointer, y: Pointer, slope: Value, intercept: Value, centre: Value) -> list[Value]:
    """Σr², Σr·u, Σr and Σu², with u = x - centre."""
    zeros = constant(0, F64, VECTOR_BYTES // 8)
    lanes = zeros.lanes
    groups = [[Variable(zeros) for _ in range(4)] for _ in range(2)]

    def add(running: list[Variable], i: Value, mask: Value | None = None) -> None:
        xs, ys = ((array + i).load(mask, lanes).to(F64) for array in (x, y))
        r, u = xs * slope + intercept - ys, xs - centre
        if mask is not None:
            r, u = where(mask, r, 0), where(mask, u, 0)
        for variable, term in zip(running, (r * r, r * u, r, u * u), strict=True):
            variable.value += term

    for first, _ in blocks(x.size, [2], lanes):
        for half, running in enumerate(groups):
            add(running, first + half * lanes)
            for array in (x, y):
                (array + first + (half * lanes + 32 * x.lanes)).prefetch()
    for i, mask in vectors(x.size, lanes, start=x.size & (-2 * lanes)):
        add(groups[0], i, mask)
    return [total(a.value + b.value) for a, b in zip(*groups, strict=True)]


@routine(results=1)
def _matrix_sums(
    X: Pointer, y: Pointer, w: Pointer, picks: Pointer, room: Pointer, gradient: Pointer
) -> Value:
    """The SSR, and its gradient unless ``gradient`` is empty. ``room`` has MOST_ROWS + columns entries."""
    columns, ssr = w.size, Variable(0.0)
    tile, part = rows_in_tile(columns, X.lanes), room + MOST_ROWS
    ahead = where(gradient.size > 0, 0, tile * columns)  # a gradient's pass fetches the next tile itself
    line = (w, columns, constant(0, X.element), columns < 0, ahead)
    done = Variable(0)
    for _ in repeat(lambda: done.value < y.size):
        first = done.value
        rows, left = X + first * columns, y.size - first
        short = (columns <= SHORT_ROW * X.lanes) & (left >= X.lanes)
        count = where(short, at_most(left & -X.lanes, 4 * MOST_ROWS), at_most(left, tile))
        with when(short):
            ssr.value += short_rows.emit(part, rows, y + first, w, count, columns)[0]
        with when(~short):
            ssr.value += residuals.emit(room, rows, y + first, y, picks, count, line)[0]
            with when(gradient.size > 0):
                weighted_rows.emit(part, rows, room, picks, count, columns, 2.0)
        accumulate.emit(gradient, part, first > 0)
        done.value += count
    return ssr.value


@_jit.inlined
def _points(x: Array, y: Array) -> tuple[Array, Array]:
    dtype = _coerce.precision(x, y)
    xs, ys = _coerce.vector(x, dtype), _coerce.vector(y, dtype)
    if len(xs) != len(ys) or not len(xs):
        raise ValueError("x and y must have the same number of rows, and at least one")
    return xs, ys


@_jit.inlined
def _ssr(X: Array, y: Array, w: Array, gradient_size: int) -> tuple[float, Array]:
    dtype = _coerce.precision(X, y)
    rows, ys, ws = _coerce.matrix(X, dtype), _coerce.vector(y, dtype), _coerce.vector(w, dtype)
    if len(rows) != len(ys) or not rows.size:
        raise ValueError("X and y must have the same number of rows, and X must not be empty")
    if len(ws) != rows.shape[1]:
        raise ValueError("w must have one entry for each column of X")
    gradient, room = np.empty(gradient_size), np.empty(MOST_ROWS + len(ws), dtype)
    return _matrix_sums(rows, ys, ws, np.arange(MOST_ROWS), room, gradient), gradient.astype(dtype)


@_jit.public(arguments.line, data=("x", "y"))
def line_ssr(x: Array, y: Array, slope: float, intercept: float) -> float:
    """Sum of squared residuals of the line ``slope * x + intercept``."""
    xs, ys = _points(x, y)
    return _line_sums(xs, ys, np.float64(slope), np.float64(intercept), 0.0)[0]


@_jit.public(arguments.line, data=("x", "y"))
def line_ssr_grad(x: Array, y: Array, slope: float, intercept: float) -> tuple[float, float, float]:
    """The line's sum of squared residuals, and its derivatives with respect to slope and intercept."""
    xs, ys = _points(x, y)
    cost, by_slope, by_intercept, _ = _line_sums(xs, ys, np.float64(slope), np.float64(intercept), 0.0)
    return cost, 2 * by_slope, 2 * by_intercept


@_jit.public(arguments.surface, data=("x", "y"))
def line_ssr_surface(x: Array, y: Array, slopes: Array, intercepts: Array) -> Array:
    """The sum of squared residuals of every line: shape (len(slopes), len(intercepts)).

    The surface is a paraboloid around the least-squares line, so four passes over the points determine it. It
    is computed as a sum of three squares, so it is never negative and stays accurate near a perfect fit.
    """
    xs, ys = _points(x, y)
    a, b, n = _coerce.vector(slopes, np.float64), _coerce.vector(intercepts, np.float64), len(xs)
    x_mean, y_mean = -_line_sums(xs, xs, 0.0, 0.0, 0.0)[2] / n, -_line_sums(ys, ys, 0.0, 0.0, 0.0)[2] / n
    _, moment, _, spread = _line_sums(xs, ys, 0.0, y_mean, x_mean)
    best_slope = -moment / spread if spread > 0 else 0.0
    best_intercept = y_mean - best_slope * x_mean
    # Rounding leaves that line slightly off the optimum, so correct it with its own gradient.
    least, tilt, offset, _ = _line_sums(xs, ys, best_slope, best_intercept, x_mean)
    tilt, offset = tilt / spread if spread > 0 else 0.0, offset / n
    least = max(least - spread * tilt * tilt - n * offset * offset, 0.0) if np.isfinite(least) else least
    surface = np.empty((len(a), len(b)))
    for i in range(len(a)):
        turn = a[i] - best_slope
        floor, shift = least + spread * (turn + tilt) ** 2, turn * x_mean + offset
        for j in range(len(b)):
            surface[i, j] = floor + n * (b[j] - best_intercept + shift) ** 2
    return surface


@_jit.public(arguments.least_squares, data=("X", "y"))
def ssr(X: Array, y: Array, w: Array) -> float:
    """Sum of squared residuals of ``X @ w`` against ``y``."""
    return _ssr(X, y, w, 0)[0]


@_jit.public(arguments.least_squares, data=("X", "y"))
def ssr_grad(X: Array, y: Array, w: Array) -> tuple[float, Array]:
    """The sum of squared residuals of ``X @ w``, and its gradient with respect to ``w``."""
    return _ssr(X, y, w, len(w))
