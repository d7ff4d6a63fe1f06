"""Elementary functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd import checks
from fastgd.records import Array


def logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _elementary(formula: Callable[[Array], Array]) -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        x = checks.numbers("x", x)
        with np.errstate(all="ignore"):
            return formula(x.astype(checks.precision(x), copy=False))

    return function


sin, cos, exp, log, tanh, sigmoid = map(_elementary, (np.sin, np.cos, np.exp, np.log, np.tanh, logistic))
