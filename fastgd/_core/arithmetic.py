"""Numerically robust formulas for update rules. They use only operations that can be compiled."""

import math
from typing import Any

import numpy as np

from fastgd._core.records import Array

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def normalised(x: Any) -> tuple[Any, Any]:
    """Return ``x / ‖x‖`` (zeros if x is zero) and ``‖x‖``, without overflow or underflow in the squares."""
    scale = np.sum(abs(x) * (1 / x.size))
    scaled = x / np.where(scale > 0, scale, 1)
    length = np.sqrt(np.sum(scaled * scaled))
    return scaled * (1 / np.where(length > 0, length, 1)), scale * length


def dither(step: Array) -> Array:
    """A low-discrepancy sequence: one number for each step, spread evenly from −0.5 to 0.5."""
    return step * _GOLDEN_RATIO % 1 - 0.5


def dithered_add(total: Any, term: Any, offset: Any) -> Any:
    """``total + term`` with stochastic rounding, where ``offset`` is the step's ``dither``.

    Rounding to nearest drops every term below half the spacing of floats, so a slow moving average in float32
    stops short. Unlike Kahan summation this needs no state, so it also works across saved runs.
    """
    return total + (term + offset * np.spacing(total))
