"""The argument checks of the public kernels, which their twins share."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._core import checks
from fastgd._core.layout import Layout, network_layout
from fastgd._core.records import FUSED_ACTIVATIONS, Array

Coercion = Callable[..., tuple[Any, ...]]


def checked(coerce: Coercion, data: tuple[str, ...] = ()) -> Callable[[Any], Callable[..., Any]]:
    """Decorate a function so that its arguments first pass through ``coerce``.

    ``data`` names the leading arguments in which a NaN or an infinity always reaches the result. They are
    searched only when the result is not finite, which saves a second pass over the data.
    """

    def decorate(function: Any) -> Callable[..., Any]:
        @functools.wraps(getattr(function, "py_func", function))
        def call(*args: Any, **kwargs: Any) -> Any:
            clean = coerce(*args, **kwargs)
            with np.errstate(all="ignore"):
                result = function(*clean)
            cost = result[0] if isinstance(result, tuple) else result
            if data and not math.isfinite(cost if isinstance(cost, float) else cost.flat[0]):
                for name, array in zip(data, clean, strict=False):
                    checks.finite(name, array)
            return result

        return call

    return decorate


def _points(x: Any, y: Any) -> tuple[Array, Array]:
    x, y = checks.vector("x", x), checks.vector("y", y)
    checks.same_rows("y", y, "x", x)
    dtype = checks.precision(x, y)
    return checks.frozen(x, dtype), checks.frozen(y, dtype)


def _finite_vector(name: str, value: Any, dtype: Any) -> Array:
    return checks.finite(name, checks.frozen(checks.vector(name, value), dtype))


def line(x: Any, y: Any, slope: Any, intercept: Any) -> tuple[Any, ...]:
    return *_points(x, y), checks.real("slope", slope), checks.real("intercept", intercept)


def surface(x: Any, y: Any, slopes: Any, intercepts: Any) -> tuple[Any, ...]:
    slopes = _finite_vector("slopes", slopes, np.float64)
    return *_points(x, y), slopes, _finite_vector("intercepts", intercepts, np.float64)


def least_squares(X: Any, y: Any, w: Any) -> tuple[Any, ...]:
    X, y = checks.matrix("X", X), checks.vector("y", y)
    checks.same_rows("y", y, "X", X)
    dtype = checks.precision(X, y)
    w = _finite_vector("w", w, dtype)
    if len(w) != X.shape[1]:
        raise ValueError(f"w has {len(w)} entries but X has {X.shape[1]} columns")
    return checks.frozen(X, dtype), checks.frozen(y, dtype), w


def parameters(name: str, params: Any, layout: Layout, dtype: Any) -> Array:
    """Check that ``params`` is a finite flat vector of this layout's size."""
    params = _finite_vector(name, params, dtype)
    if len(params) != layout.size:
        raise ValueError(f"{name} has {len(params)} entries but a {layout.name} has {layout.size} parameters")
    return params


def forward(params: Any, sizes: Any, X: Any, activation: str = "tanh") -> tuple[Any, ...]:
    if np.ndim(sizes) != 1 or len(sizes) < 2:
        raise ValueError(f"sizes must list the layers' widths, from the inputs to the outputs; got {sizes!r}")
    sizes = tuple([checks.whole("each of sizes", size) for size in sizes])
    X = checks.matrix("X", X)
    X = checks.finite("X", checks.frozen(X, checks.precision(X)))
    if X.shape[1] != sizes[0]:
        raise ValueError(f"X has {X.shape[1]} columns but sizes[0] is {sizes[0]}")
    code = FUSED_ACTIVATIONS.index(checks.one_of("activation", activation, FUSED_ACTIVATIONS))
    return (
        parameters("params", params, network_layout(sizes), X.dtype),
        np.array(sizes, np.intp),
        X,
        code,
    )


def backward(params: Any, sizes: Any, X: Any, d_outputs: Any, activation: str = "tanh") -> tuple[Any, ...]:
    params, sizes, X, code = forward(params, sizes, X, activation)
    d_outputs = checks.finite("d_outputs", checks.frozen(checks.matrix("d_outputs", d_outputs), X.dtype))
    checks.same_rows("d_outputs", d_outputs, "X", X)
    if d_outputs.shape[1] != sizes[-1]:
        raise ValueError(f"d_outputs has {d_outputs.shape[1]} columns but sizes[-1] is {sizes[-1]}")
    return params, sizes, X, d_outputs, code
