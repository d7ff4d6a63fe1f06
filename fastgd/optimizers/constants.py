"""The table that gives a backend each step's rate and settings."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgd._core.arithmetic import dither
from fastgd._core.records import Array
from fastgd._core.updates import AVERAGE_SHARE, CLIP_NORM, CLIP_VALUE, DITHER, RATE, RULE_CONSTANTS
from fastgd.optimizers.base import Optimizer
from fastgd.optimizers.probing import Probing
from fastgd.optimizers.schedules import Schedule


def _rates(optimizer: Optimizer, taken: int, count: int) -> Array | float:
    lr = optimizer.lr
    if not callable(lr):
        return 1.0 if isinstance(lr, tuple) else lr
    if isinstance(lr, Schedule):
        rates = lr(np.arange(float(taken), taken + count))
    else:
        rates = np.array([float(lr(done)) for done in range(taken, taken + count)])
    if count and not 0 <= np.minimum.reduce(rates, None) <= np.maximum.reduce(rates, None) < math.inf:
        bad = int(np.argmin(np.isfinite(rates) & (rates >= 0)))
        raise ValueError(
            f"lr must be finite and at least 0, but gives {np.ravel(rates)[bad]} at step {taken + bad}"
        )
    return rates


def _columns(optimizer: Optimizer, taken: int, count: int) -> list[Any]:
    """The columns of the table. Each is a number, or an array with an entry for each step."""
    step = np.arange(taken + 1.0, taken + count + 1)
    groups = (
        optimizer.constants(step),
        optimizer.matrix_constants(step) if optimizer.matrix_rule else (),
        optimizer.probe_constants(step) if isinstance(optimizer, Probing) else (),
    )
    if not all(isinstance(group, tuple | list) for group in groups):
        raise ValueError("an optimizer's constants must return a tuple, such as (self.beta,)")
    columns: list[Any] = [0] * RULE_CONSTANTS
    columns[RATE] = _rates(optimizer, taken, count)
    columns[CLIP_NORM] = optimizer.clip_norm or math.inf
    columns[CLIP_VALUE] = optimizer.clip_value or math.inf
    columns[AVERAGE_SHARE] = 1 - optimizer.average * (step > 1) if optimizer.average else 1
    columns[DITHER] = dither(step) if optimizer.average else 0
    return columns + [value for group in groups for value in group]


@np.errstate(over="ignore")
def step_constants(optimizer: Optimizer, taken: int, count: int, dtype: np.dtype) -> Array:
    """One row of constants for each of the ``count`` steps after the first ``taken``."""
    columns = _columns(optimizer, taken, count)
    table = np.empty((count, len(columns)), dtype)
    for column, value in enumerate(columns):
        table[:, column] = value
    return table


@np.errstate(over="ignore")
def lane_constants(optimizers: Sequence[Optimizer], taken: int, count: int, dtype: np.dtype) -> Array:
    """``step_constants`` with a last axis for the optimizers."""
    distinct = {id(each): each for each in optimizers}
    by_identity = {key: _columns(each, taken, count) for key, each in distinct.items()}
    lanes = [by_identity[id(each)] for each in optimizers]
    if len(set(map(len, lanes))) > 1:
        raise ValueError("an optimizer's constants must return the same number of values for any settings")
    columns = list(zip(*lanes, strict=True))
    # Write all the scalar constants at once, since each write may hand the GIL to another thread.
    numbers = [[value if isinstance(value, float | int) else 0 for value in values] for values in columns]
    table = np.array([numbers], dtype).repeat(count, axis=0)
    for column, values in enumerate(columns):
        if not all(isinstance(value, float | int) for value in values):
            by_lane = np.empty((len(values), count))
            for lane, value in enumerate(values):
                by_lane[lane] = value
            table[:, column] = by_lane.T
    return table
