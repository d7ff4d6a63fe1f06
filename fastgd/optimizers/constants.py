"""The table that gives a backend each step's rate and settings."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgd._core.arithmetic import dither
from fastgd._core.records import Array
from fastgd._core.updates import AVERAGE_SHARE, CLIP_NORM, CLIP_VALUE, DITHER, RATE, RULE_CONSTANTS
from fastgd.optimizers.base import Optimizer, is_plain_built_in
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
    if not np.all(good := np.isfinite(rates) & (rates >= 0)):
        bad = int(np.argmin(good))
        raise ValueError(
            f"lr must be finite and at least 0, but gives {np.ravel(rates)[bad]} at step {taken + bad}"
        )
    return rates


def _without_rates(optimizer: Optimizer, taken: int, count: int, dtype: np.dtype) -> Array:
    step = np.arange(taken + 1.0, taken + count + 1)
    groups = (
        optimizer.constants(step),
        optimizer.matrix_constants(step) if optimizer.matrix_rule else (),
        optimizer.probe_constants(step) if isinstance(optimizer, Probing) else (),
    )
    if not all(isinstance(group, tuple | list) for group in groups):
        raise ValueError("an optimizer's constants must return a tuple, such as (self.beta,)")
    own = [value for group in groups for value in group]
    table = np.empty((count, RULE_CONSTANTS + len(own)), dtype)
    with np.errstate(over="ignore"):
        table[:, CLIP_NORM] = optimizer.clip_norm or math.inf
        table[:, CLIP_VALUE] = optimizer.clip_value or math.inf
        table[:, AVERAGE_SHARE] = 1 - optimizer.average * (step > 1) if optimizer.average else 1
        table[:, DITHER] = dither(step) if optimizer.average else 0
        for column, value in enumerate(own, RULE_CONSTANTS):
            table[:, column] = value
    return table


@functools.lru_cache(16)
def _of_built_in(kind: type[Optimizer], settings: tuple[tuple[str, Any], ...], *steps: Any) -> Array:
    return _without_rates(kind(1.0, **dict(settings)), *steps)


def _shared(optimizer: Optimizer, *steps: Any) -> Array:
    """Runs that differ only in rate or seed share one table. A user's constants may depend on anything."""
    if not is_plain_built_in(optimizer):
        return _without_rates(optimizer, *steps)
    settings = tuple(pair for pair in vars(optimizer).items() if pair[0] != "lr")
    return _of_built_in(type(optimizer), settings, *steps)


@np.errstate(over="ignore")
def step_constants(optimizer: Optimizer, taken: int, count: int, dtype: np.dtype) -> Array:
    """One row of constants for each of the ``count`` steps after the first ``taken``."""
    steps = taken, count, dtype  # a long run's later tables would only push the shared ones out
    table = _without_rates(optimizer, *steps) if taken else _shared(optimizer, *steps).copy()
    table[:, RATE] = _rates(optimizer, taken, count)
    return table


@np.errstate(over="ignore")
def lane_constants(optimizers: Sequence[Optimizer], taken: int, count: int, dtype: np.dtype) -> Array:
    """``step_constants`` with a last axis for the optimizers."""
    first, *others = tables = [_shared(optimizer, taken, count, dtype) for optimizer in optimizers]
    if any(table.shape != first.shape for table in others):
        raise ValueError("an optimizer's constants must be as many with any settings")
    alike = all(table is first for table in others)
    table = first[..., None].repeat(len(tables), -1) if alike else np.stack(tables, -1)
    rates = np.empty((len(optimizers), count), dtype)
    for lane, optimizer in enumerate(optimizers):
        rates[lane] = _rates(optimizer, taken, count)
    table[:, RATE] = rates.T
    return table
