"""A step as a few small C functions: a probe, clipping, the rule, the matrix rule and the average.

The loops call these stages by address, so one loop serves every optimizer and unused stages never compile.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from fastgd._core import stages, tracing
from fastgd._core.records import Array
from fastgd._core.updates import MOVED, VECTOR, Parts, Rule, Update, cached_by_rule
from fastgd._core.verification import flat_trace
from fastgd.kernels import _jit
from fastgd.kernels._matrix_interpreter import interpret
from fastgd.kernels._matrix_programs import Program, write_program
from fastgd.kernels._passes import Operands, Part, Passes
from fastgd.kernels._simd import (
    F64,
    VECTOR_BYTES,
    Pointer,
    Value,
    Variable,
    advance,
    call_address,
    loop,
    routine,
    when,
)
from fastgd.kernels._stages import Signature
from fastgd.kernels.buffers import aligned

# ``Update.rule`` is a table of integers: how many constants a step has, the state's row for the average,
# where the matrix program starts, the address of any probe, and how many stages a step has. Their addresses
# follow, with space for four; then each flat part's start, stop and which trace it takes; then the program.
_COLUMNS, _AVERAGE_ROW, _PROGRAM, _PROBE, _STAGE_COUNT, _STAGES, _BOUNDS = 0, 1, 2, 3, 4, 5, 9
_stage = Signature(Operands, floats=6, integers=1).stage


# A stage takes its trace as a setting, so that the cache on disk is keyed on it.
_CLIP = tracing.record(stages.clip, stages.CLIP_COLUMNS)
_AVERAGE = tracing.record(stages.average, stages.AVERAGE_COLUMNS)


def _over_all(trace: tracing.Trace, in_lanes: bool, operands: Operands) -> None:
    Part(Passes(trace), operands, operands.size.like(0), operands.size, in_lanes).emit()


def _probe(trace: tracing.Trace, rows: int, operands: Operands) -> None:
    """Its rows of the state end where the average's begins."""
    state = operands.state + (operands.table[_AVERAGE_ROW] - rows) * operands.size
    _over_all(trace, False, operands._replace(state=state))


def _clip(trace: tracing.Trace, in_lanes: bool, operands: Operands) -> None:
    _over_all(trace, in_lanes, operands._replace(x=operands.g))


def _flat_parts(traces: tuple[tracing.Trace, ...], in_lanes: bool, operands: Operands) -> None:
    table = operands.table
    for i in advance(Variable(_BOUNDS), table[_PROGRAM], 3):
        for number, trace in enumerate(traces):
            with when(table[i + 2] == number):
                Part(Passes(trace), operands, table[i], table[i + 1], in_lanes).emit()


def _matrices(in_lanes: bool, operands: Operands) -> None:
    interpret(operands.table + operands.table[_PROGRAM], operands, in_lanes)


def _average(trace: tracing.Trace, slot: int | None, in_lanes: bool, operands: Operands) -> None:
    weights = operands.x if slot is None else operands.state + slot * operands.size
    mean = operands.state + operands.table[_AVERAGE_ROW] * operands.size
    _over_all(trace, in_lanes, operands._replace(x=mean, g=weights))


class _Prepared(NamedTuple):
    table: Array
    literals: dict[int, Array]
    scratch: int


@functools.lru_cache(128)
def _scratch_rows(trace: tracing.Trace) -> int:
    return len(Passes(trace).in_scratch)


