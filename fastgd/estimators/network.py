"""scikit-learn's network: how it scales its loss, and where its weights start."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.records import SQUARED, Array, Objective
from fastgd.models.networks import Network
from fastgd.models.schema import Schema


class Samples(NamedTuple):
    """Checked rows, in the order that ``train`` takes its validation set."""

    X: Array
    y: Array  # class numbers, or one column for each output
    weights: Array | None

    def take(self, index: Array) -> "Samples":
        return Samples(self.X[index], self.y[index], None if self.weights is None else self.weights[index])

    def total_weight(self) -> float:
        return len(self.X) if self.weights is None else float(self.weights.sum())


class Perceptron(Network):
    """A network whose loss is summed over its outputs, so that rates and ``alpha`` carry over."""

    def objective(self, schema: Schema, l2: float = 0.0) -> Objective:
        return super().objective(schema, l2)._replace(factor=0.5 if schema.loss == SQUARED else 1.0)


class Assignment(NamedTuple):
    """What a solver is given."""

    model: Perceptron
    classes: Array | None  # all the class numbers
    rows: Samples
    validation: Samples | None

    @property
    def divisor(self) -> int:
        """scikit-learn descends the sum of the outputs' squared errors, but reports their mean."""
        return self.rows.y.shape[1] if self.model.loss == "half_mse" else 1


def initial_params(sizes: Sequence[int], activation: str, random: np.random.RandomState) -> Array:
    """Glorot-uniform weights and biases: for one ``random_state``, the ones that scikit-learn draws."""
    gain = 2 if activation == "sigmoid" else 6
    layers = [(math.sqrt(gain / (inputs + width)), (inputs + 1) * width) for inputs, width in pairwise(sizes)]
    return np.concatenate([random.uniform(-bound, bound, count) for bound, count in layers])


def packed(coefs: Sequence[Any], intercepts: Sequence[Any], sizes: Sequence[int]) -> Array:
    """The flat vector of these layers, which a user may have edited."""
    found = [np.shape(W) for W in coefs], [np.shape(b) for b in intercepts]
    needed = list(pairwise(sizes)), [(width,) for width in sizes[1:]]
    for name, shapes, right in zip(("coefs_", "intercepts_"), found, needed, strict=True):
        if shapes != right:
            raise ValueError(f"{name} has shapes {shapes}, but hidden_layer_sizes and the data need {right}")
    params = np.concatenate(
        [np.ravel(part) for layer in zip(coefs, intercepts, strict=True) for part in layer]
    )
    if not np.isfinite(params).all():
        raise ValueError("coefs_ or intercepts_ holds NaN or infinity")
    return params
