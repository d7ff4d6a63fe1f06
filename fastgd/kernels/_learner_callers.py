"""How a user's compiled code calls a learner.

A call is emitted inline, and borrows its arguments. Numba would otherwise count references to each of the
learner's arrays, which takes as long as a small network's step.
"""

import threading
from collections.abc import Callable
from typing import Any

from numba import types

from fastgd._core.records import Array
from fastgd.kernels import _jit, _numba
from fastgd.kernels import _learner_calls as calls
from fastgd.kernels._simd import F64, Value, Variable, call_address, constant, in_place_of, when

pending = threading.local()  # its ``error`` is the exception for the call that has just failed


class _CallFailed(Exception):
    """Compiled code can raise only a fixed class. Constructing this one raises the pending error instead."""

    def __new__(cls) -> "_CallFailed":
        frozen = ValueError("pass the learner to compiled code as an argument: a global is frozen there")
        raise vars(pending).pop("error", frozen)


def _call(learner: Any, operation: int, values: Any, targets: Any, loss: Value) -> tuple[Value, Value]:
    """Call the learner's C function, and return its answer and any loss.

    Numba freezes a global learner into a read-only copy. Its plan has moved, so the call is refused.
    """
    plan, answer = learner.plan, Variable(calls.FAILED)
    with when(plan[calls.OWN_ADDRESS] == plan.address):
        plan[calls.LOSS_BITS] = loss.to(F64).reinterpret()
        shapes = values.size, values.width, targets.size, targets.width
        call_address(plan[calls.ADDRESS], values, targets, plan, constant(operation), *shapes)
        answer.value = plan[calls.ANSWER]
    return answer.value, plan[calls.LOSS_BITS].reinterpret()


def _is_learner(kind: Any) -> bool:
    return "plan" in getattr(kind, "fields", ())


def _is_clean(given: Any, learner: Any) -> bool:
    is_array = isinstance(given, types.Array) and given.ndim > 0
    return is_array and given.layout == "C" and given.dtype == learner[0].dtype


def _clean(given: Any, room: Array) -> Array:
    """Copy a number or an array into the buffer ``room``. An oversized array becomes empty, so it fails."""
    raise NotImplementedError("only compiled code calls it")


@_jit.by_type(_clean)
def _compiled_clean(given: Any, room: Any) -> Any:
    def number(given: Any, room: Array) -> Array:
        room[0] = given
        return room[:1]

    def copied(given: Array, room: Array) -> Array:
        if not 0 < given.size <= len(room):
            return room[:0].reshape((0, 1))
        for i, entry in enumerate(given.flat):
            room[i] = entry
        return room[: given.size].reshape((-1, given.shape[-1]))

    return copied if isinstance(given, types.Array) else number


def on_arrays(function: Callable[..., Any], operation: int, result: str) -> None:
    """Make compiled calls of ``function`` run this operation, and return rows of the learner's ``result``."""

    def result_type(learner: Any, *arrays: Any) -> Any:
        if not (_is_learner(learner) and all(_is_clean(each, learner) for each in arrays)):
            return None
        rows = learner[learner.fields.index(result)]
        return types.Tuple([types.float64, rows]) if operation == calls.LOSS else rows

    def emit(site: _numba.CallSite, learner: Any, *arrays: Any) -> Any:
        rows, loss = _call(learner, operation, arrays[0], arrays[-1], constant(0.0, F64))
        site.raise_if((rows < 0).ir, _CallFailed)
        array = site.first_rows(learner._fields.index(result), rows.ir)
        return [loss.ir, array] if operation == calls.LOSS else [array]

    def with_one(learner: Any, given: Any) -> Any:
        return function(learner, _clean(given, learner.room[0]))

    def with_two(learner: Any, outputs: Any, y: Any) -> Any:
        return function(learner, _clean(outputs, learner.room[0]), _clean(y, learner.room[1]))

    in_place_of(function, result_type, emit)

    @_jit.by_type(function)
    def converting(learner: Any, *given: Any) -> Any:
        if _is_learner(learner) and result_type(learner, *given) is None:
            return with_two if operation == calls.LOSS else with_one
        return None


def on_loss(step: Callable[..., Any]) -> None:
    """Make compiled calls of ``step`` run the learner's step, with or without a loss."""

    def result_type(learner: Any, loss: Any = types.none) -> Any:
        is_loss = loss == types.none or isinstance(loss, types.Float | types.Integer)
        return types.boolean if _is_learner(learner) and is_loss else None

    def emit(site: _numba.CallSite, learner: Any, loss: Value | None = None) -> Any:
        operation, loss = (calls.STEP, constant(0.0, F64)) if loss is None else (calls.STEP_WITH_LOSS, loss)
        again, _ = _call(learner, operation, learner.room, learner.room, loss)
        site.raise_if((again < 0).ir, _CallFailed)
        return [(again > 0).ir]

    in_place_of(step, result_type, emit)
