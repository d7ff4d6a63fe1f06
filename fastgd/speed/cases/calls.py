"""Single calls of the public kernels."""

from functools import partial
from typing import Any

import numpy as np

from fastgd import Network, kernels, reference
from fastgd._core.layout import network_layout
from fastgd.speed.cases import data
from fastgd.speed.cases.case import Sides


def _both(name: str, *args: Any) -> Sides:
    return Sides(partial(getattr(kernels, name), *args), partial(getattr(reference, name), *args))


def elementary(name: str, dtype: Any, size: int) -> Sides:
    x = 3 * data.normal(size, dtype)
    return _both(name, abs(x) + 0.01 if name == "log" else x)


def line(name: str, rows: int) -> Sides:
    return _both(name, *data.line(rows), 0.5, -2.0)


def surface(rows: int) -> Sides:
    return _both("line_ssr_surface", *data.line(rows), np.linspace(0, 6, 50), np.linspace(-2, 4, 40))


def least_squares(name: str, columns: int, dtype: Any, rows: int) -> Sides:
    return _both(name, *data.plane(rows, columns, dtype), data.normal(columns, dtype, seed=3))


def dense(name: str, widths: tuple[int, ...], rows: int) -> Sides:
    params = Network().initial_params(network_layout(widths), 0).astype(np.float32)
    params += 0.01 * data.normal(len(params), np.float32, seed=1)  # zero biases would go unchecked
    X = data.normal((rows, widths[0]), np.float32)
    d_outputs = [data.normal((rows, widths[-1]), np.float32, seed=2)] if name == "dense_backward" else []
    return _both(name, params, widths, X, *d_outputs, "tanh")
