"""A learner: a model, an optimizer and their workspace, for the user's own compiled loop."""

import ctypes
import functools
import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from fastgd._core import backends
from fastgd._core.layout import COLUMN, DENSE, MOST_LANES
from fastgd._core.learning import STEPS_AT_ONCE, Learning, checked
from fastgd._core.records import Array
from fastgd.kernels import _jit
from fastgd.kernels import _learner_calls as calls
from fastgd.kernels._learner_calls import BACKWARD_PASS, FORWARD_PASS, LOSS, STEP, STEP_WITH_LOSS
from fastgd.kernels._simd import F64, Pointer, Value, Variable, call_address, routine, when
from fastgd.kernels._stages import packed
from fastgd.kernels.buffers import aligned, workspace

learner = backends.learner_on("numba")

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_ssize_t)
_this_thread = threading.local()


class Learner(NamedTuple):
    params: Array
    gradient: Array
    averaged: Array
    outputs: Array
    d_inputs: Array
    d_outputs: Array
    room: Array  # (2, cells) for arguments of another type or layout
    plan: Array  # its base is a _Plan

    @property
    def learning(self) -> Learning:
        return self.plan.base.learning  # type: ignore[union-attr]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.learning.reduced()

    def __repr__(self) -> str:
        return f"<Learner with {len(self.params):,} parameters, after {self.learning.taken[0]:,} steps>"


@dataclass
class _Plan:
    """The owner of a learner's plan. It keeps alive all that the plan has the address of."""

    words: Array
    learning: Learning
    kept: tuple[Any, ...]

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self.words.__array_interface__


class _CallFailed(Exception):
    """Compiled code names its exceptions when it compiles, so making this one raises the real error."""

    def __new__(cls) -> "_CallFailed":
        frozen = ValueError("pass the learner to compiled code as an argument: a global is frozen there")
        raise vars(_this_thread).pop("error", frozen)


def _answers(learning: Learning, constants: Array, header: Array) -> Generator[None, int, None]:
    """Python's part of a call. Unlike a function, a generator is inside its ``try`` when Ctrl-C arrives."""
    while True:
        try:
            if (request := (yield)) != calls.REFILL:
                raise learning.error(request)
            table = learning.coming_constants()
            constants[: len(table)] = table
            header[[calls.FIRST_STEP, calls.LAST_STEP]] = learning.taken[0], learning.taken[0] + len(table)
        except GeneratorExit:
            return
        except BaseException as error:
            _this_thread.error = error


