"""The table that gives a backend each step's rate and settings."""

import math
from collections.abc import Sequence

import numpy as np

from fastgd._core.records import Array
from fastgd._core.updates import AVERAGE, CLIP_NORM, CLIP_VALUE, RATE, RULE_CONSTANTS
from fastgd.optimizers.base import Optimizer
from fastgd.optimizers.schedules import Schedule


def _rates(optimizer: Optimizer, taken: int, count: int) -> Array | float:
    lr = optimizer.lr
    if not callable(lr):
        return 1.0 if isinstance(lr, tuple) else lr
    if isinstance(lr, Schedule):
        rates = lr(np.arange(float(taken), taken + count))
    else:
        rates = np.array([float(lr(done)) for done in range(taken, taken + count)])
    if not np.all(good := np.isfinite(rates) & (rates >= 0)):
        bad = int(np.argmin(good))
        raise ValueError(
            f"lr must be finite and at least 0, but gives {np.ravel(rates)[bad]} at step {taken + bad}"
        )
    return rates


def step_constants(optimizer: Optimizer, taken: int, count: int, dtype: np.dtype) -> Array:
    """One row of constants for each of the ``count`` steps after the first ``taken``."""
    step = np.arange(taken + 1.0, taken + count + 1)
    own = optimizer.constants(step)
    for_matrices = optimizer.matrix_constants(step) if optimizer.matrix_rule else ()
    if not (isinstance(own, tuple | list) and isinstance(for_matrices, tuple | list)):
        raise ValueError("an optimizer's constants must return a tuple, such as (self.beta,)")
    table = np.empty((count, RULE_CONSTANTS + len(own) + len(for_matrices)), dtype)
    rates = _rates(optimizer, taken, count)
    with np.errstate(over="ignore"):
        table[:, RATE] = rates
        table[:, CLIP_NORM] = optimizer.clip_norm or math.inf
        table[:, CLIP_VALUE] = optimizer.clip_value or math.inf
        table[:, AVERAGE] = optimizer.average * (step > 1) if optimizer.average else 0
        for column, value in enumerate((*own, *for_matrices), RULE_CONSTANTS):
            table[:, column] = value
    return table


def lane_constants(optimizers: Sequence[Optimizer], taken: int, count: int, dtype: np.dtype) -> Array:
    """``step_constants`` with a last axis for the optimizers. Those that differ only in rate share work."""
    tables: list[Array] = []
    numbers: dict[object, int] = {}
    picks = []
    for lane, optimizer in enumerate(optimizers):
        # A user's constants may depend on the rate.
        built_in = type(optimizer).__module__ == "fastgd"
        settings = tuple(pair for pair in vars(optimizer).items() if pair[0] != "lr") if built_in else lane
        if settings not in numbers:
            numbers[settings] = len(tables)
            tables.append(step_constants(optimizer, taken, count, dtype))
        picks.append(numbers[settings])
    if len({table.shape for table in tables}) > 1:
        raise ValueError("an optimizer's constants must be as many with any settings")
    table = np.empty((*tables[0].shape, len(picks)), dtype)
    table[:] = tables[0][..., None] if len(tables) == 1 else np.stack([tables[pick] for pick in picks], -1)
    with np.errstate(over="ignore"):
        for lane, optimizer in enumerate(optimizers):
            table[:, RATE, lane] = _rates(optimizer, taken, count)
    return table
