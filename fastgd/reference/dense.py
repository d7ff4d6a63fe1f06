"""A dense network's forward and backward pass."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from fastgd._core import arguments
from fastgd._core.arguments import checked
from fastgd._core.records import IDENTITY, RELU, SIGMOID, TANH, Array
from fastgd.reference.elementary import logistic
from fastgd.reference.sums import sum_over_rows

_ACTIVATIONS: dict[int, Callable[[Array], Array]] = {
    IDENTITY: lambda z: z,
    TANH: np.tanh,
    RELU: lambda z: np.maximum(z, 0),
    SIGMOID: logistic,
}
# From the activation's output.
_SLOPES: dict[int, Callable[[Array], Any]] = {
    IDENTITY: lambda a: 1,
    TANH: lambda a: 1 - a * a,
    RELU: lambda a: a > 0,
    SIGMOID: lambda a: a * (1 - a),
}


def layers(params: Array, sizes: Any) -> Iterator[tuple[Array, Array]]:
    """Each layer's W and b, as views of the flat vector."""
    start = 0
    for inputs, width in pairwise(map(int, sizes)):
        bias = start + inputs * width
        yield params[start:bias].reshape(inputs, width), params[bias : bias + width]
        start = bias + width


def activations(params: Array, sizes: Array, X: Array, activation: int) -> list[Array]:
    """The inputs, each hidden layer's values, and the outputs."""
    *hidden, (last_W, last_b) = layers(params, sizes)
    values = [X]
    for W, b in hidden:
        values.append(_ACTIVATIONS[activation](values[-1] @ W + b))
    return [*values, values[-1] @ last_W + last_b]


def backpropagate(
    params: Array, sizes: Array, values: list[Array], delta: Array, activation: int, gradient: Array
) -> Array:
    """Fill ``gradient``, from the loss's derivative ``delta`` by the outputs."""
    pairs = list(zip(layers(params, sizes), layers(gradient, sizes), strict=True))
    for layer, ((W, _), (dW, db)) in reversed(list(enumerate(pairs))):
        dW[:] = sum_over_rows(values[layer], delta)
        db[:] = sum_over_rows(delta, np.ones(len(delta), delta.dtype))
        if layer:
            delta = (delta @ W.T) * _SLOPES[activation](values[layer])
    return gradient


@checked(arguments.forward)
def dense_forward(params: Array, sizes: Any, X: Array, activation: Any = "tanh") -> Array:
    """The network's outputs before any loss: shape (rows, sizes[-1])."""
    return activations(params, sizes, X, activation)[-1]


@checked(arguments.backward)
def dense_backward(params: Array, sizes: Any, X: Array, d_outputs: Array, activation: Any = "tanh") -> Array:
    """A loss's gradient by ``params``, from its derivative by each output: shape (rows, sizes[-1])."""
    values = activations(params, sizes, X, activation)
    return backpropagate(params, sizes, values, d_outputs, activation, np.empty_like(params))
