"""What the learning rate has been in a run."""

import math

from fastgd._core.records import effective_rate
from fastgd._core.updates import RATE
from fastgd.models.saving import Checkpoint
from fastgd.optimizers import Optimizer
from fastgd.optimizers.constants import step_constants


def rate_row(optimizer: Optimizer) -> int:
    """As in a ``Run``."""
    return -1 if optimizer.rate_scalar is None else optimizer.slots + optimizer.rate_scalar


def last_rate(optimizer: Optimizer, saved: Checkpoint) -> float:
    """The rate of the last step that was taken, as in ``Progress``."""
    if not saved.steps:
        return math.inf
    lr = step_constants(optimizer, saved.steps - 1, 1, saved.state.dtype)[0, RATE]
    return effective_rate(lr, saved.state, rate_row(optimizer))
