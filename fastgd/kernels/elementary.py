"""Elementary functions that keep a compiled loop vectorised, where NumPy's would make it scalar."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.kernels import _approximations, _jit
from fastgd.kernels._simd import Value, scalar_function


def _elementary(approximation: Callable[[Value], Value], doc: str) -> Callable[[Any], Any]:
    on_scalar = scalar_function(approximation)

    def each(x: Array, result: Array) -> None:
        for i in range(x.size):
            result[i] = on_scalar(x[i])

    fill = _jit.allocating_kernel(each, key=approximation.__name__)

    def function(x: Any) -> Any:
        x = checks.numbers("x", x)
        dtype = checks.precision(x)
        result = np.empty(x.shape, dtype)  # NumPy asks for huge pages, and Numba doesn't
        fill(checks.frozen(x, dtype).ravel(), result.ravel())
        return result[()]

    function.__name__ = function.__qualname__ = approximation.__name__
    function.__doc__ = doc

    @_jit.by_type(function)
    def compiled(x: Any) -> Any:
        dtype = np.float32 if getattr(x, "dtype", x) == types.float32 else np.float64

        def of_array(x: Array) -> Array:
            result = np.empty(x.size, dtype)
            fill(x.ravel().astype(dtype), result)
            return result.reshape(x.shape)

        def of_number(x: float) -> float:
            return on_scalar(dtype(x))

        chosen = of_array if isinstance(x, types.Array) else of_number
        # Without a distinct name, cached code from two processes could give sin and cos the same symbol.
        chosen.__qualname__ += f"_{approximation.__name__}"
        return chosen

    return function


sin = _elementary(_approximations.sin, "Sine, for |x| up to 1e14; NaN beyond.")
cos = _elementary(_approximations.cos, "Cosine, for |x| up to 1e14; NaN beyond.")
exp = _elementary(_approximations.exp, "The exponential function.")
log = _elementary(_approximations.log, "The natural logarithm.")
tanh = _elementary(_approximations.tanh, "The hyperbolic tangent.")
sigmoid = _elementary(_approximations.sigmoid, "1 / (1 + exp(-x)).")
gelu = _elementary(_approximations.gelu, "x·Φ(x), where Φ is the standard normal distribution function.")
