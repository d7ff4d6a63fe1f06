"""What a learner does on each call, as one C function.

A user's compiled code calls it by address, so compiling their code does not recompile it. The function finds
all its buffers in the learner's *plan*: a header of integers, followed by a packed ``Buffers``.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from fastgd._core import learning
from fastgd._core.layout import DENSE
from fastgd._core.updates import AGAIN, MOVED
from fastgd.kernels._layers import dense, one_row
from fastgd.kernels._layers.tile import BACKWARD, Operands, Tile, layer_at, padded
from fastgd.kernels._layers.walk import backward, forward_rows, outputs
from fastgd.kernels._products import gather
from fastgd.kernels._simd import (
    F64,
    I64,
    Pointer,
    Value,
    Variable,
    at_most,
    call_address,
    flush_subnormals,
    loop,
    repeat,
    restore_float_mode,
    when,
    where,
)
from fastgd.kernels._stages import Signature, unpacked
from fastgd.kernels._tile_loss import tile_loss
from fastgd.kernels._vectors import accumulate, copy, copy_padded
from fastgd.kernels.dense import read_derivatives, write_rows
from fastgd.kernels.updates import has_probe, take_probe, take_step

# The fields of the plan's header.
(
    ADDRESS,  # of the C function
    OWN_ADDRESS,  # of the plan
    ANSWER,  # the number of rows that the call returned, or FAILED
    LOSS_BITS,  # a loss, as the bits of a float64
    PENDING,  # the number of rows that await a backward pass
    FIRST_STEP,  # the range of steps that the table of constants covers
    LAST_STEP,
    HEADER,
) = range(8)
FAILED = -1
FORWARD_PASS, BACKWARD_PASS, LOSS, STEP, STEP_WITH_LOSS = range(5)
REFILL = 0  # asks Python for more constants; any other request is an error code


class Buffers(NamedTuple):
    objective: Any
    shapes: Any
    params: Any
    update: Any
    taken: Any
    constants: Any
    work: Any  # its units hold every tile of a batch, concatenated
    tile_cells: Any  # the size of one tile's units
    all_dense: Any
    outputs: Any
    d_inputs: Any
    d_outputs: Any
    loss_tile: Any  # (3, cells) outputs, targets, and weights that are all 1
    ask_python: Any  # the address of a callback


class Call(NamedTuple):
    """The C function's arguments. Each array comes with its size and its last dimension."""

    values: Pointer
    targets: Pointer
    plan: Pointer
    operation: Value
    size: Value
    columns: Value
    target_size: Value
    target_columns: Value


SIGNATURE = Signature(Call, floats=2, integers=1)


@contextmanager
def _requiring(call: Call, buffers: Buffers, holds: Value, fault: int) -> Iterator[None]:
    with when(~holds):
        call_address(buffers.ask_python, call.size.like(fault))
    with when(holds):
        yield


def _has_shape(size: Value, columns: Value, samples: Value, width: Value) -> Value:
    return (size == samples * width) & ((width == 1) | (columns == width))


def _is_allowed(values: Pointer, size: Value, allowed: Any) -> Value:
    faults = Variable(0)
    with when(allowed.least > float("-inf")):
        for i in loop(size):
            value = values[i].to(F64)
            is_outside = (value < allowed.least) | (value > allowed.most)
            inside = where(is_outside | (value != value), 0.0, at_most(value, 2.0**53))
            faults.value += (is_outside | (allowed.whole & (inside.to(I64).to(F64) != value))).to(I64)
    return faults.value == 0


def _tiles(buffers: Buffers, rows: Value) -> Iterator[tuple[Value, Value, Any]]:
    """Yield each tile's first row, its number of rows, and its workspace."""
    work, cell = buffers.work, Variable(0)
    for first in loop(rows + work.tile - 1, work.tile):
        yield first, at_most(rows - first, work.tile), work._replace(units=work.units + cell.value)
        cell.value += buffers.tile_cells


def _forward(call: Call, buffers: Buffers) -> None:
    shapes, layers, X = buffers.shapes, buffers.objective.layers, call.values
    fits = (call.columns == shapes.inputs) & (call.size > 0) & (call.size <= shapes.rows * shapes.inputs)
    with (
        _requiring(call, buffers, fits, learning.X_SHAPE),
        _requiring(call, buffers, _is_allowed(X, call.size, shapes.X_values), learning.X_VALUES),
    ):
        rows = call.size // shapes.inputs
        with when(is_one_row := buffers.all_dense & (rows == 1)):
            one_row.forward.emit(layers, buffers.params, X, buffers.outputs, buffers.work.units)
        with when(~is_one_row):
            for first, count, work in _tiles(buffers, rows):
                part = X + first * shapes.inputs
                _, samples = forward_rows(layers, buffers.params, part, work.counting, count, work)
                Z, width = outputs(layers, work.units, padded(samples, X.lanes))
                write_rows(buffers.outputs + first * shapes.positions * width, Z, (samples, width), work)
        call.plan[PENDING], call.plan[ANSWER] = rows, rows * shapes.positions


