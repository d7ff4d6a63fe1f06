"""Update rules as small C functions. The loops call them by address, so one loop serves them all."""

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types

from fastgd._core import tracing
from fastgd._core.records import Array
from fastgd._core.updates import AVERAGE, CLIP_NORM, CLIP_VALUE, RULE_CONSTANTS, Parts, Rule, Update
from fastgd.kernels import _jit, _numba
from fastgd.kernels._lanes import squared_norm, vectors
from fastgd.kernels._matrix_interpreter import interpret
from fastgd.kernels._matrix_programs import write_program
from fastgd.kernels._passes import Operands, Part, Passes
from fastgd.kernels._simd import (
    F64,
    VECTOR_BYTES,
    Pointer,
    Value,
    Variable,
    advance,
    at_least,
    at_most,
    call_address,
    loop,
    routine,
    sqrt,
    when,
    where,
)
from fastgd.kernels.buffers import aligned

# ``Update.layout``: the number of constants, the interpreter's address or 0, and where its program starts.
# Before the program come the start and the stop of each flat part.
_COLUMNS, _INTERPRETER, _PROGRAM, _BOUNDS = range(4)
_compiled: dict[Hashable, tuple[int, Any]] = {}  # address, and the dispatcher that keeps the code alive


def _c_function(body: Callable[[Operands], None], dtype: np.dtype, key: Hashable) -> int:
    """The address of ``body``. ``key`` must say all that it depends on, outside this package's kernels."""
    if (entry := _compiled.get((key, dtype))) is None:

        @routine()
        def emit(operands: tuple) -> None:
            body(Operands(*operands))

        def rule(
            x: Any, g: Any, state: Any, rates: Any, row: Any, scratch: Any, layout: Any, size: int
        ) -> None:
            emit((x, g, state, rates, row, scratch, layout, size))

        dispatcher = _jit.callback(rule, repr((key, dtype.char)))
        signature = (*[types.CPointer(from_dtype(dtype))] * 6, types.CPointer(types.intp), types.intp)
        # If two threads get here, both use the entry that is kept.
        entry = _compiled.setdefault((key, dtype), (_numba.entry_address(dispatcher, signature), dispatcher))
    return entry[0]


def _flat_parts(passes: Passes, in_lanes: bool, operands: Operands) -> None:
    layout = operands.layout
    for i in advance(Variable(_BOUNDS), layout[_PROGRAM], 2):
        Part(passes, operands, layout[i], layout[i + 1], in_lanes).emit()


def _matrices(operands: Operands) -> None:
    interpret(operands.layout + operands.layout[_PROGRAM], operands)


class _Prepared(NamedTuple):
    address: int
    layout: Array
    literals: dict[int, Array]
    scratch: int


def _prepare(rule: Rule, parts: Parts, dtype: np.dtype, lanes: int) -> _Prepared:
    trace, width = tracing.record(rule), lanes or 1
    passes = Passes(trace)
    address = _c_function(functools.partial(_flat_parts, passes, lanes > 0), dtype, (trace, lanes))
    bounds = [bound * width for part in parts.vectors for bound in part]
    columns = RULE_CONSTANTS + rule.constants + rule.matrix_constants
    layout = np.array([columns, 0, _BOUNDS + len(bounds), *bounds], np.intp)
    scratch = len(passes.in_scratch) * parts.size * width
    if not parts.matrices:
        return _Prepared(address, layout, {}, scratch)
    program = write_program(rule, parts, dtype, scratch)
    layout[_INTERPRETER] = _c_function(_matrices, dtype, "interpreter")
    return _Prepared(address, np.concatenate([layout, program.code]), program.literals, program.scratch)


_prepare_built_in = functools.lru_cache(128)(_prepare)


def compile_rule(rule: Rule, parts: Parts, dtype: np.dtype, lanes: int) -> tuple[Any, Array, Array]:
    """An Update's rule, layout and scratch array. ``lanes`` is 0 for a single run."""
    if lanes not in (0, VECTOR_BYTES // dtype.itemsize):
        raise ValueError(f"a vector of {dtype} has {VECTOR_BYTES // dtype.itemsize} lanes, not {lanes}")
    prepared = (_prepare_built_in if rule.is_built_in else _prepare)(rule, parts, dtype, lanes)
    scratch = aligned(prepared.scratch, dtype) if prepared.scratch else np.empty(0, dtype)
    for start, literal in prepared.literals.items():
        scratch[start : start + len(literal)] = literal
    return prepared.address, prepared.layout, scratch


def _clipped(g: Value, norm: Value, most_norm: Value, most_value: Value) -> Value:
    shrink = where(norm > most_norm.to(F64), most_norm.to(F64) / norm, 1).to(g.element)
    return at_least(at_most(g * shrink, most_value), -most_value)


def _call_rule(address: Value, update: Any, x: Pointer, g: Pointer, row: Pointer, size: Value) -> None:
    call_address(address, x, g, update.state, update.rates, row, update.scratch, update.layout, size)


def _average(update: Any, offset: Value, mask: Value | None, kept: Value) -> None:
    new, old = (update.averaged + offset).load(mask), (update.scored + offset).load(mask)
    (update.scored + offset).store(new + kept * (old - new), mask)


@routine()
def take_step(update: Any, x: Pointer, g: Pointer, constants: Pointer, step: Value) -> None:
    """The body of ``apply_update``."""
    row, size = constants + step * constants.width, x.size
    with when((row[CLIP_NORM] < math.inf) | (row[CLIP_VALUE] < math.inf)):
        norm, most_norm, most_value = sqrt(squared_norm(g, size)), row[CLIP_NORM], row[CLIP_VALUE]
        for i, mask in vectors(size, g.lanes):
            (g + i).store(_clipped((g + i).load(mask), norm, most_norm, most_value), mask)
    _call_rule(update.rule, update, x, g, row, size)
    with when(update.layout[_INTERPRETER] != 0):
        _call_rule(update.layout[_INTERPRETER], update, x, g, row, size)
    for i, mask in vectors(update.averaged.size, x.lanes):
        _average(update, i, mask, row[AVERAGE])


@routine()
def take_lane_step(update: Any, x: Pointer, g: Pointer, constants: Pointer, step: Value) -> None:
    """The body of ``apply_lane_update``."""
    lanes, size = x.lanes, update.scored.size
    row = constants + step * update.layout[_COLUMNS] * lanes
    most_norm, most_value, kept = (
        (row + column * lanes).load() for column in (CLIP_NORM, CLIP_VALUE, AVERAGE)
    )
    limit = at_most(most_norm, most_value)
    with when(functools.reduce(at_most, (limit[lane] for lane in range(lanes))) < math.inf):
        squares = Variable(g.zeros().to(F64))
        for i in loop(size, lanes):
            wide = (g + i).load().to(F64)
            squares.add_product(wide, wide)
        norm = sqrt(squares.value)
        for i in loop(size, lanes):
            (g + i).store(_clipped((g + i).load(), norm, most_norm, most_value))
    _call_rule(update.rule, update, x, g, row, size)
    for i in loop(update.averaged.size, lanes):
        _average(update, i, None, kept)


@_jit.kernel
def apply_update(update: Update, x: Array, g: Array, constants: Array, step: int) -> None:
    """Move ``x`` and the state one step, with row ``step`` of ``constants``. May clip ``g`` in place."""
    take_step(update, x, g, constants, step)


@_jit.kernel
def apply_lane_update(update: Update, x: Array, g: Array, constants: Array, step: int) -> None:
    """``apply_update`` for one run in each lane: every array has a last axis of one vector."""
    take_lane_step(update, x, g, constants, step)
