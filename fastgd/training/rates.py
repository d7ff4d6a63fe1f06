"""Questions about a run's learning rate: its warm-up, its last value, and whether its schedule has ended."""

import math
import warnings

import numpy as np

from fastgd._core.records import Array, effective_rate
from fastgd._core.updates import MOST_STEPS_AT_ONCE, RATE
from fastgd.models.saving import Checkpoint
from fastgd.optimizers import Optimizer
from fastgd.optimizers.constants import step_constants
from fastgd.optimizers.schedules import Schedule, peak_rate


def rate_row(optimizer: Optimizer) -> int:
    """The value of ``Run.rate_row`` for this optimizer."""
    return -1 if optimizer.rate_scalar is None else optimizer.slots + optimizer.rate_scalar


def _scheduled(optimizer: Optimizer, taken: int, count: int, dtype: np.dtype) -> Array:
    return step_constants(optimizer, taken, count, dtype)[:, RATE]


def warmup_steps(optimizer: Optimizer, steps: int, dtype: np.dtype) -> int:
    """The length of the warm-up: the optimizer's own, or the steps to a schedule's first peak if longer.

    The rate may stay level on the way to the peak, as in a staircase.
    """
    own = getattr(optimizer, "warmup_steps", None) or 0
    if not callable(optimizer.lr):
        return own
    rates = _scheduled(optimizer, 0, min(steps, MOST_STEPS_AT_ONCE), dtype)
    return max(own, int(rates[np.logical_and.accumulate(np.diff(rates, prepend=0) >= 0)].argmax()))


def is_at_initial_rate(optimizer: Optimizer, state: Array) -> bool:
    """Whether an optimizer that tunes its own rate has not yet raised it from ``d0``."""
    row = rate_row(optimizer)
    return row >= 0 and state[row, 0] <= state.dtype.type(getattr(optimizer, "d0", 0))


def last_rate(optimizer: Optimizer, saved: Checkpoint) -> float:
    """The rate of the last step that was taken, as in ``Progress``."""
    if not saved.steps:
        return math.inf
    (lr,) = _scheduled(optimizer, saved.steps - 1, 1, saved.state.dtype)
    return effective_rate(lr, saved.state, rate_row(optimizer))


def warn_if_schedule_ended(optimizer: Optimizer, saved: Checkpoint, steps: int, stacklevel: int) -> None:
    """Warn if the last ``steps`` resumed a schedule that had already decayed to zero, or nearly zero."""
    lr, first, dtype = optimizer.lr, saved.steps - steps, saved.state.dtype
    if not callable(lr) or first <= 0:
        return
    negligible = np.finfo(dtype).eps * peak_rate(lr)
    (rate,) = _scheduled(optimizer, first, 1, dtype)
    if rate <= negligible and all(
        _scheduled(optimizer, taken, min(saved.steps - taken, MOST_STEPS_AT_ONCE), dtype).max() <= negligible
        for taken in range(first, saved.steps, MOST_STEPS_AT_ONCE)
    ):
        name = lr if isinstance(lr, Schedule) else getattr(lr, "__name__", lr)
        warnings.warn(
            f"the schedule {name} has ended: this run resumed from step {first}, at a rate of "
            f"{rate:.3g}, and learned nothing; use a longer schedule, or a constant rate",
            RuntimeWarning,
            stacklevel=stacklevel + 1,
        )
