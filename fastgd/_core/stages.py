"""Gradient clipping and weight averaging. Each is written as an update rule, so both backends run it."""

import math
from typing import Any

import numpy as np

from fastgd._core.arithmetic import dithered_add, normalised
from fastgd._core.updates import AVERAGE_SHARE, CLIP_NORM, CLIP_VALUE, DITHER

CLIP_COLUMNS, AVERAGE_COLUMNS = (CLIP_NORM, CLIP_VALUE), (AVERAGE_SHARE, DITHER)


def clip(g: Any, _: Any, lr: Any, state: tuple, constants: Any) -> tuple[Any, tuple]:
    """Clip the gradient by norm and then by value. A gradient that is not finite becomes NaN."""
    (most_norm, most_value), (direction, norm) = constants, normalised(g)
    g = np.where((norm <= most_norm) | (most_norm == math.inf), g, direction * most_norm)
    return np.clip(g, -most_value, most_value), state


def average(mean: Any, weights: Any, lr: Any, state: tuple, constants: Any) -> tuple[Any, tuple]:
    """The next moving average of the weights."""
    share, offset = constants
    return np.where(share < 1, dithered_add(mean, share * (weights - mean), offset), weights), state
