"""The loss of a batch of rows, and its gradient."""

from collections.abc import Callable
from typing import Any

import numba

from fastgd._core.losses import SQUARED
from fastgd._core.records import Array, Data, Objective
from fastgd.kernels import _jit
from fastgd.kernels._layers.tile import BACKWARD, BACKWARD_ADDING, count_layers, layer_at, padded
from fastgd.kernels._layers.walk import backward, forward_rows, outputs
from fastgd.kernels._products import gather
from fastgd.kernels._residuals import residuals, rows_in_tile, weighted_rows
from fastgd.kernels._simd import (
    F64,
    Pointer,
    Value,
    Variable,
    at_most,
    either,
    loop,
    repeat,
    routine,
    when,
    where,
)
from fastgd.kernels._tile_loss import tile_loss
from fastgd.kernels._vectors import accumulate, copy, sum_of_squares, vectors
from fastgd.kernels.buffers import Workspace

_CACHED_CELLS = 1 << 17  # data this small needs no prefetching
_TILES_IN_PLACE = 16  # this many tiles accumulate gradients in the data's precision, before a sum in float64


def _network_tile(
    objective: Any, params: Pointer, rows: Any, picks: Pointer, job: tuple, work: Any
) -> list[Value]:
    X, Y, weights, targets, weighted = rows
    (count, scale, with_gradient, direction), layers = job, objective.layers
    picks, samples = forward_rows(layers, params, X, picks, count, work)
    stride = padded(samples, X.lanes)
    gather.emit(work.scratch, stride, Y, targets, picks, (samples, targets))
    sample_weights = work.scratch + targets * stride
    with when(weighted):
        gather.emit(sample_weights, stride, weights, 1, picks, (samples, 1))
    with when(~weighted):
        for i in loop(stride, X.lanes):
            (sample_weights + i).store(X.zeros() + 1)
    Z, width = outputs(layers, work.units, stride)
    sums = tile_loss.emit(objective.formula, Z, work.scratch, sample_weights, width, samples, scale)
    with when(with_gradient):
        backward.emit(layers, params, (samples, direction), work, False)
    return sums


def _least_squares_tile(
    columns: Value, params: Pointer, rows: Any, picks: Pointer, job: tuple, work: Any
) -> Value:
    """One output and no hidden layer: rows need no transposing, which matters most at batch 1."""
    (X, Y, weights, _, weighted), (count, scale, with_gradient) = rows, job
    line = (params, columns, params[columns], weighted, 0)
    squares, plain = residuals.emit(work.scratch, X, Y, weights, picks, count, line)
    with when(with_gradient):
        weighted_rows.emit(work.gradient, X, work.scratch, picks, count, columns, scale * 2)
        work.gradient[columns] = plain * scale * 2
    return squares


def _prefetch(data: Any, order: Pointer, first: Value, count: Value) -> None:
    """Prefetch the shuffled rows that a small batch will need soon."""
    with when((data.X.size > _CACHED_CELLS) & (count <= 32) & (first + count * 2 + 8 <= order.size)):
        for i in loop(count):
            row = order[first + count + 8 + i]
            for column in loop(at_most(data.X.width, 64) + data.X.lanes, data.X.lanes):
                (data.X + row * data.X.width + column).prefetch()
            (data.X + (row + 1) * data.X.width + -1).prefetch()
            (data.Y + row * data.Y.width).prefetch()


def _penalty(objective: Any, params: Pointer, gradient: Pointer, with_gradient: Value) -> Value:
    """The L2 penalty on the weight matrices, whose gradient it also adds. Gains and biases are exempt."""
    squares = Variable(0.0)
    for number in loop(count_layers(objective.layers)):
        layer = layer_at(objective.layers, number)
        W, G, size = params + layer.start, gradient + layer.start, layer.biases - layer.start
        squares.value += sum_of_squares(W, size)
        with when(with_gradient):
            for i, mask in vectors(size, W.lanes):
                (G + i).store((G + i).load(mask) + (W + i).load(mask) * objective.l2.to(W.element), mask)
    return squares.value * objective.l2 * 0.5


@routine(results=2)
def batch_sums(
    objective: Any, params: Pointer, data: Any, order: Pointer, job: tuple, work: Any, halt: Pointer
) -> tuple[Value, Value]:
    """The body of ``batch_loss``, where ``job`` is (first, count, scale, with_gradient)."""
    first, count, scale, with_gradient = job
    layer, shuffled = layer_at(objective.layers, 0), order.size > 0
    least_squares = (
        (count_layers(objective.layers) == 1) & (layer.width == 1) & (objective.formula == SQUARED)
    )
    tile = Variable(work.tile)
    with when(least_squares & (count > 8)):
        tile.value = at_most(rows_in_tile(layer.inputs, params.lanes), work.tile)
    span = tile.value * where(least_squares, 1, _TILES_IN_PLACE)
    several = with_gradient & (count > span)
    loss, hits, done, totalled = Variable(0.0), Variable(0.0), Variable(0), Variable(0)
    _prefetch(data, order, first, count)
    for _ in repeat(lambda: (done.value < count) & (halt[0] == 0)):
        start = first + done.value
        skip, picks = where(shuffled, 0, start), either(shuffled, order + start, work.counting)
        skipped = skip * layer.positions
        X, Y, weights = (
            data.X + skipped * layer.inputs,
            data.Y + skipped * data.Y.width,
            data.weights + skipped,
        )
        rows = (X, Y, weights, data.Y.width, data.weights.size > 0)
        tile_job = (at_most(count - done.value, tile.value), scale, with_gradient)
        with when(least_squares):
            loss.value += _least_squares_tile(layer.inputs, params, rows, picks, tile_job, work)
        with when(~least_squares):
            direction = where(done.value > totalled.value, BACKWARD_ADDING, BACKWARD)
            tile_sums = _network_tile(objective, params, rows, picks, (*tile_job, direction), work)
            loss.value += tile_sums[0]
            hits.value += tile_sums[1] / layer.positions.to(F64)
        done.value += tile.value
        with when(several & (done.value >= at_most(totalled.value + span, count))):
            accumulate.emit(work.totals, work.gradient, totalled.value > 0)
            totalled.value = done.value
    with when(several):
        copy.emit(work.gradient, work.totals)
    loss.value *= scale
    with when(objective.l2 > 0):
        loss.value += _penalty(objective, params, work.gradient, with_gradient)
    return loss.value, hits.value


@_jit.kernel
def batch_loss(
    objective: Objective,
    params: Array,
    data: Data,
    order: Array,
    job: tuple[int, int, float, bool],
    work: Workspace,
    halt: Array,
) -> tuple[float, float]:
    """The loss of ``count`` rows from position ``first`` of ``order``, and the number predicted correctly.

    ``job`` is (first, count, scale, with_gradient). The loss is ``scale`` times the sum over the rows,
    plus the penalty, and its gradient goes to ``work.gradient``. Setting ``halt[0]`` abandons the work.
    A sequence counts as the fraction of its tokens that are predicted correctly.
    """
    return batch_sums(objective, params, data, order, job, work, halt)


def batch_loss_for(*arguments: Any) -> Callable[..., tuple[float, float]]:
    """``batch_loss`` compiled for these arguments' types, to skip a dispatch slower than a small batch."""
    return batch_loss.compile(tuple(map(numba.typeof, arguments)))
