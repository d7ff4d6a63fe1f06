"""The records that describe an update rule and its state to a backend."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.layout import TENSOR_ROLES
from fastgd._core.python_state import Digest
from fastgd._core.records import Array

# The columns of a step's constants. They are followed by the constants of the rule, of the matrix rule, and
# of the probe, in that order.
RATE, CLIP_NORM, CLIP_VALUE, AVERAGE_SHARE, DITHER, RULE_CONSTANTS = range(6)
MOST_STEPS_AT_ONCE = 4096  # rows in one table of constants
# The role of a flat part of the parameters: a tensor's role, or "vector" if they are not split into tensors.
ROLES = (*TENSOR_ROLES, "vector")
VECTOR = ROLES.index("vector")
# A probe's answer. MOVED: it is done. STAYED: it is done and x is unchanged, so the last loss and gradient
# are still valid. AGAIN: it needs the loss and the gradient at the new x.
MOVED, STAYED, AGAIN = range(3)


class Rule(NamedTuple):
    """An optimizer's arithmetic, without its settings."""

    steps: tuple[Callable[..., Any], ...]  # for each of ROLES
    slots: int
    scalars: int
    constants: int
    matrix_step: Callable[..., Any] | None = None
    matrix_constants: int = 0
    scored_slot: int | None = None
    has_rates: bool = False  # whether each parameter has a rate of its own
    clips: bool = False
    averages: bool = False
    # The probe runs on all the parameters before each step, and is repeated while its last scalar is AGAIN.
    # The loop writes the loss to its second-last scalar.
    probe: "Rule | None" = None
    first_column: int = RULE_CONSTANTS
    reads: Digest = Digest(b"", False)  # of its functions' code, and of the Python state that they can reach

    @property
    def functions(self) -> Iterable[Callable[..., Any]]:
        others = self.matrix_step or self.steps[0], *(self.probe.steps if self.probe else ())
        return dict.fromkeys(self.steps + others)

    @property
    def columns(self) -> range:
        """The columns of a step's constants that belong to ``steps``."""
        return range(self.first_column, self.first_column + self.constants)


def cached_by_rule(function: Callable[..., Any]) -> Callable[..., Any]:
    """Cache a function that traces a rule, but only for rules whose digest covers all that they read."""
    cached = functools.lru_cache(128)(function)
    return lambda rule, *others: (cached if rule.reads.is_complete else function)(rule, *others)


class Matrix(NamedTuple):
    """A tensor that is updated by the matrix rule."""

    start: int  # the offset in the flat parameters
    shape: tuple[int, int]  # inputs, outputs
    squares: tuple[tuple[int, int], ...]  # each square matrix of state, as (offset in the flat state, side)


class Parts(NamedTuple):
    """The parameters, split into the parts that a rule updates one at a time."""

    size: int
    vectors: tuple[tuple[int, int, int], ...]  # start, stop, role
    matrices: tuple[Matrix, ...]
    state_rows: int  # including the probe's rows, but not the moving average


class Update(NamedTuple):
    """An update rule with its state. With one run in each lane, the first three arrays gain a last axis.

    The rows of the state are, in order: one for each slot; one for each scalar, whose value is stored at the
    offset of its part; the square matrices, concatenated; a probe's slots and scalars; and any moving
    average.
    """

    state: Array  # (rows, parameters)
    rates: Array  # (parameters,) per-parameter multipliers of the step's rate, or empty
    scored: Array  # (parameters,) the weights to evaluate and return: a row of the state, or the parameters
    rule: Any  # `rule` and `scratch` come from the backend's compile_rule
    scratch: Array


def no_update(x: Array) -> Update:
    """A placeholder ``Update``, for a loop that only evaluates at ``x``."""
    return Update(np.empty((0, 0), x.dtype), x[:0], x, np.empty(0, np.intp), x[:0])
