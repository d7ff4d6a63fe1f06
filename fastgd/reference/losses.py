"""The loss of a batch of rows, and its gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._core.layout import layers_in
from fastgd._core.losses import FORMULAS
from fastgd._core.records import Array, Data, Objective
from fastgd.reference.buffers import Workspace
from fastgd.reference.layers import backward, forward
from fastgd.reference.sums import sum_of_squares

# Each formula returns the losses, with a row for each sample; their gradient with respect to the outputs Z;
# and, for classification, which rows are predicted correctly.


def _squared(Z: Array, Y: Array) -> tuple[Array, Array, Array | None]:
    residuals = Z - Y
    return residuals * residuals, 2 * residuals, None


def _binary(Z: Array, Y: Array) -> tuple[Array, Array, Array | None]:
    sign = 1 - 2 * Y
    against = sign * Z  # the logit of the wrong label
    losses = np.maximum(against, 0) + np.log1p(np.exp(-np.abs(Z)))
    return losses, sign / (1 + np.exp(-against)), ((Z > 0) == (Y > 0.5)).all(axis=1)


def _softmax(Z: Array, Y: Array) -> tuple[Array, Array, Array | None]:
    rows, labels = np.arange(len(Z)), Y[:, 0].astype(np.intp)
    guesses = Z.argmax(axis=1)
    shifted = Z - Z[rows, guesses, None]
    exponentials = np.exp(shifted)
    total = exponentials.sum(axis=1, keepdims=True)
    derivative = exponentials / total
    derivative[rows, labels] -= 1
    return np.log(total) - shifted[rows, labels, None], derivative, guesses == labels


def _poisson(Z: Array, Y: Array) -> tuple[Array, Array, Array | None]:
    excess = np.exp(Z) - Y
    return excess + Y * (np.log(np.where(Y > 0, Y, 1)) - Z), excess, None


def _huber(Z: Array, Y: Array) -> tuple[Array, Array, Array | None]:
    slopes = np.clip(Z - Y, -1, 1)
    return slopes * (Z - Y - slopes / 2), slopes, None


_FORMULAS = {
    "squared": _squared,
    "binary": _binary,
    "softmax": _softmax,
    "poisson": _poisson,
    "huber": _huber,
}


@np.errstate(all="ignore")
def row_losses(formula: int, Z: Array, Y: Array) -> tuple[Array, Array, Array | None]:
    return _FORMULAS[FORMULAS[formula]](Z, Y)


@np.errstate(all="ignore")  # divergence is a status, not a warning
def batch_loss(
    objective: Objective,
    params: Array,
    data: Data,
    order: Array,
    job: tuple[int, int, float, bool],
    work: Workspace,
    halt: Array,
) -> tuple[float, float]:
    """The loss of ``count`` rows from position ``first`` of ``order``, and the number predicted correctly."""
    first, count, scale, with_gradient = job
    rows = order[first : first + count] if order.size else slice(first, first + count)
    values, positions = forward(objective.layers, params, data.X[rows]), len(data.Y) // data.X.shape[0]
    Y = data.Y.reshape(-1, positions, data.Y.shape[1])[rows].reshape(count * positions, -1)
    losses, delta, right = row_losses(objective.formula, values[-1], Y)
    if data.weights.size:
        weights = data.weights.reshape(-1, positions)[rows].ravel()
        losses, delta = losses * weights[:, None], delta * weights[:, None]
        right = None if right is None else right * weights
    loss = scale * float(losses.sum(dtype=np.float64))
    if with_gradient:
        backward(objective.layers, params, values, scale * delta, work.gradient)
    for layer in layers_in(objective.layers) if objective.l2 else ():
        matrices = slice(layer.start, layer.biases)
        loss += objective.l2 / 2 * sum_of_squares(params[matrices])
        if with_gradient:
            work.gradient[matrices] += objective.l2 * params[matrices]
    return loss, 0.0 if right is None else float(right.sum()) / positions


def batch_loss_for(*arguments: Any) -> Callable[..., tuple[float, float]]:
    """``batch_loss`` for arguments of these types."""
    return batch_loss
