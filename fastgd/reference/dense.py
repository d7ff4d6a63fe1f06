"""A model's outputs, and a dense network's forward and backward pass."""

from typing import Any

import numpy as np

from fastgd._core import arguments
from fastgd._core.arguments import checked
from fastgd._core.layout import network_layout
from fastgd._core.records import ACTIVATIONS, Array
from fastgd.reference.layers import backward, forward


@np.errstate(all="ignore")
def fill_outputs(layers: Array, params: Array, X: Array, out: Array, work: Any) -> None:
    """Write the outputs before any loss to ``out``, with a row for each sample."""
    out[:] = forward(layers, params, X)[-1]


def _layers(sizes: Array, activation: int) -> Array:
    return network_layout(tuple(sizes.tolist()), ACTIVATIONS[activation]).table


@checked(arguments.forward)
def dense_forward(params: Array, sizes: Any, X: Array, activation: Any = "tanh") -> Array:
    """The network's outputs before any loss: shape (rows, sizes[-1])."""
    return forward(_layers(sizes, activation), params, X)[-1]


@checked(arguments.backward)
def dense_backward(params: Array, sizes: Any, X: Array, d_outputs: Array, activation: Any = "tanh") -> Array:
    """Backpropagate ``d_outputs``, of shape (rows, sizes[-1]), and return the gradient of ``params``."""
    layers, gradient = _layers(sizes, activation), np.empty_like(params)
    backward(layers, params, forward(layers, params, X), d_outputs, gradient)
    return gradient
