"""Sums of squared residuals."""

import numpy as np

from fastgd._core import arguments
from fastgd._core.arguments import checked
from fastgd._core.records import Array
from fastgd.reference.sums import sum_of_squares, sum_over_rows


@checked(arguments.line, data=("x", "y"))
def line_ssr(x: Array, y: Array, slope: float, intercept: float) -> float:
    """Sum of squared residuals of the line ``slope * x + intercept``."""
    return sum_of_squares(np.float64(slope) * x + intercept - y)


@checked(arguments.line, data=("x", "y"))
def line_ssr_grad(x: Array, y: Array, slope: float, intercept: float) -> tuple[float, float, float]:
    """The line's sum of squared residuals, and its derivatives with respect to slope and intercept."""
    residuals = np.float64(slope) * x + intercept - y
    return sum_of_squares(residuals), float(2 * (residuals @ x)), float(2 * residuals.sum())


@checked(arguments.surface, data=("x", "y"))
def line_ssr_surface(x: Array, y: Array, slopes: Array, intercepts: Array) -> Array:
    """The sum of squared residuals of every line: shape (len(slopes), len(intercepts))."""
    x_mean, y_mean = x.mean(dtype=np.float64), y.mean(dtype=np.float64)
    u, v = x - x_mean, y - y_mean
    spread = u @ u
    best_slope = (u @ v) / spread if spread > 0 else 0.0
    by_slope = sum_of_squares(best_slope * u - v) + spread * (slopes - best_slope) ** 2
    return by_slope[:, None] + len(x) * (slopes[:, None] * x_mean + intercepts - y_mean) ** 2


@checked(arguments.least_squares, data=("X", "y"))
def ssr(X: Array, y: Array, w: Array) -> float:
    """Sum of squared residuals of ``X @ w`` against ``y``."""
    return sum_of_squares(X @ w - y)


@checked(arguments.least_squares, data=("X", "y"))
def ssr_grad(X: Array, y: Array, w: Array) -> tuple[float, Array]:
    """The sum of squared residuals of ``X @ w``, and its gradient with respect to ``w``."""
    residuals = X @ w - y
    return sum_of_squares(residuals), 2 * sum_over_rows(X, residuals)
