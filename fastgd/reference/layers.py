"""The forward and backward pass of each kind of layer. Arrays have a row for each sample.

A forward function takes the layer, all the parameters and its input x. A backward function also takes the
output y, the loss's gradient dy with respect to y, and the parameters' gradient to fill. It returns the
gradient with respect to x.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._core import layout
from fastgd._core.layout import NORM_EPS, Layer, layers_in, weights_and_biases
from fastgd._core.losses import sigmoid, softmax
from fastgd._core.records import GELU, IDENTITY, RELU, SIGMOID, TANH, Array
from fastgd.reference.elementary import normal_cdf
from fastgd.reference.sums import sum_over_rows

# Each activation, and its derivative from its input x and its output y.
_ACTIVATIONS: dict[int, tuple[Callable[[Array], Array], Callable[[Any, Array], Any]]] = {
    IDENTITY: (lambda x: x, lambda x, y: 1),
    TANH: (np.tanh, lambda x, y: 1 - y * y),
    RELU: (lambda x: np.maximum(x, 0), lambda x, y: y > 0),
    SIGMOID: (sigmoid, lambda x, y: y * (1 - y)),
    GELU: (
        lambda x: x * normal_cdf(x),
        lambda x, y: normal_cdf(x) + x * np.exp(-x * x / 2) / math.sqrt(math.tau),
    ),
}


def _column_sums(values: Array) -> Array:
    return sum_over_rows(values, np.ones(len(values), values.dtype))


def activation_forward(layer: Layer, params: Array, x: Array) -> Array:
    return _ACTIVATIONS[layer.activation][0](x)


def activation_backward(layer: Layer, params: Array, x: Any, y: Array, dy: Array, gradient: Array) -> Array:
    return dy * _ACTIVATIONS[layer.activation][1](x, y) if layer.activation != IDENTITY else dy


def dense_forward(layer: Layer, params: Array, x: Array) -> Array:
    W, b = weights_and_biases(layer, params)
    return activation_forward(layer, params, x @ W + b)


def dense_backward(layer: Layer, params: Array, x: Array, y: Array, dy: Array, gradient: Array) -> Array:
    """The first layer skips the gradient with respect to its input, which training never needs."""
    dW, db = weights_and_biases(layer, gradient)
    dy = activation_backward(layer, params, None, y, dy, gradient)
    dW[:], db[:] = sum_over_rows(x, dy), _column_sums(dy)
    return dy @ weights_and_biases(layer, params)[0].T if layer.source else dy


def _centred(layer: Layer, x: Array) -> Array:
    return x - x.mean(axis=1, keepdims=True) if layer.kind == layout.LAYER_NORM else x


def _normalised(layer: Layer, x: Array) -> tuple[Array, Array]:
    """Return the normalised x, and the scale by which it was divided."""
    x = _centred(layer, x)
    spread = np.sqrt((x * x).mean(axis=1, keepdims=True) + NORM_EPS)
    return x / spread, spread


def norm_forward(layer: Layer, params: Array, x: Array) -> Array:
    gain, *bias = params[layer.start : layer.stop].reshape(-1, layer.width)
    return sum(bias, _normalised(layer, x)[0] * gain)


def norm_backward(layer: Layer, params: Array, x: Array, y: Array, dy: Array, gradient: Array) -> Array:
    unit, spread = _normalised(layer, x)
    own = gradient[layer.start : layer.stop]
    own[:] = np.append(_column_sums(dy * unit), _column_sums(dy))[: len(own)]
    d_unit = dy * params[layer.start : layer.start + layer.width]
    return (_centred(layer, d_unit) - unit * (d_unit * unit).mean(axis=1, keepdims=True)) / spread


def _embeddings(layer: Layer, params: Array) -> list[Array]:
    """The token embeddings and the position embeddings."""
    return np.split(weights_and_biases(layer, params)[0], [-layer.positions])


def embedding_forward(layer: Layer, params: Array, x: Array) -> Array:
    """x has a sequence in each row."""
    tokens, positions = _embeddings(layer, params)
    return (tokens[x.astype(np.intp)] + positions).reshape(-1, layer.width)


def embedding_backward(layer: Layer, params: Array, x: Array, y: Array, dy: Array, gradient: Array) -> None:
    tokens, positions = _embeddings(layer, gradient)
    tokens[:], positions[:] = 0, dy.reshape(-1, *positions.shape).sum(axis=0)
    np.add.at(tokens, x.astype(np.intp).ravel(), dy)


def _by_head(layer: Layer, values: Array) -> Array:
    """Reshape to (sequences, heads, positions, a head's width)."""
    return values.reshape(-1, layer.positions, layer.heads, layer.width // layer.heads).swapaxes(1, 2)


def _by_sample(layer: Layer, values: Array) -> Array:
    return values.swapaxes(1, 2).reshape(-1, layer.width)


def _attended(layer: Layer, x: Array) -> tuple[Array, ...]:
    """Return the queries, the keys, the values and the attention weights."""
    Q, K, V = (_by_head(layer, part) for part in np.split(x, 3, axis=1))
    scores = np.where(np.tri(layer.positions, dtype=bool), Q @ K.mT / math.sqrt(Q.shape[-1]), -np.inf)
    return Q, K, V, softmax(scores)


def attention_forward(layer: Layer, params: Array, x: Array) -> Array:
    *_, V, P = _attended(layer, x)
    return _by_sample(layer, P @ V)


def attention_backward(layer: Layer, params: Array, x: Array, y: Array, dy: Array, gradient: Array) -> Array:
    (Q, K, V, P), dO = _attended(layer, x), _by_head(layer, dy)
    dP = dO @ V.mT
    dS = P * (dP - (P * dP).sum(axis=-1, keepdims=True)) / math.sqrt(Q.shape[-1])
    return np.hstack([_by_sample(layer, part) for part in (dS @ K, dS.mT @ Q, P.mT @ dO)])


_LAYERS: dict[int, tuple[Callable[..., Array], Callable[..., Any]]] = {
    layout.DENSE: (dense_forward, dense_backward),
    layout.ACTIVATION: (activation_forward, activation_backward),
    layout.LAYER_NORM: (norm_forward, norm_backward),
    layout.RMS_NORM: (norm_forward, norm_backward),
    layout.EMBEDDING: (embedding_forward, embedding_backward),
    layout.ATTENTION: (attention_forward, attention_backward),
}


def forward(table: Array, params: Array, X: Array) -> list[Array]:
    """Return the inputs, followed by each layer's outputs."""
    values, skipped = [X], []
    for layer in layers_in(table):
        x = values[-1]
        if layer.kind == layout.FORK:
            skipped.append(x)
        else:
            x = x + skipped.pop() if layer.kind == layout.ADD else _LAYERS[layer.kind][0](layer, params, x)
        values.append(x)
    return values


def backward(
    table: Array, params: Array, values: list[Array], dy: Array, gradient: Array, to_inputs: bool = False
) -> Any:
    """Backpropagate ``dy``, the loss's gradient with respect to the outputs, and fill ``gradient``.

    With ``to_inputs``, return the gradient with respect to the inputs, unless they are tokens.
    """
    skipped = []
    for layer, x, y in zip(layers_in(table)[::-1], values[-2::-1], values[:0:-1], strict=True):
        if layer.kind == layout.ADD:
            skipped.append(dy)
        elif layer.kind == layout.FORK:
            dy = dy + skipped.pop()
        else:
            dy = _LAYERS[layer.kind][1](layer, params, x, y, dy, gradient)
    return dy @ weights_and_biases(layer, params)[0].T if to_inputs and layer.kind == layout.DENSE else None
