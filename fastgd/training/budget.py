"""Budgets of gradient evaluations. A sweep counts these, so several gradients in one step gain nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._core.records import Array
from fastgd.optimizers import Optimizer
from fastgd.optimizers.schedules import Warmup


def planned_steps(optimizer: Optimizer, budget: int) -> int:
    """The most steps that ``budget`` gradients can pay for. A schedule is made to end after that many."""
    return max(budget // optimizer.evaluations_per_step, 1)


def within(budget: int, optimizer: Optimizer, run: Callable[[Optimizer, int], Any]) -> Any:
    """Return the result of the longest ``run(optimizer, steps)`` that takes at most ``budget`` gradients.

    ``run`` must stop after the step that exceeds the budget. It is then repeated without that step.
    """
    result = run(optimizer, planned_steps(optimizer, budget))
    while result.evaluations > budget:
        if result.steps <= 1:
            # Not even one step fits, so return the start: the first step of a warm-up has a rate of 0.
            return run(optimizer.with_settings(lr=Warmup(1.0, 1)), 1)
        result = run(optimizer, result.steps - 1)
    return result


def steps_at(checks: Array, steps: int, budget: int) -> Array:
    """Convert ``checks`` from counts of gradients to step numbers, for a run of ``steps`` steps."""
    return np.maximum(checks * steps // budget, 1)
