"""The loss of a batch of rows, and its gradient."""

import numpy as np

from fastgd._core.losses import FORMULAS
from fastgd._core.records import Array, Data, Objective
from fastgd.reference.buffers import Workspace
from fastgd.reference.dense import activations, backpropagate, layers
from fastgd.reference.sums import sum_of_squares

# Each gives the losses (rows, any), their derivative by the outputs Z, and the rows labelled right.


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
    shares = np.exp(shifted)
    total = shares.sum(axis=1, keepdims=True)
    derivative = shares / total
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
    """The loss of ``count`` rows from position ``first`` of ``order``, and how many get their label right."""
    first, count, scale, with_gradient = job
    rows = order[first : first + count] if order.size else slice(first, first + count)
    values = activations(params, objective.sizes, data.X[rows], objective.activation)
    losses, delta, right = row_losses(objective.formula, values[-1], data.Y[rows])
    if data.weights.size:
        weights = data.weights[rows]
        losses, delta = losses * weights[:, None], delta * weights[:, None]
        right = None if right is None else right * weights
    loss = scale * float(losses.sum(dtype=np.float64))
    if with_gradient:
        backpropagate(params, objective.sizes, values, scale * delta, objective.activation, work.gradient)
    if objective.l2:
        pairs = zip(layers(params, objective.sizes), layers(work.gradient, objective.sizes), strict=True)
        for (W, _), (dW, _) in pairs:
            loss += objective.l2 / 2 * sum_of_squares(W)
            if with_gradient:
                dW += objective.l2 * W
    return loss, 0.0 if right is None else float(right.sum())
