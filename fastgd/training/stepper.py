"""Bind an optimizer to a backend: compile its rule, allocate its state, and supply its constants."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastgd._core import backends, checks
from fastgd._core.backends import Backend
from fastgd._core.draws import Draws
from fastgd._core.layout import MATRIX_ROLES, Layout
from fastgd._core.records import Array
from fastgd._core.updates import ROLES, VECTOR, Matrix, Parts, Update
from fastgd.optimizers import Optimizer
from fastgd.optimizers.constants import lane_constants, step_constants
from fastgd.optimizers.traits import RECORDING_ERRORS, rule_of, state_changed, state_digest
from fastgd.reference.updates import Advance, advancing
from fastgd.training.external import ExternalSteps

WIDEST_SQUARE = 4096  # the largest square matrix of state; memory grows quadratically, and time cubically
_NUMPY = backends.load("numpy")
MATRICES = {"hidden": ("hidden",), "all": MATRIX_ROLES}  # the roles that a matrix rule takes


def cut_parts(optimizer: Optimizer, size: int, layout: Layout | None) -> Parts:
    """Split the parameters into the parts that the optimizer's rules update, and count the rows of state."""
    rows = optimizer.slots + optimizer.scalars
    if layout is None or not (optimizer.per_layer or optimizer.matrix_rule):
        return Parts(size, ((0, size, VECTOR),), (), rows)
    roles = MATRICES[checks.one_of("matrices", optimizer.matrices, MATRICES)]
    taken = roles if optimizer.matrix_rule else ()
    vectors, matrices, filled = [], [], rows * size
    for tensor in layout.tensors:
        if tensor.role not in taken:
            vectors.append((tensor.start, tensor.stop, ROLES.index(tensor.role)))
            continue
        (inputs, outputs), squares = tensor.shape, []
        sides = {"inputs": inputs, "outputs": outputs}
        for name in optimizer.squares:
            side = sides[checks.one_of("each of squares", name, sides)]
            if side > WIDEST_SQUARE:
                raise ValueError(
                    f"{type(optimizer).__name__} keeps a square matrix for each layer's {name}, so it "
                    f"takes at most {WIDEST_SQUARE:,} of them; {tensor.name} has {side:,}"
                )
            squares.append((filled, side))
            filled += side * side
        matrices.append(Matrix(tensor.start, (inputs, outputs), tuple(squares)))
    return Parts(size, tuple(vectors), tuple(matrices), -(-filled // size))


def _rates(optimizers: Sequence[Optimizer], params: Array) -> Array:
    """Per-parameter multipliers of the rate, shaped like ``params``; empty if no optimizer has any."""
    given = [(lane, each.lr) for lane, each in enumerate(optimizers) if isinstance(each.lr, tuple)]
    if not given:
        return params[:0]
    rates = np.ones_like(params)
    for lane, lr in given:
        if len(lr) != len(params):
            raise ValueError(f"lr has {len(lr)} rates but there are {len(params)} parameters")
        rates.reshape(len(params), -1)[:, lane] = lr
    return rates


class _Stepping:
    """The ``Update`` of one or more optimizers of one class, and the constants of their next steps."""

    def __init__(
        self,
        backend: Backend,
        optimizers: Sequence[Optimizer],
        params: Array,
        layout: Layout | None,
        make_table: Callable[[int, int, np.dtype], Array],
        steps: tuple[int, int],
        size: int | None = None,
    ) -> None:
        self._make_table, self._first, self._table = make_table, steps[0], make_table(*steps, params.dtype)
        rule, rates = rule_of(optimizers, self._table.shape[1]), _rates(optimizers, params)
        parts, lanes = (
            cut_parts(optimizers[0], size or len(params), layout),
            params.shape[1] if params.ndim > 1 else 0,
        )
        if rule.probe:
            parts = parts._replace(state_rows=parts.state_rows + rule.probe.slots + rule.probe.scalars)
        self.rule, self._arguments, self._has_begun = rule, (parts, params.dtype, lanes), False
        self.backend = _NUMPY if optimizers[0].external else backend
        compiled = self._compiled(may_be_python=not lanes)
        shape = (parts.state_rows + rule.averages, *params.shape)
        state = backend.aligned(math.prod(shape), params.dtype).reshape(shape)
        row = -1 if rule.averages else rule.scored_slot
        self.update, self._params = (
            Update(state, rates, params if row is None else state[row], *compiled),
            params,
        )
        self.restart()

    def _compiled(self, may_be_python: bool) -> tuple[Any, Array]:
        """Compile the rule, or fall back to NumPy, unless tracing has changed the rule's Python state."""
        try:
            return self.backend.compile_rule(self.rule, *self._arguments)
        except RECORDING_ERRORS as error:
            if not may_be_python:
                raise
            if state_changed(self.rule):
                raise ValueError(f'{error}. A rule that keeps Python state needs backend="numpy"') from None
        self.backend = _NUMPY
        return _NUMPY.compile_rule(self.rule, *self._arguments)

    def restart(self) -> None:
        """Reset the state, for a new run from the current parameters."""
        self.update.state[:] = 0
        if self.update.scored is not self._params:
            self.update.scored[:] = self._params  # for a run that takes no step

    def constants(self, taken: int, count: int) -> Array:
        """The constants of the ``count`` steps after the first ``taken``. It may replace ``self.update``."""
        # A callback may have set something that the rule reads.
        if self._has_begun and self.backend is not _NUMPY and state_changed(self.rule):
            self.rule = self.rule._replace(reads=state_digest(self.rule))
            rule, scratch = self.backend.compile_rule(self.rule, *self._arguments)
            self.update = self.update._replace(rule=rule, scratch=scratch)
        self._has_begun = True
        if not self._first <= taken <= self._first + len(self._table) - count:
            table = self._make_table(taken, count, self._table.dtype)
            if table.shape[1] != self._table.shape[1]:
                raise ValueError(
                    "an optimizer's constants must return the same number of values at every step"
                )
            self._first, self._table = taken, table
        return self._table[taken - self._first :][:count]


class Stepper(_Stepping):
    """An optimizer bound to ``params``, for ``apply_update``.

    layout: the model's layout, or None for a plain vector.
    taken, count: the constants of the ``count`` steps after the first ``taken`` are computed at once.
    size: if given, ``params`` holds many vectors of this size, and the rule updates one at a time.

    If the rule can't run on ``backend``, ``in_python`` is true, and a Python loop must call ``advance``.
    """

    def __init__(
        self,
        backend: Backend,
        optimizer: Optimizer,
        params: Array,
        layout: Layout | None,
        taken: int,
        count: int,
        seed: int = 0,
        size: int | None = None,
    ) -> None:
        self.optimizer, make_table = optimizer, functools.partial(step_constants, optimizer)
        super().__init__(backend, [optimizer], params, layout, make_table, (taken, count), size)
        self.external = optimizer.external and ExternalSteps(optimizer.external, self.rule, layout, seed)
        self._seed = seed + (taken << 16)  # so that a continued run does not repeat its draws
        self.in_python = bool(self.external) or self.backend is not backend

    @property
    def advance(self) -> Advance:
        apply_probe = self.backend.apply_probe if self.rule.probe else None  # saves compiling it
        return self.external or advancing(apply_probe, self.backend.apply_update)

    def around(self, loop: Callable[..., tuple], x: Array, g: Array) -> Callable[..., tuple]:
        """Wrap ``loop`` with what steps in Python need: seeded generators, or another library's context."""
        if not self.in_python:
            return loop
        running = self.external.start(x, g).running if self.external else Draws(self._seed).in_use

        def run(*arguments: Any) -> tuple:
            with running():
                return loop(*arguments)

        return run


class LaneStepper(_Stepping):
    """One optimizer bound to each column of ``params``, for ``apply_lane_update``.

    All use the first optimizer's rule, so their ``lane_keys`` must be equal. To run the same optimizers from
    other weights, refill ``params`` and call ``restart``, which keeps the table of constants.
    """

    def __init__(
        self,
        backend: Backend,
        optimizers: Sequence[Optimizer],
        params: Array,
        layout: Layout | None,
        taken: int = 0,
        count: int = 0,
    ) -> None:
        if params.shape[1:] != (len(optimizers),) or len(set(map(type, optimizers))) > 1:
            raise ValueError("each lane needs one optimizer, and all must be of one class")
        if optimizers[0].probe or optimizers[0].external:
            raise ValueError(
                f"{optimizers[0].state_name()} takes its own gradients or steps, so it can't run in lanes"
            )
        self.optimizers, make_table = optimizers, functools.partial(lane_constants, optimizers)
        super().__init__(backend, optimizers, params, layout, make_table, (taken, count))
