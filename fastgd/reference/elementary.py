"""Elementary functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._core import checks, losses
from fastgd._core.records import Array


def normal_cdf(x: Array) -> Array:
    from scipy.special import ndtr  # NumPy has no error function, and SciPy is slow to import

    return ndtr(x)


def _elementary(name: str, formula: Callable[[Array], Array]) -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        x = checks.numbers("x", x)
        with np.errstate(all="ignore"):
            return formula(x.astype(checks.precision(x), copy=False))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The twin of ``fastgd.kernels.{name}``."
    return function


sin = _elementary("sin", np.sin)
cos = _elementary("cos", np.cos)
exp = _elementary("exp", np.exp)
log = _elementary("log", np.log)
tanh = _elementary("tanh", np.tanh)
sigmoid = _elementary("sigmoid", losses.sigmoid)
gelu = _elementary("gelu", lambda x: x * normal_cdf(x))
