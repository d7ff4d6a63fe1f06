"""The table of losses. Their formulas are in ``kernels/_tile_loss.py`` and ``reference/losses.py``."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastgd._core.records import Array


def sigmoid(Z: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-Z))


def softmax(Z: Array) -> Array:
    exponentials = np.exp(Z - Z.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def _logit(probability: Array) -> Array:
    return np.log(probability / (1 - probability))


def _log_of_mean(mean: Array) -> Array:
    return np.log(np.maximum(mean, 1e-12))  # the counts may all be zero


@dataclass(frozen=True)
class Loss:
    name: str
    formula: str  # names the loss of one row, summed over its outputs
    factor: float = 1.0
    mean: bool = True  # average over the rows and the columns of y, rather than sum
    classifies: bool = False
    one_of_many: bool = False  # multi-class: y is one class number, and each class has an output
    scalable: bool = True  # y may be standardised
    least_target: float = -math.inf
    predict: Callable[[Array], Array] = np.asarray  # the inverse link: outputs to values or probabilities
    link: Callable[[Array], Array] = np.asarray  # values or probabilities to outputs

    def per_row(self, outputs: int) -> float:
        """The factor by which the formula is multiplied, for one row."""
        return self.factor / outputs if self.mean and not self.one_of_many else self.factor

    def chance(self, outputs: int) -> float:
        """The formula's value for a row when every label is predicted to be equally likely."""
        return math.log(max(outputs, 2)) if self.one_of_many else outputs * math.log(2)

    def constant(self, Y: Array, weights: Array, outputs: int) -> Array:
        """The outputs of a model that ignores X, and predicts the mean of Y or each label's frequency."""
        by_row = weights if weights.size else None
        rows = weights.sum(dtype=np.float64) if weights.size else len(Y)
        if self.one_of_many:
            totals: Array = np.bincount(Y[:, 0].astype(np.intp), by_row, outputs)
        else:
            totals = Y.sum(axis=0, dtype=np.float64) if by_row is None else by_row.astype(np.float64) @ Y
        if self.classifies:  # add-one smoothing, so that no label has probability 0
            totals, rows = totals + 1, rows + (outputs if self.one_of_many else 2)
        return self.link(totals / rows)


_TABLE = (
    Loss("ssr", "squared", mean=False),
    Loss("mse", "squared"),
    Loss("half_mse", "squared", factor=0.5),
    Loss("binary_cross_entropy", "binary", classifies=True, scalable=False, predict=sigmoid, link=_logit),
    Loss(
        "cross_entropy", "softmax", classifies=True, one_of_many=True, scalable=False,
        predict=softmax, link=np.log,
    ),
    Loss("poisson", "poisson", scalable=False, least_target=0.0, predict=np.exp, link=_log_of_mean),
    Loss("huber", "huber"),
)  # fmt: skip
LOSSES = {loss.name: loss for loss in _TABLE}
# Compiled code identifies a formula by its index here.
FORMULAS = tuple(dict.fromkeys(loss.formula for loss in _TABLE))
SQUARED = FORMULAS.index("squared")
