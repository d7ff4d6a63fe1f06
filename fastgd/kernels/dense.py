"""A model's outputs, and a dense network's forward and backward pass, a tile of rows at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastgd._core import arguments
from fastgd._core.layout import COLUMN, DENSE, Layer
from fastgd._core.records import IDENTITY, Array
from fastgd.kernels import _coerce, _jit
from fastgd.kernels._layers.tile import BACKWARD, layer_at, padded
from fastgd.kernels._layers.walk import backward, forward_rows, outputs
from fastgd.kernels._products import gather
from fastgd.kernels._simd import Pointer, Value, Variable, at_least, at_most, loop, routine, when, where
from fastgd.kernels._vectors import accumulate, copy, vectors
from fastgd.kernels.buffers import Workspace, workspace_with

_FIELDS = len(COLUMN)


def _tiles(layers: Pointer, params: Pointer, X: Pointer, work: Any) -> Iterator[tuple[Value, Value]]:
    """Run the forward pass of each tile, and yield its first sample and its number of samples."""
    rows = X.size // X.width
    for first in loop(rows + work.tile - 1, work.tile):
        count = at_most(rows - first, work.tile)
        _, samples = forward_rows(layers, params, X + first * X.width, work.counting, count, work)
        yield first * layer_at(layers, 0).positions, samples


def write_rows(out: Pointer, block: Pointer, shape: tuple[Value, Value], work: Any) -> None:
    """Transpose a tile's block into ``out``, with a row for each sample. ``shape`` is (samples, units)."""
    (count, width), lanes = shape, out.lanes
    stride, row = padded(count, lanes), padded(width, lanes)
    gather.emit(work.scratch, row, block, stride, work.counting, (width, stride))
    for i in loop(count):
        for j, mask in vectors(width, lanes):
            (out + i * width + j).store((work.scratch + i * row + j).load(), mask)


def read_derivatives(layers: Pointer, d_outputs: Pointer, count: Value, work: Any) -> None:
    """Transpose ``count`` rows of ``d_outputs`` into the last layer's block, and zero its padding."""
    stride = padded(count, d_outputs.lanes)
    D, width = outputs(layers, work.units, stride)
    gather.emit(D, stride, d_outputs, width, work.counting, (count, width))
    for j in loop(width):
        for i in loop(stride - count):
            D[j * stride + count + i] = D.zeros()[0]


@routine()
def forward_tiles(layers: Pointer, params: Pointer, X: Pointer, out: Pointer, work: Any) -> None:
    for first, count in _tiles(layers, params, X, work):
        Z, width = outputs(layers, work.units, padded(count, X.lanes))
        write_rows(out + first * width, Z, (count, width), work)


@routine()
def backward_tiles(layers: Pointer, params: Pointer, X: Pointer, d_outputs: Pointer, work: Any) -> None:
    several = X.size > work.tile * X.width
    for first, count in _tiles(layers, params, X, work):
        read_derivatives(layers, d_outputs + first * d_outputs.width, count, work)
        backward.emit(layers, params, (count, BACKWARD), work, False)
        with when(several):
            accumulate.emit(work.totals, work.gradient, first > 0)
    with when(several):
        copy.emit(work.gradient, work.totals)


@_jit.kernel
def fill_outputs(layers: Array, params: Array, X: Array, out: Array, work: Workspace) -> None:
    """Write the outputs before any loss to ``out``, with a row for each sample."""
    forward_tiles(layers, params, X, out, work)


@routine(results=3)
def write_layers(table: Pointer, widths: Pointer, activation: Value) -> list[Value]:
    """Write the table of ``network_layout``, for compiled callers, which can't call Python.

    Return the three parts of the ``extent`` for ``workspace_with`` that the caller does not know.
    """
    source, start, widest, both_sides = (Variable(0) for _ in range(4))
    for number in loop(widths.size - 1):
        inputs, width = widths[number], widths[number + 1]
        target, biases = source.value + inputs + 1, start.value + inputs * width
        rows, tensors = (source.value, target, target + width + 1), (start.value, biases, biases + width)
        fused = (
            where(is_hidden, activation, IDENTITY) for is_hidden in (number + 2 < widths.size, number > 0)
        )
        layer = Layer._make((DENSE, inputs, width, *rows, *tensors, *fused, 1, 0))
        for field, value in enumerate(layer):
            table[number * _FIELDS + field] = number.like(0) + value
        source.value, start.value = target, layer.stop
        widest.value = at_least(width, widest.value)
        both_sides.value = at_least(at_most(inputs, width), both_sides.value)
    return [source.value + widths[widths.size - 1] + 1, widest.value, both_sides.value]


@_jit.inlined
def _network(params: Array, sizes: Any, X: Array, activation: Any) -> tuple[Array, int, Array, Array, Any]:
    dtype = _coerce.precision(X, X)
    flat, widths, rows = _coerce.vector(params, dtype), _coerce.widths(sizes), _coerce.matrix(X, dtype)
    if len(widths) < 2 or not rows.size or rows.shape[1] != widths[0]:
        raise ValueError("X must have rows and sizes[0] columns, and sizes at least two widths")
    needed = 0.0  # a float can't overflow here
    for layer in range(1, len(widths)):
        if widths[layer] < 1:
            raise ValueError("each of sizes must be at least 1")
        needed += (widths[layer - 1] + 1.0) * widths[layer]
    if len(flat) != needed:
        raise ValueError("params must hold exactly the weights and biases of a network of these sizes")
    layers = np.empty((len(widths) - 1) * _FIELDS, np.intp)
    units, widest, both_sides = write_layers(layers, widths, _coerce.activation_code(activation))
    extent = np.intp(units), len(flat), 1, np.intp(widest), np.intp(both_sides)
    return layers, widths[-1], flat, rows, workspace_with(extent, len(rows), dtype, layers[:0])


@_jit.public(arguments.forward)
def dense_forward(params: Array, sizes: Any, X: Array, activation: str = "tanh") -> Array:
    """The network's outputs before any loss: shape (rows, sizes[-1]).

    ``params`` holds, for each layer, W (inputs by outputs, row-major) and then b.
    """
    layers, width, flat, rows, work = _network(params, sizes, X, activation)
    out = np.empty((len(rows), width), rows.dtype)
    forward_tiles(layers, flat, rows, out, work)
    return out


@_jit.public(arguments.backward)
def dense_backward(params: Array, sizes: Any, X: Array, d_outputs: Array, activation: str = "tanh") -> Array:
    """Backpropagate ``d_outputs``, of shape (rows, sizes[-1]), and return the gradient of ``params``."""
    layers, width, flat, rows, work = _network(params, sizes, X, activation)
    derivatives = _coerce.matrix(d_outputs, _coerce.precision(X, X))
    if len(derivatives) != len(rows) or derivatives.shape[1] != width:
        raise ValueError("d_outputs must have shape (rows of X, sizes[-1])")
    backward_tiles(layers, flat, rows, derivatives, work)
    return work.gradient.copy()  # a view would keep the whole workspace alive
