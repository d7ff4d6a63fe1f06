"""A learner: a model, an optimizer and their workspace, for the user's own compiled loop."""

import ctypes
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np

from fastgd._core import backends
from fastgd._core.layout import COLUMN, DENSE, MOST_LANES
from fastgd._core.learning import Learning, checked
from fastgd._core.records import Array
from fastgd._core.updates import MOST_STEPS_AT_ONCE
from fastgd.kernels import _jit
from fastgd.kernels import _learner_callers as callers
from fastgd.kernels import _learner_calls as calls
from fastgd.kernels._stages import packed
from fastgd.kernels.buffers import aligned, workspace

learner = backends.learner_on("numba")

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_ssize_t)


class Learner(NamedTuple):
    params: Array
    gradient: Array
    averaged: Array
    outputs: Array
    d_inputs: Array
    d_outputs: Array
    room: Array  # (2, cells) buffers for converting arguments of another dtype or layout
    plan: Array  # its base is a _Plan

    @property
    def learning(self) -> Learning:
        return self.plan.base.learning  # type: ignore[union-attr]

    def __setattr__(self, name: str, value: Any) -> None:
        """Assign in place, since the plan holds each array's address."""
        getattr(self, name)[...] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return self.learning.reduced()

    def __repr__(self) -> str:
        return f"<Learner with {len(self.params):,} parameters, after {self.learning.taken[0]:,} steps>"


@dataclass
class _Plan:
    """The owner of a learner's plan. It keeps alive every object whose address is in the plan."""

    words: Array
    learning: Learning
    kept: tuple[Any, ...]

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self.words.__array_interface__


def _answers(learning: Learning, constants: Array, header: Array) -> Generator[None, int, None]:
    """Answer the C function's requests.

    This is a generator, so that it is already inside its ``try`` when Ctrl-C arrives.
    """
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
            callers.pending.error = error


def _padded_rows(rows: int, width: int, dtype: Any) -> Array:
    """An array with spare rows, so that the last row in use can be written as whole vectors."""
    return np.zeros((rows + -(-MOST_LANES // width), width), dtype)


def _buffers(learning: Learning) -> calls.Buffers:
    """Allocate a learner's buffers. The caller fills in ``ask_python``."""
    layers, shapes, dtype = learning.objective.layers, learning.shapes, learning.params.dtype
    work, samples = workspace(layers, shapes.rows, dtype), shapes.rows * shapes.positions
    units = aligned(len(work.units) * -(-shapes.rows // work.tile), dtype)
    stride = -(-work.tile * shapes.positions // MOST_LANES) * MOST_LANES
    # A learner also transposes the gradient of its inputs, so it needs more scratch than training does.
    widest = max(shapes.inputs, *layers[:, COLUMN.width].tolist())
    scratch = aligned(max(len(work.scratch), (widest + MOST_LANES) * stride), dtype)
    work = work._replace(scratch=scratch, counting=np.arange(widest + stride))
    return calls.Buffers(
        objective=learning.objective,
        shapes=shapes,
        params=learning.params,
        update=learning.update,
        taken=learning.taken,
        constants=np.empty((MOST_STEPS_AT_ONCE, learning.constants(0, 1).shape[1]), dtype),
        work=work._replace(units=units, gradient=learning.gradient),
        tile_cells=len(work.units),
        all_dense=bool((layers[:, COLUMN.kind] == DENSE).all()),
        outputs=_padded_rows(samples, shapes.outputs, dtype),
        d_inputs=_padded_rows(shapes.rows, shapes.inputs, dtype),
        d_outputs=_padded_rows(samples, shapes.outputs, dtype),
        loss_tile=np.ones((3, shapes.outputs * stride), dtype),
        ask_python=0,
    )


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


def forward(learner: Learner, X: Any) -> Array:
    """The model's outputs before any loss, with a row for each sample. A flat X is one row.

    In compiled code, ``forward``, ``backward`` and ``loss`` return the learner's own arrays, which the next
    call of the same function overwrites.
    """
    return _forward(learner, *checked(Learner, learner, X=X)).copy()


def backward(learner: Learner, d_outputs: Any) -> Array:
    """Backpropagate ``d_outputs`` into ``learner.gradient``, and return the gradient with respect to X."""
    return _backward(learner, *checked(Learner, learner, d_outputs=d_outputs)).copy()


def loss(learner: Learner, outputs: Any, y: Any) -> tuple[float, Array]:
    """Return the model's loss for these outputs, and its gradient with respect to them.

    Labels are class numbers, from 0.
    """
    value, derivative = _loss(learner, *checked(Learner, learner, outputs=outputs, y=y))
    return value, derivative.copy()


def step(learner: Learner, loss: float | None = None) -> bool:
    """Update the parameters from ``learner.gradient``. Return True if the optimizer needs the batch again.

    Only an optimizer that takes several gradients in a step, such as ``LBFGS`` or ``SAM``, ever does. Such an
    optimizer also needs ``loss``.
    """
    checked(Learner, learner)
    return _step(learner, None if loss is None else float(loss))


callers.on_arrays(forward, calls.FORWARD_PASS, "outputs")
callers.on_arrays(backward, calls.BACKWARD_PASS, "d_inputs")
callers.on_arrays(loss, calls.LOSS, "d_outputs")
callers.on_loss(step)


# Python's calls go through the compiled ones.
@_jit.allocating_kernel
def _forward(learner: Learner, X: Array) -> Array:
    return forward(learner, X)


@_jit.allocating_kernel
def _backward(learner: Learner, d_outputs: Array) -> Array:
    return backward(learner, d_outputs)


@_jit.allocating_kernel
def _loss(learner: Learner, outputs: Array, y: Array) -> tuple[float, Array]:
    return loss(learner, outputs, y)


@_jit.allocating_kernel
def _step(learner: Learner, loss: float | None) -> bool:
    return step(learner, loss)