def _buffers(learning: Learning) -> calls.Buffers:
    """Without the callback."""
    layers, shapes, dtype = learning.objective.layers, learning.shapes, learning.params.dtype
    work, samples = workspace(layers, shapes.rows, dtype), shapes.rows * shapes.positions
    units = aligned(len(work.units) * -(-shapes.rows // work.tile), dtype)
    stride = -(-work.tile * shapes.positions // MOST_LANES) * MOST_LANES
    # The inputs' derivative is transposed too, which training never needs room for.
    widest = max(shapes.inputs, *layers[:, COLUMN.width].tolist())
    scratch = aligned(max(len(work.scratch), (widest + MOST_LANES) * stride), dtype)
    work = work._replace(scratch=scratch, counting=np.arange(widest + stride))
    outputs, d_outputs = np.zeros((2, samples, shapes.outputs), dtype)
    return calls.Buffers(
        learning.objective, shapes, learning.params, learning.update, learning.taken,
        np.empty((STEPS_AT_ONCE, learning.constants(0, 1).shape[1]), dtype),
        work._replace(units=units, gradient=learning.gradient), len(work.units),
        bool((layers[:, COLUMN.kind] == DENSE).all()), outputs, np.zeros((shapes.rows, shapes.inputs), dtype),
        d_outputs, np.ones((3, shapes.outputs * stride), dtype), 0,
    )  # fmt: skip


def assemble_learner(learning: Learning) -> Learner:
    buffers = _buffers(learning)
    plan = np.zeros(calls.HEADER + len(packed(buffers)), np.intp)
    answers = _answers(learning, buffers.constants, plan)
    next(answers)
    callback = _CALLBACK(answers.send)
    plan[calls.HEADER :] = packed(buffers._replace(ask_python=ctypes.cast(callback, ctypes.c_void_p).value))
    plan[calls.ADDRESS] = calls.SIGNATURE.stage(learning.params.dtype, calls.perform, numba.typeof(buffers))
    plan[calls.OWN_ADDRESS] = plan.ctypes.data
    owned = np.asarray(_Plan(plan, learning, (buffers, callback)))
    room = np.empty((2, max(buffers.outputs.size, buffers.d_inputs.size)), learning.params.dtype)
    results = buffers.outputs, buffers.d_inputs, buffers.d_outputs
    return Learner(learning.params, learning.gradient, learning.update.scored, *results, room, owned)


def _clean(given: Any, room: Array, row: int) -> tuple[Array, int, int]:
    """A number or an array as a C-ordered one of ``room``'s precision, with its size and last dimension."""
    raise NotImplementedError("only compiled code calls it")


@_jit.by_type(_clean)
def _compiled_clean(given: Any, room: Any, row: Any) -> Any:
    def number(given: Any, room: Array, row: int) -> tuple[Array, int, int]:
        room[row, 0] = given
        return room[row], 1, 1

    def copied(given: Array, room: Array, row: int) -> tuple[Array, int, int]:
        if given.size <= room.shape[1]:  # a larger one is about to be refused
            for i, entry in enumerate(given.flat):
                room[row, i] = entry
        return room[row], given.size, given.shape[-1]

    if not isinstance(given, types.Array):
        return number
    if given.layout == "C" and given.dtype == room.dtype:
        return lambda given, room, row: (given, given.size, given.shape[-1])
    return copied


@routine(results=2, in_place=True)
def _call(plan: Pointer, operation: Value, values: tuple, targets: tuple, loss: Value) -> tuple[Value, Value]:
    """The answer, and any loss. Numba freezes a global into a read-only copy, whose plan has then moved."""
    answer = Variable(float(calls.FAILED))
    with when(plan[calls.OWN_ADDRESS] == plan.address):
        plan[calls.LOSS_BITS] = loss.to(F64).reinterpret()
        call_address(plan[calls.ADDRESS], values[0], targets[0], plan, operation, *values[1:], *targets[1:])
        answer.value = plan[calls.ANSWER].to(F64)
    return answer.value, plan[calls.LOSS_BITS].reinterpret()


def _public(body: Callable[..., Any]) -> Callable[[Any], Any]:
    """Compiled callers get ``body`` in place of the decorated function."""

    def decorate(from_python: Any) -> Any:
        @_jit.by_type(from_python)
        @functools.wraps(body)
        def choose(learner: Any, *_: Any, **__: Any) -> Any:
            if getattr(learner, "instance_class", None) is not Learner:
                raise numba.TypingError("the first argument must come from fastgd.kernels.learner")
            return body

        return from_python

    return decorate


def _forward(learner: Learner, X: Array) -> Array:
    values = _clean(X, learner.room, 0)
    samples, _ = _call(learner.plan, FORWARD_PASS, values, values, 0.0)
    if samples < 0:
        raise _CallFailed
    return learner.outputs[: int(samples)]


def _backward(learner: Learner, d_outputs: Array) -> Array:
    values = _clean(d_outputs, learner.room, 0)
    rows, _ = _call(learner.plan, BACKWARD_PASS, values, values, 0.0)
    if rows < 0:
        raise _CallFailed
    return learner.d_inputs[: int(rows)]


def _loss(learner: Learner, outputs: Array, y: Array) -> tuple[float, Array]:
    values, targets = _clean(outputs, learner.room, 0), _clean(y, learner.room, 1)
    samples, value = _call(learner.plan, LOSS, values, targets, 0.0)
    if samples < 0:
        raise _CallFailed
    return value, learner.d_outputs[: int(samples)]


def _step(learner: Learner, loss: Any = None) -> bool:
    nothing = learner.room, 0, 0
    if loss is None:
        again, _ = _call(learner.plan, STEP, nothing, nothing, 0.0)
    else:
        again, _ = _call(learner.plan, STEP_WITH_LOSS, nothing, nothing, loss)
    if again < 0:
        raise _CallFailed
    return again > 0


_FORWARD, _BACKWARD = _jit.allocating_kernel(_forward), _jit.allocating_kernel(_backward)
_LOSS, _STEP = _jit.allocating_kernel(_loss), _jit.allocating_kernel(_step)


@_public(_forward)
def forward(learner: Learner, X: Any) -> Array:
    """The model's outputs before any loss, with a row for each sample. A flat X is one row.

    In compiled code, this and the next two return the learner's own arrays, which their next call overwrites.
    """
    return _FORWARD(learner, *checked(Learner, learner, X=X)).copy()


@_public(_backward)
def backward(learner: Learner, d_outputs: Any) -> Array:
    """Fill ``learner.gradient`` from a loss's derivative by the last outputs. Returns its derivative by X."""
    return _BACKWARD(learner, *checked(Learner, learner, d_outputs=d_outputs)).copy()


@_public(_loss)
def loss(learner: Learner, outputs: Any, y: Any) -> tuple[float, Array]:
    """The model's own loss of these outputs, and its derivative by them. Labels are class numbers, from 0."""
    value, derivative = _LOSS(learner, *checked(Learner, learner, outputs=outputs, y=y))
    return value, derivative.copy()


@_public(_step)
def step(learner: Learner, loss: float | None = None) -> bool:
    """Move the parameters with ``learner.gradient``. True if the optimizer wants this batch again.

    Only one that takes its own gradients, such as ``LBFGS`` or ``SAM``, ever does, and needs ``loss``.
    """
    checked(Learner, learner)
    return _STEP(learner, None if loss is None else float(loss))
