"""Dense layers on a single row. One sample would fill only one lane, so its units lie across the lanes.

Each layer's block starts at the same offset as in a tile of one vector, and holds its units contiguously.
"""

from fastgd.kernels._activations import SLOPE, apply_epilogue
from fastgd.kernels._layers.tile import count_layers, layer_at, padded
from fastgd.kernels._simd import Pointer, Value, Variable, at_most, first_lanes, loop, routine
from fastgd.kernels._vectors import blocks, copy_padded, sums, vectors

_TOTALS = 8  # independent accumulators, which hide the latency of adds


def _product(y: Pointer, W: Pointer, x: Pointer, inputs: Value, width: Value) -> None:
    """``y = x W + b``, padded with zeros to whole vectors."""
    lanes = y.lanes
    for column, count in blocks(padded(width, lanes), (4, 2, 1), lanes):
        masks = [None] * (count - 1) + [first_lanes(width - column - (count - 1) * lanes, lanes)]

        def row_of_weights(k: Value, column: Value = column, masks: list = masks) -> list[Value]:
            return [(W + k * width + column + n * lanes).load(mask) for n, mask in enumerate(masks)]

        depth = min(4, _TOTALS // count)
        totals = [[Variable(y.zeros()) for _ in masks] for _ in range(depth)]
        for first, height in blocks(inputs, (depth, 1)):
            for r in range(height):
                for running, weights in zip(totals[r], row_of_weights(first + r), strict=True):
                    running.add_product(x[first + r], weights)
        for n, bias in enumerate(row_of_weights(inputs)):
            (y + column + n * lanes).store(sum((part[n].value for part in totals), bias))


def _weight_gradient(G: Pointer, x: Pointer, d: Pointer, inputs: Value, width: Value) -> None:
    """``G = xᵀ d``, followed by d as the gradient of the biases."""
    for column, mask in vectors(width, G.lanes):
        derivative = (d + column).load()
        for first, height in blocks(inputs, (4, 1)):
            for r in range(height):
                (G + (first + r) * width + column).store(derivative * x[first + r], mask)
        (G + inputs * width + column).store(derivative, mask)


def _transposed_product(dx: Pointer, W: Pointer, d: Pointer, inputs: Value, width: Value) -> None:
    """``dx = W d``. The padding lanes repeat the last entry."""
    for first in loop(padded(inputs, dx.lanes), dx.lanes):
        rows = [W + at_most(first + r, inputs - 1) * width for r in range(dx.lanes)]
        totals = [Variable(dx.zeros()) for _ in rows]
        for column, mask in vectors(width, dx.lanes):
            derivative = (d + column).load(mask)
            for running, row in zip(totals, rows, strict=True):
                running.add_product((row + column).load(mask), derivative)
        (dx + first).store(sums([running.value for running in totals]))


@routine()
def forward(layers: Pointer, params: Pointer, x: Pointer, outputs: Pointer, units: Pointer) -> None:
    copy_padded(units, x, layer_at(layers, 0).inputs)
    for number in loop(count_layers(layers)):
        layer = layer_at(layers, number)
        source, target = (units + first * units.lanes for first in (layer.source, layer.target))
        _product(target, params + layer.start, source, layer.inputs, layer.width)
        apply_epilogue.emit(target, target, padded(layer.width, units.lanes), layer.activation)
    last = layer_at(layers, count_layers(layers) - 1)
    copy_padded(outputs, units + last.target * units.lanes, last.width)


@routine()
def backward(layers: Pointer, params: Pointer, d_outputs: Pointer, d_inputs: Pointer, buffers: tuple) -> None:
    """``buffers`` are the units, the gradient and some scratch."""
    (units, gradient, scratch), count = buffers, count_layers(layers)
    last = layer_at(layers, count - 1)
    copy_padded(units + last.target * units.lanes, d_outputs, last.width)
    for done in loop(count):
        layer = layer_at(layers, count - 1 - done)
        x, d = (units + first * units.lanes for first in (layer.source, layer.target))
        _transposed_product(scratch, params + layer.start, d, layer.inputs, layer.width)
        _weight_gradient(gradient + layer.start, x, d, layer.inputs, layer.width)
        apply_epilogue.emit(x, scratch, padded(layer.inputs, units.lanes), layer.source_activation + SLOPE)
    copy_padded(d_inputs, units, layer_at(layers, 0).inputs)
