"""Activations that are not fused into a product, and residual connections."""

from collections.abc import Callable

from fastgd._core.records import GELU, IDENTITY, RELU, SIGMOID, TANH
from fastgd.kernels._activations import sigmoid_slope, tanh_slope
from fastgd.kernels._approximations import gelu_and_slope, sigmoid, tanh
from fastgd.kernels._layers.tile import Tile
from fastgd.kernels._simd import Value, at_least, loop, when

_WITH_SLOPES: dict[int, Callable[[Value], tuple[Value, Value]]] = {
    IDENTITY: lambda x: (x, x.like(1)),
    TANH: lambda x: (y := tanh(x), tanh_slope(y)),
    RELU: lambda x: (at_least(x, 0), (x > 0).to(x.element)),
    SIGMOID: lambda x: (y := sigmoid(x), sigmoid_slope(y)),
    GELU: gelu_and_slope,
}


def activation_forward(tile: Tile) -> None:
    """Compute the activation, and overwrite its input with its derivative for the backward pass."""
    for code, function in _WITH_SLOPES.items():
        with when(tile.layer.activation == code):
            for i in loop(tile.layer.width * tile.stride, tile.lanes):
                y, slope = function((tile.x + i).load())
                (tile.y + i).store(y)
                (tile.x + i).store(slope)


def activation_backward(tile: Tile) -> None:
    for i in loop(tile.layer.width * tile.stride, tile.lanes):
        (tile.x + i).store((tile.x + i).load() * (tile.y + i).load())


def add(tile: Tile) -> None:
    """An ADD's forward pass, and a FORK's backward pass."""
    for i in loop(tile.layer.width * tile.stride, tile.lanes):
        (tile.y + i).store((tile.y + i).load() + (tile.x + i).load())


def unchanged(tile: Tile) -> None:
    """An ADD's backward pass, and a FORK's forward pass, which have nothing to do."""
