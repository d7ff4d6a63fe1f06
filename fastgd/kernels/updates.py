"""Update rules as small C functions. The loops call them by address, so one loop serves them all."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import from_dtype, types

from fastgd._core.records import Array
from fastgd._core.updates import CLIP_NORM, CLIP_VALUE, RATE, RULE_CONSTANTS, Update
from fastgd.kernels import _jit, _numba, _tracing
from fastgd.kernels._lanes import squared_norm, vectors
from fastgd.kernels._simd import (
    F64,
    Pointer,
    Value,
    Variable,
    at_least,
    at_most,
    call_address,
    routine,
    sqrt,
    when,
    where,
)

_compiled: dict[str, tuple[int, Any]] = {}  # address, and the dispatcher that keeps the code alive


def _apply_trace(trace: _tracing.Trace, slots: int, constants: int, arguments: tuple) -> None:
    x, g, state, rates, row, size, has_rates = arguments
    own = [row[RULE_CONSTANTS + i].spread(x.lanes) for i in range(constants)]
    rate = row[RATE].spread(x.lanes)
    for i, mask in vectors(size, x.lanes):
        lr = Variable(rate)
        with when(has_rates > 0):
            lr.value = rate * (rates + i).load(mask)
        cells = [x + i, *(state + slot * size + i for slot in range(slots))]
        value, *old_state = (cell.load(mask) for cell in cells)
        results = _tracing.replay(trace, [value, (g + i).load(mask), lr.value, *old_state, *own])
        for cell, result in zip(cells, results, strict=True):
            cell.store(result, mask)


def _compile(trace: _tracing.Trace, slots: int, constants: int, dtype: np.dtype, key: str) -> tuple[int, Any]:
    @routine()
    def apply_trace(arguments: tuple) -> None:
        _apply_trace(trace, slots, constants, arguments)

    def rule(x: Any, g: Any, state: Any, rates: Any, row: Any, size: int, has_rates: int) -> None:
        apply_trace((x, g, state, rates, row, size, has_rates))

    dispatcher = _jit.callback(rule, key)
    signature = (*[types.CPointer(from_dtype(dtype))] * 5, types.intp, types.intp)
    return _numba.entry_address(dispatcher, signature), dispatcher


def _address(rule: Callable[..., Any], slots: int, constants: int, dtype: np.dtype) -> int:
    trace = _tracing.record(rule, slots, constants)
    key = repr((trace, slots, constants, dtype.char))
    if key not in _compiled:
        # If two threads get here, both use the entry that is kept.
        _compiled.setdefault(key, _compile(trace, slots, constants, dtype, key))
    return _compiled[key][0]


_built_in_address = functools.cache(_address)


def compile_rule(rule: Callable[..., Any], slots: int, constants: int, dtype: np.dtype) -> Any:
    """What ``Update.rule`` holds, for a rule with this much state and this many constants."""
    # A user's rule is recorded on every call, since a global that it reads may have changed.
    built_in = str(rule.__module__).startswith("fastgd.optimizers.")
    return (_built_in_address if built_in else _address)(rule, slots, constants, dtype)


def _clip(g: Pointer, size: Value, row: Pointer) -> None:
    with when((row[CLIP_NORM] < math.inf) | (row[CLIP_VALUE] < math.inf)):
        norm, limit = sqrt(squared_norm(g, size)), row[CLIP_NORM].to(F64)
        shrink = where(norm > limit, limit / norm, 1).to(g.element)
        for i, mask in vectors(size, g.lanes):
            (g + i).store(
                at_least(at_most((g + i).load(mask) * shrink, row[CLIP_VALUE]), -row[CLIP_VALUE]), mask
            )


@routine()
def take_step(update: Any, x: Pointer, g: Pointer, constants: Pointer, step: Value) -> None:
    """The body of ``apply_update``."""
    row = constants + step * constants.width
    _clip(g, x.size, row)
    call_address(update.rule, x, g, update.state, update.rates, row, x.size, update.rates.size)


@_jit.kernel
def apply_update(update: Update, x: Array, g: Array, constants: Array, step: int) -> None:
    """Move ``x`` and the state one step, with row ``step`` of ``constants``. May clip ``g`` in place."""
    take_step(update, x, g, constants, step)
