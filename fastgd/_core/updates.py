"""What a backend is told about an update rule, and the record that its loops hand back to it."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.layout import TENSOR_ROLES
from fastgd._core.python_state import Digest
from fastgd._core.records import Array

# The columns of a step's constants. The rule's own follow these, then the matrix rule's, then the probe's.
RATE, CLIP_NORM, CLIP_VALUE, AVERAGE_SHARE, DITHER, RULE_CONSTANTS = range(6)
# What a flat part of the parameters is: one of a model's tensors, or a vector that is not divided into any.
ROLES = (*TENSOR_ROLES, "vector")
VECTOR = ROLES.index("vector")
# A probe's answer: it is done; it is done, and the last loss and gradient still hold; it wants new ones.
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
    # It runs before each step, on all the parameters, until its last scalar is no longer AGAIN. The scalar
    # before that is given the loss.
    probe: "Rule | None" = None
    first_column: int = RULE_CONSTANTS
    reads: Digest = Digest(b"", False)  # of its functions' code, and of the Python state that they can reach

    @property
    def functions(self) -> Iterable[Callable[..., Any]]:
        others = self.matrix_step or self.steps[0], *(self.probe.steps if self.probe else ())
        return dict.fromkeys(self.steps + others)

    @property
    def columns(self) -> range:
        """Where a step's constants hold those of the flat rules."""
        return range(self.first_column, self.first_column + self.constants)


def cached_by_rule(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that records a rule. That is done again unless all that the rule reads is known."""
    cached = functools.lru_cache(128)(function)
    return lambda rule, *others: (cached if rule.reads.is_complete else function)(rule, *others)


class Matrix(NamedTuple):
    """A tensor that the matrix rule takes."""

    start: int  # among the parameters
    shape: tuple[int, int]  # inputs, outputs
    squares: tuple[tuple[int, int], ...]  # for each square of state: its start in the flat state, its side


class Parts(NamedTuple):
    """The parameters, cut into the pieces that a rule is given one at a time."""

    size: int
    vectors: tuple[tuple[int, int, int], ...]  # start, stop, role
    matrices: tuple[Matrix, ...]
    state_rows: int  # with the probe's, but without the average


class Update(NamedTuple):
    """An update rule with its state. With one run in each lane, the first three arrays gain a last axis.

    The state has a row for each slot; a row for each scalar, which lies where its part starts; rows
    that hold the squares, end to end; a probe's slots and scalars; and last any moving average.
    """

    state: Array  # (rows, parameters)
    rates: Array  # (parameters,) factors on the step's rate, or empty
    scored: Array  # (parameters,) the weights to score and to return: a row of the state, or the parameters
    rule: Any  # this and the next come from the backend's compile_rule
    scratch: Array


def no_update(x: Array) -> Update:
    """For a loop over ``x`` that takes no steps."""
    return Update(np.empty((0, 0), x.dtype), x[:0], x, np.empty(0, np.intp), x[:0])
