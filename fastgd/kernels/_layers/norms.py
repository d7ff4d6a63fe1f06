"""Layer and RMS normalisation. A sample's units lie in one lane, so their sums cross no lanes."""

from collections.abc import Callable, Iterator

from fastgd._core.layout import LAYER_NORM, NORM_EPS
from fastgd.kernels._layers.tile import Tile
from fastgd.kernels._simd import Value, Variable, loop, multiply_add, sqrt, when, where
from fastgd.kernels._vectors import blocks


def _columns(tile: Tile) -> Iterator[list[Value]]:
    """Yield the offsets of several vectors at a time, so that independent sums hide the latency of adds."""
    for first, count in blocks(tile.stride, (4, 1), tile.lanes):
        yield [first + n * tile.lanes for n in range(count)]


def _means(tile: Tile, count: int, term: Callable[[Value, int], Value]) -> list[Value]:
    """The mean of ``term(unit, n)`` over the units, for each n below ``count``."""
    sums = [Variable(tile.x.zeros()) for _ in range(count)]
    for unit in loop(tile.layer.width):
        for n, running in enumerate(sums):
            running.value += term(unit, n)
    share = 1 / tile.layer.width.to(tile.x.element)
    return [running.value * share for running in sums]


def _forward_columns(tile: Tile, columns: list[Value]) -> None:
    width, is_centred = tile.layer.width, tile.layer.kind == LAYER_NORM

    def x(unit: Value, n: int) -> Value:
        return (tile.x + unit * tile.stride + columns[n]).load()

    def square(unit: Value, n: int) -> Value:
        return (x(unit, n) - means[n]) * (x(unit, n) - means[n])

    means = [where(is_centred, mean, 0) for mean in _means(tile, len(columns), x)]
    scales = [1 / sqrt(variance + NORM_EPS) for variance in _means(tile, len(columns), square)]
    for i, mean, scale in zip(columns, means, scales, strict=True):
        (tile.saved + i).store(mean)
        (tile.saved + tile.stride + i).store(scale)
    for unit in loop(width):
        gain, bias = tile.parameter(unit), Variable(tile.x.zeros())
        with when(is_centred):
            bias.value = tile.parameter(width + unit)
        for n, i in enumerate(columns):
            y = multiply_add((x(unit, n) - means[n]) * scales[n], gain, bias.value)
            (tile.y + unit * tile.stride + i).store(y)


def forward(tile: Tile) -> None:
    for columns in _columns(tile):
        _forward_columns(tile, columns)


def _backward_columns(tile: Tile, columns: list[Value]) -> None:
    """The gradient of the inputs, for these columns. On entry, ``tile.x`` holds the normalised input."""

    def normalised(unit: Value, n: int) -> Value:
        return (tile.x + unit * tile.stride + columns[n]).load()

    def derivative(unit: Value, n: int) -> Value:
        return (tile.y + unit * tile.stride + columns[n]).load() * tile.parameter(unit)

    shifts = [
        where(tile.layer.kind == LAYER_NORM, mean, 0) for mean in _means(tile, len(columns), derivative)
    ]
    projections = _means(tile, len(columns), lambda unit, n: derivative(unit, n) * normalised(unit, n))
    scales = [(tile.saved + tile.stride + i).load() for i in columns]
    for unit in loop(tile.layer.width):
        for n, i in enumerate(columns):
            dx = derivative(unit, n) - shifts[n] - normalised(unit, n) * projections[n]
            (tile.x + unit * tile.stride + i).store(dx * scales[n])


def backward(tile: Tile) -> None:
    for unit in loop(tile.layer.width):
        by_gain, by_bias = Variable(tile.x.zeros()), Variable(tile.x.zeros())
        for i in loop(tile.stride, tile.lanes):
            x, dy = tile.x + unit * tile.stride + i, (tile.y + unit * tile.stride + i).load()
            normalised = (x.load() - (tile.saved + i).load()) * (tile.saved + tile.stride + i).load()
            x.store(normalised)
            by_gain.add_product(dy, normalised)
            by_bias.value += dy
        tile.set_gradient(unit, by_gain.value)
        with when(tile.layer.kind == LAYER_NORM):
            tile.set_gradient(tile.layer.width + unit, by_bias.value)
    for columns in _columns(tile):
        _backward_columns(tile, columns)
