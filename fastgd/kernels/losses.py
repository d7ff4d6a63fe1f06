"""The loss of a batch of rows, and its gradient."""

from typing import Any

from fastgd._core.losses import SQUARED
from fastgd._core.records import Array, Data, Objective
from fastgd.kernels import _jit
from fastgd.kernels._layers import backward, forward, outputs, padded
from fastgd.kernels._products import gather
from fastgd.kernels._residuals import residuals, rows_in_tile, weighted_rows
from fastgd.kernels._simd import Pointer, Value, Variable, at_most, either, loop, repeat, routine, when, where
from fastgd.kernels._tile_loss import tile_loss
from fastgd.kernels._vectors import accumulate, copy, squared_norm, vectors
from fastgd.kernels.buffers import Workspace

_CACHED_CELLS = 1 << 17  # data this small needs no prefetching


def _network_tile(
    objective: Any, params: Pointer, rows: Any, picks: Pointer, job: tuple, work: Any
) -> list[Value]:
    X, Y, weights, targets, weighted = rows
    (count, scale, with_gradient), sizes = job, objective.sizes
    stride = padded(count, X.lanes)
    forward.emit(params, sizes, objective.activation, X, picks, count, work)
    gather.emit(work.scratch, stride, Y, targets, picks, (count, targets))
    row_weights = work.scratch + targets * stride
    with when(weighted):
        gather.emit(row_weights, stride, weights, 1, picks, (count, 1))
    ones = work.units + sizes[0] * stride
    Z, width = outputs(work.units, sizes, stride), sizes[sizes.size - 1]
    sums = tile_loss.emit(
        objective.formula, Z, work.scratch, either(weighted, row_weights, ones), width, count, scale
    )
    with when(with_gradient):
        backward.emit(params, sizes, objective.activation, count, work)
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
    """Ask for shuffled rows that a short batch will need soon."""
    with when((data.X.size > _CACHED_CELLS) & (count <= 32) & (first + count * 2 + 8 <= order.size)):
        for i in loop(count):
            row = order[first + count + 8 + i]
            for column in loop(at_most(data.X.width, 64) + data.X.lanes, data.X.lanes):
                (data.X + row * data.X.width + column).prefetch()
            (data.X + (row + 1) * data.X.width + -1).prefetch()
            (data.Y + row * data.Y.width).prefetch()


def _penalty(objective: Any, params: Pointer, gradient: Pointer, with_gradient: Value) -> Value:
    """l2/2 times the squared weights; the biases go free."""
    sizes, start, squares = objective.sizes, Variable(0), Variable(0.0)
    for layer in loop(sizes.size - 1):
        W, G, size = params + start.value, gradient + start.value, sizes[layer] * sizes[layer + 1]
        squares.value += squared_norm(W, size)
        with when(with_gradient):
            for i, mask in vectors(size, W.lanes):
                (G + i).store((G + i).load(mask) + (W + i).load(mask) * objective.l2.to(W.element), mask)
        start.value += size + sizes[layer + 1]
    return squares.value * objective.l2 * 0.5


@routine(results=2)
def batch_sums(
    objective: Any, params: Pointer, data: Any, order: Pointer, job: tuple, work: Any, halt: Pointer
) -> tuple[Value, Value]:
    """The body of ``batch_loss``, where ``job`` is (first, count, scale, with_gradient)."""
    first, count, scale, with_gradient = job
    sizes, shuffled = objective.sizes, order.size > 0
    least_squares = (sizes.size == 2) & (sizes[1] == 1) & (objective.formula == SQUARED)
    tile = Variable(work.tile)
    with when(least_squares & (count > 8)):
        tile.value = at_most(rows_in_tile(sizes[0], params.lanes), work.tile)
    several = with_gradient & (count > tile.value)
    loss, hits, done = Variable(0.0), Variable(0.0), Variable(0)
    _prefetch(data, order, first, count)
    for _ in repeat(lambda: (done.value < count) & (halt[0] == 0)):
        start = first + done.value
        skip, picks = where(shuffled, 0, start), either(shuffled, order + start, work.counting)
        X, Y, weights = data.X + skip * sizes[0], data.Y + skip * data.Y.width, data.weights + skip
        rows = (X, Y, weights, data.Y.width, data.weights.size > 0)
        tile_job = (at_most(count - done.value, tile.value), scale, with_gradient)
        with when(least_squares):
            loss.value += _least_squares_tile(sizes[0], params, rows, picks, tile_job, work)
        with when(~least_squares):
            tile_sums = _network_tile(objective, params, rows, picks, tile_job, work)
            loss.value += tile_sums[0]
            hits.value += tile_sums[1]
        with when(several):
            accumulate.emit(work.totals, work.gradient, done.value > 0)
        done.value += tile.value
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
    """The loss of ``count`` rows from position ``first`` of ``order``, and how many get their label right.

    ``job`` is (first, count, scale, with_gradient). The loss is ``scale`` times the sum over the rows,
    plus the penalty, and its gradient goes to ``work.gradient``. Setting ``halt[0]`` abandons the work.
    """
    return batch_sums(objective, params, data, order, job, work, halt)