@cached_by_rule
def _prepare(rule: Rule, parts: Parts, dtype: np.dtype, lanes: int) -> _Prepared:
    in_lanes, width = lanes > 0, lanes or 1
    steps = list(dict.fromkeys(rule.steps[role] for _, _, role in parts.vectors))
    traces = tuple(flat_trace(rule, step) for step in steps)
    others, probe = [_CLIP] * rule.clips + [_AVERAGE] * rule.averages, 0
    if rule.probe:
        others.append(flat_trace(rule.probe, rule.probe.steps[VECTOR]))
        probe = _stage(dtype, _probe, others[-1], rule.probe.slots + rule.probe.scalars)
    scratch_rows = max(map(_scratch_rows, [*traces, *others]))
    program = Program(np.empty(0, np.intp), {}, scratch_rows * parts.size * width)
    calls = [_stage(dtype, _clip, _CLIP, in_lanes)] if rule.clips else []
    calls.append(_stage(dtype, _flat_parts, traces, in_lanes))
    if parts.matrices:
        program = write_program(rule, parts, dtype, width, program.scratch)
        calls.append(_stage(dtype, _matrices, in_lanes))
    if rule.averages:
        calls.append(_stage(dtype, _average, _AVERAGE, rule.scored_slot, in_lanes))
    bounds = []
    for start, stop, role in parts.vectors:
        bounds += [start * width, stop * width, steps.index(rule.steps[role])]
    columns = rule.columns.stop + rule.matrix_constants
    header = [columns, parts.state_rows, _BOUNDS + len(bounds), probe, len(calls), *calls, 0, 0, 0][:_BOUNDS]
    return _Prepared(np.concatenate([header + bounds, program.code]), program.literals, program.scratch)


def compile_rule(rule: Rule, parts: Parts, dtype: np.dtype, lanes: int) -> tuple[Any, Array]:
    """An Update's rule and scratch array. ``lanes`` is 0 for a single run."""
    if lanes not in (0, VECTOR_BYTES // dtype.itemsize):
        raise ValueError(f"a vector of {dtype} has {VECTOR_BYTES // dtype.itemsize} lanes, not {lanes}")
    prepared = _prepare(rule, parts, dtype, lanes)
    scratch = aligned(prepared.scratch, dtype) if prepared.scratch else np.empty(0, dtype)
    for start, literal in prepared.literals.items():
        scratch[start : start + len(literal)] = literal
    return prepared.table, scratch


def _operands(update: Any, x: Pointer, g: Pointer, row: Pointer) -> Operands:
    return Operands(x, g, update.state, update.rates, row, update.scratch, update.rule, update.scored.size)


def _run_stages(update: Any, x: Pointer, g: Pointer, row: Pointer) -> None:
    for stage in loop(update.rule[_STAGE_COUNT]):
        call_address(update.rule[_STAGES + stage], *_operands(update, x, g, row))


def has_probe(update: Any) -> Value:
    return update.rule[_PROBE] != 0


@routine(results=1)
def take_probe(update: Any, x: Pointer, g: Pointer, loss: Value, constants: Pointer, step: Value) -> Value:
    """The body of ``apply_probe``."""
    answer, size = Variable(float(MOVED)), update.scored.size
    with when(has_probe(update)):
        last_row = update.state + (update.rule[_AVERAGE_ROW] - 1) * size
        last_row[-size] = loss
        call_address(update.rule[_PROBE], *_operands(update, x, g, constants + step * constants.width))
        answer.value = last_row[0].to(F64)
    return answer.value


@routine()
def take_step(update: Any, x: Pointer, g: Pointer, constants: Pointer, step: Value) -> None:
    """The body of ``apply_update``."""
    _run_stages(update, x, g, constants + step * constants.width)


@routine()
def take_lane_step(update: Any, x: Pointer, g: Pointer, constants: Pointer, step: Value) -> None:
    """The body of ``apply_lane_update``."""
    size = update.rule[_COLUMNS] * x.lanes
    for i in loop(size, x.lanes):  # the table is too large to stay in the cache
        (constants + (step + 1) * size + i).prefetch()
    _run_stages(update, x, g, constants + step * size)


@_jit.kernel
def apply_probe(update: Update, x: Array, g: Array, loss: float, constants: Array, step: int) -> int:
    """Give the rule's probe the loss and the gradient at ``x``, which it may move. Returns its answer."""
    return int(take_probe(update, x, g, loss, constants, step))


@_jit.kernel
def apply_update(update: Update, x: Array, g: Array, constants: Array, step: int) -> None:
    """Move ``x`` and the state one step, with row ``step`` of ``constants``. May clip ``g`` in place."""
    take_step(update, x, g, constants, step)


@_jit.kernel
def apply_lane_update(update: Update, x: Array, g: Array, constants: Array, step: int) -> None:
    """``apply_update`` for one run in each lane: every array has a last axis of one vector."""
    take_lane_step(update, x, g, constants, step)
