"""A run's learning rate: whether it is warming up, where it stood, and whether it has ended."""

import math
import warnings

import numpy as np

from fastgd._core.records import Array, effective_rate
from fastgd._core.updates import RATE
from fastgd.models.saving import Checkpoint
from fastgd.optimizers import Optimizer
from fastgd.optimizers.constants import step_constants
from fastgd.optimizers.schedules import Schedule, peak_rate
from fastgd.training.stepper import MOST_STEPS_AT_ONCE


def rate_row(optimizer: Optimizer) -> int:
    """As in a ``Run``."""
    return -1 if optimizer.rate_scalar is None else optimizer.slots + optimizer.rate_scalar


def _scheduled(optimizer: Optimizer, taken: int, count: int, dtype: np.dtype) -> Array:
    return step_constants(optimizer, taken, count, dtype)[:, RATE]


def warmup_steps(optimizer: Optimizer, steps: int, dtype: np.dtype) -> int:
    """The rule's own, or until a schedule's first peak. It may stay level on the way, as a staircase does."""
    own = getattr(optimizer, "warmup_steps", None) or 0
    if not callable(optimizer.lr):
        return own
    rates = _scheduled(optimizer, 0, min(steps, MOST_STEPS_AT_ONCE), dtype)
    return max(own, int(rates[np.logical_and.accumulate(np.diff(rates, prepend=0) >= 0)].argmax()))


def is_at_first_guess(optimizer: Optimizer, state: Array) -> bool:
    """Whether a rule that finds its own rate has yet to raise it from ``d0``."""
    row = rate_row(optimizer)
    return row >= 0 and state[row, 0] <= state.dtype.type(getattr(optimizer, "d0", 0))


def last_rate(optimizer: Optimizer, saved: Checkpoint) -> float:
    """The rate of the last step that was taken, as in ``Progress``."""
    if not saved.steps:
        return math.inf
    (lr,) = _scheduled(optimizer, saved.steps - 1, 1, saved.state.dtype)
    return effective_rate(lr, saved.state, rate_row(optimizer))


def warn_if_schedule_ended(optimizer: Optimizer, saved: Checkpoint, steps: int, stacklevel: int) -> None:
    """Did the last ``steps`` go on with a schedule that had fallen to zero, or to rounding error?"""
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
            f"the schedule {name} has ended: this run went on from step {first}, at a rate of "
            f"{rate:.3g}, and learned nothing; use a longer schedule, or a constant rate",
            RuntimeWarning,
            stacklevel=stacklevel + 1,
        )
