"""Hand an optimizer to a backend."""

from typing import Any

import numpy as np

from fastgd._core.backends import Backend
from fastgd._core.records import Array
from fastgd._core.updates import RULE_CONSTANTS, Update
from fastgd.optimizers import Optimizer
from fastgd.optimizers.base import step_constants

MOST_STEPS_AT_ONCE = 4096  # bounds the table of constants


def check_optimizer(optimizer: Any) -> None:
    if not isinstance(optimizer, Optimizer):
        raise ValueError(f"optimizer must be a value such as fastgd.Adam(0.01); got {optimizer!r}")


class Stepper:
    """An optimizer at work on one parameter vector: its update, and the constants of its coming steps."""

    def __init__(
        self, backend: Backend, optimizer: Optimizer, x: Array, sizes: Array | None, taken: int, count: int
    ) -> None:
        self.optimizer, self.dtype = optimizer, x.dtype
        rates = np.array(optimizer.lr if isinstance(optimizer.lr, tuple) else (), x.dtype)
        if len(rates) not in (0, len(x)):
            raise ValueError(f"lr has {len(rates)} rates but there are {len(x)} parameters")
        self._first, self._table = taken, step_constants(optimizer, taken, count, x.dtype)
        self._own = self._table.shape[1] - RULE_CONSTANTS
        rule = backend.compile_rule(optimizer.rule, optimizer.slots, self._own, x.dtype)
        state = backend.aligned(optimizer.slots * len(x), x.dtype).reshape(optimizer.slots, len(x))
        state[:] = 0
        self.update = Update(rule, state, rates, x)

    def constants(self, taken: int, count: int) -> Array:
        """A row for each of the ``count`` steps after the first ``taken``."""
        if taken + count > self._first + len(self._table):
            self._first, self._table = taken, step_constants(self.optimizer, taken, count, self.dtype)
            if self._table.shape[1] != RULE_CONSTANTS + self._own:
                raise ValueError("an optimizer's constants must be as many at every step")
        return self._table[taken - self._first :][:count]
