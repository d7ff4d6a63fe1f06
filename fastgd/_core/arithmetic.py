"""Formulas for rules that the plain ones get wrong at the limits of a float. They use only what compiles."""

import math
from typing import Any

import numpy as np

from fastgd._core.records import Array

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def normalised(x: Any) -> tuple[Any, Any]:
    """``x / ‖x‖``, or zeros, and ``‖x‖``. x is scaled first, so that no square overflows or underflows."""
    scale = np.sum(abs(x) * (1 / x.size))
    scaled = x / np.where(scale > 0, scale, 1)
    length = np.sqrt(np.sum(scaled * scaled))
    return scaled * (1 / np.where(length > 0, length, 1)), scale * length


def dither(step: Array) -> Array:
    """A number from −0.5 to 0.5 for each step. Any run of steps covers that range evenly."""
    return step * _GOLDEN_RATIO % 1 - 0.5


def dithered_add(total: Any, term: Any, offset: Any) -> Any:
    """``total + term``, rounded up or down by the step's ``dither``, so that it is right on average.

    Rounding to nearest drops every term below half the gap between floats, so a slow average in float32
    stops short. Unlike a compensated sum this needs no state, so it also holds across saved runs.
    """
    return total + (term + offset * np.spacing(total))
