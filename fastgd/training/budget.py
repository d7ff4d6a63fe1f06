"""A sweep's run lengths count gradients, so that no optimizer gains by taking more of them in a step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._core.records import Array
from fastgd.optimizers import Optimizer
from fastgd.optimizers.schedules import Warmup


def planned_steps(optimizer: Optimizer, budget: int) -> int:
    """The most that so many gradients can pay for. A schedule ends with them."""
    return max(budget // optimizer.evaluations_per_step, 1)


def within(budget: int, optimizer: Optimizer, run: Callable[[Optimizer, int], Any]) -> Any:
    """The result of the longest ``run(optimizer, steps)`` that takes at most ``budget`` gradients.

    ``run`` must stop after the step that passes the budget. It is then repeated without that step.
    """
    result = run(optimizer, planned_steps(optimizer, budget))
    while result.evaluations > budget:
        if result.steps <= 1:
            # Not one step fits, so it stays where it began: a warm-up starts at a rate of 0.
            return run(optimizer.with_settings(lr=Warmup(1.0, 1)), 1)
        result = run(optimizer, result.steps - 1)
    return result


def steps_at(checks: Array, steps: int, budget: int) -> Array:
    """After how many of its ``steps`` a run has taken about each of ``checks`` gradients."""
    return np.maximum(checks * steps // budget, 1)