def _backward_tiles(buffers: Buffers, d_outputs: Pointer, rows: Value) -> None:
    shapes, layers, several = buffers.shapes, buffers.objective.layers, rows > buffers.work.tile
    for first, count, work in _tiles(buffers, rows):
        job = count * shapes.positions, count.like(BACKWARD)
        read_derivatives(layers, d_outputs + first * shapes.positions * shapes.outputs, job[0], work)
        backward.emit(layers, buffers.params, job, work, False)
        with when(layer_at(layers, 0).kind == DENSE):  # tokens have no derivative
            arrays = buffers.params, work.gradient, work.units, work.scratch, work.counting
            dense.backward_to_inputs(Tile(Operands(*arrays, layers, *job), False))
            write_rows(buffers.d_inputs + first * shapes.inputs, work.units, (count, shapes.inputs), work)
        with when(several):
            accumulate.emit(work.totals, work.gradient, first > 0)
    with when(several):
        copy.emit(buffers.work.gradient, buffers.work.totals)


def _backward(call: Call, buffers: Buffers) -> None:
    shapes, work, rows = buffers.shapes, buffers.work, call.plan[PENDING]
    fits = _has_shape(call.size, call.columns, rows * shapes.positions, shapes.outputs)
    with (
        _requiring(call, buffers, rows > 0, learning.NO_FORWARD),
        _requiring(call, buffers, fits, learning.D_SHAPE),
    ):
        with when(is_one_row := buffers.all_dense & (rows == 1)):
            room = work.units, work.gradient, work.scratch
            one_row.backward.emit(
                buffers.objective.layers, buffers.params, call.values, buffers.d_inputs, room
            )
        with when(~is_one_row):
            _backward_tiles(buffers, call.values, rows)
        call.plan[PENDING], call.plan[ANSWER] = rows.like(0), rows


def _loss(call: Call, buffers: Buffers) -> None:
    shapes, objective, work, width = buffers.shapes, buffers.objective, buffers.work, buffers.shapes.outputs
    samples, tile = call.size // width, padded(work.tile * shapes.positions, call.values.lanes)
    fits = (samples > 0) & (samples <= shapes.rows * shapes.positions)
    fits &= _has_shape(call.size, call.columns, samples, width)
    y, y_size = call.targets, call.target_size
    y_fits = _has_shape(y_size, call.target_columns, samples, shapes.targets)
    with (
        _requiring(call, buffers, fits, learning.OUTPUTS_SHAPE),
        _requiring(call, buffers, y_fits, learning.Y_SHAPE),
        _requiring(call, buffers, _is_allowed(y, y_size, shapes.y_values), learning.Y_VALUES),
    ):
        scale = objective.factor * shapes.positions.to(F64) / where(objective.mean, samples, 1).to(F64)
        # Only the softmax mixes a row's outputs. Other losses treat each as a sample, with no transpose.
        mixed = where(shapes.targets == width, 1, width)
        Z, Y, ones = (buffers.loss_tile + row * buffers.loss_tile.width for row in range(3))
        total, done = Variable(0.0), Variable(0)
        for _ in repeat(lambda: done.value < y_size):
            first, count = done.value * mixed, at_most(y_size - done.value, tile)
            copy_padded(Y, y + done.value, count)
            with when(mixed == 1):
                copy_padded(Z, call.values + first, count)
            with when(mixed > 1):
                gather.emit(
                    Z, padded(count, Z.lanes), call.values + first, width, work.counting, (count, width)
                )
            total.value += tile_loss.emit(objective.formula, Z, Y, ones, mixed, count, scale)[0]
            with when(mixed == 1):
                copy_padded(buffers.d_outputs + first, Z, count)
            with when(mixed > 1):
                write_rows(buffers.d_outputs + first, Z, (count, width), work)
            done.value += count
        call.plan[LOSS_BITS], call.plan[ANSWER] = (total.value * scale).reinterpret(), samples


def _step(call: Call, buffers: Buffers) -> None:
    plan, update, taken = call.plan, buffers.update, buffers.taken[0]
    plan[PENDING] = taken.like(0)
    with _requiring(call, buffers, (call.operation == STEP_WITH_LOSS) | ~has_probe(update), learning.NO_LOSS):
        with when(taken >= plan[LAST_STEP]):
            call_address(buffers.ask_python, taken.like(REFILL))
        with when(taken < plan[LAST_STEP]):
            arrays = update, buffers.params, buffers.work.gradient
            row, answer = (buffers.constants, taken - plan[FIRST_STEP]), Variable(float(MOVED))
            (float_mode,) = flush_subnormals.emit()
            with when(has_probe(update)):
                (answer.value,) = take_probe.emit(*arrays, plan[LOSS_BITS].reinterpret(), *row)
            with when(answer.value != AGAIN):
                take_step.emit(*arrays, *row)
                buffers.taken[0] = taken + 1
            restore_float_mode.emit(float_mode)
            plan[ANSWER] = answer.value == AGAIN


_OPERATIONS: dict[int, Callable[[Call, Buffers], None]] = {
    FORWARD_PASS: _forward,
    BACKWARD_PASS: _backward,
    LOSS: _loss,
    STEP: _step,
}


def perform(buffers_type: Any, call: Call) -> None:
    call.plan[ANSWER] = call.size.like(FAILED)
    for operation, function in _OPERATIONS.items():
        with when(at_most(call.operation, STEP) == operation):
            function(call, unpacked(buffers_type, call.plan + HEADER))
