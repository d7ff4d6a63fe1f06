"""A dense network's forward and backward pass, a tile of rows at a time."""

from typing import Any

import numpy as np

from fastgd._core import arguments
from fastgd._core.records import Array
from fastgd.kernels import _coerce, _jit
from fastgd.kernels._layers import backward, forward, outputs, padded
from fastgd.kernels._products import gather
from fastgd.kernels._simd import Pointer, Value, at_most, loop, routine, when
from fastgd.kernels._vectors import accumulate, copy, vectors
from fastgd.kernels.buffers import workspace


@routine()
def forward_tiles(
    params: Pointer, sizes: Pointer, activation: Value, X: Pointer, out: Pointer, work: Any
) -> None:
    rows, width = X.size // X.width, out.width
    for first in loop(rows + work.tile - 1, work.tile):
        count = at_most(rows - first, work.tile)
        stride, padded_width = padded(count, X.lanes), padded(width, X.lanes)
        forward.emit(params, sizes, activation, X + first * X.width, work.counting, count, work)
        Z = outputs(work.units, sizes, stride)
        gather.emit(work.scratch, padded_width, Z, stride, work.counting, (width, stride))
        for i in loop(count):
            for j, mask in vectors(width, X.lanes):
                (out + (first + i) * width + j).store((work.scratch + i * padded_width + j).load(), mask)


@routine()
def backward_tiles(
    params: Pointer, sizes: Pointer, activation: Value, X: Pointer, d_outputs: Pointer, work: Any
) -> None:
    rows, width = X.size // X.width, d_outputs.width
    for first in loop(rows + work.tile - 1, work.tile):
        count = at_most(rows - first, work.tile)
        stride = padded(count, X.lanes)
        forward.emit(params, sizes, activation, X + first * X.width, work.counting, count, work)
        D = outputs(work.units, sizes, stride)
        gather.emit(D, stride, d_outputs + first * width, width, work.counting, (count, width))
        for j in loop(width):
            for i in loop(stride - count):
                D[j * stride + count + i] = D.zeros()[0]
        backward.emit(params, sizes, activation, count, work)
        with when(rows > work.tile):
            accumulate.emit(work.totals, work.gradient, first > 0)
    with when(rows > work.tile):
        copy.emit(work.gradient, work.totals)


@_jit.inlined
def _network(params: Array, sizes: Any, X: Array) -> tuple[Array, Array, Array, Any]:
    dtype = _coerce.precision(X, X)
    flat, widths, rows = _coerce.vector(params, dtype), _coerce.widths(sizes), _coerce.matrix(X, dtype)
    if len(widths) < 2 or not rows.size or rows.shape[1] != widths[0]:
        raise ValueError("X must have rows and sizes[0] columns, and sizes at least two widths")
    needed = 0.0  # a float cannot wrap round
    for layer in range(1, len(widths)):
        if widths[layer] < 1:
            raise ValueError("each of sizes must be at least 1")
        needed += (widths[layer - 1] + 1.0) * widths[layer]
    if len(flat) != needed:
        raise ValueError("params must hold exactly the weights and biases of a network of these sizes")
    return flat, widths, rows, workspace(widths, len(rows), dtype)


@_jit.public(arguments.forward)
def dense_forward(params: Array, sizes: Any, X: Array, activation: str = "tanh") -> Array:
    """The network's outputs before any loss: shape (rows, sizes[-1]).

    ``params`` holds, for each layer, W (inputs by outputs, row-major) and then b.
    """
    flat, widths, rows, work = _network(params, sizes, X)
    out = np.empty((len(rows), widths[-1]), rows.dtype)
    forward_tiles(flat, widths, _coerce.activation_code(activation), rows, out, work)
    return out


@_jit.public(arguments.backward)
def dense_backward(params: Array, sizes: Any, X: Array, d_outputs: Array, activation: str = "tanh") -> Array:
    """A loss's gradient by ``params``, from its derivative by each output: shape (rows, sizes[-1])."""
    flat, widths, rows, work = _network(params, sizes, X)
    derivatives = _coerce.matrix(d_outputs, _coerce.precision(X, X))
    if len(derivatives) != len(rows) or derivatives.shape[1] != widths[-1]:
        raise ValueError("d_outputs must have shape (rows of X, sizes[-1])")
    backward_tiles(flat, widths, _coerce.activation_code(activation), rows, derivatives, work)
    return work.gradient.copy()  # a view would keep the whole workspace alive
