"""Muon: momentum, made orthogonal."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastgd._core.arithmetic import normalised
from fastgd._core.records import Array
from fastgd.optimizers.adam import AdamW
from fastgd.optimizers.base import Ranges, Step, Values


def _orthogonalised(X: Any) -> Any:
    """X with its singular values near 1, by five Newton-Schulz steps."""
    if X.shape[0] < X.shape[1]:  # so that A is the smaller square
        return _orthogonalised(X.T).T
    direction, norm = normalised(X)
    X = direction * np.minimum(norm / 1e-7, 1)  # X / max(norm, 1e-7)
    for _ in range(5):
        A = X.T @ X
        X = 3.4445 * X + X @ (-4.775 * A + 2.0315 * (A @ A))
    return X


@dataclass(frozen=True)
class Muon(AdamW):
    """Steps along the nearest orthogonal matrix to the momentum, as in PyTorch.

    It takes the hidden layers' weights W. ``AdamW`` takes the embeddings, the output layer, the gains and the
    biases, at ``adamw_lr_ratio`` times the rate, with ``beta1``, ``beta2``, ``eps`` and the same weight
    decay. So on a linear model, or on a function, Muon is AdamW.

        M = β·M + (1 − β)·G
        X = β·M + (1 − β)·G, over its norm
        five times:  A = XᵀX,  X = 3.4445·X + X·(−4.775·A + 2.0315·A²)
        W -= lr·(√max(1, outputs / inputs)·X + weight_decay·W)

    Jordan et al., 2024: "Muon: An optimizer for hidden layers in neural networks". PyTorch calls β
    ``momentum``, and iterates in bfloat16. So does the authors' code, which adds 1e-7 to the norm where
    PyTorch takes the larger, has no weight decay by default, and gives AdamW its own rate and β₂ = 0.95.
    optax corrects M's bias, has no weight decay by default, and gives the rest to Adam with Nesterov's
    look-ahead.

    >>> import numpy as np
    >>> import fastgd
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> result = fastgd.train(fastgd.Network(), X, X[:, 0] * X[:, 1] > 0, fastgd.Muon(0.05), epochs=100)
    >>> bool(result.history["accuracy"][-1] > 0.9)
    True
    """

    weight_decay: float = 0.1
    beta: float = 0.95
    adamw_lr_ratio: float = 1.0
    limits: ClassVar[Ranges] = {**AdamW.limits, "adamw_lr_ratio": (0.0, math.inf)}
    ranges: ClassVar[Ranges] = {"beta": (0.5, 0.99), **AdamW.ranges, "adamw_lr_ratio": (0.3, 3.0)}

    def constants(self, step: Array) -> Values:
        return self.adamw_lr_ratio, *super().constants(step)

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        return AdamW.rule(x, g, lr * constants[0], state, constants[1:])

    def matrix_constants(self, step: Array) -> Values:
        return self.beta, 1 - self.beta, self.weight_decay

    @staticmethod
    def matrix_rule(W: Any, G: Any, lr: Any, state: Values, constants: Values) -> Step:
        (M, unused), (beta, share, decay), (inputs, outputs) = state, constants, W.shape
        fresh = share * G
        M = beta * M + fresh
        size = -lr * max(1, outputs / inputs) ** 0.5
        return (1 - lr * decay) * W + size * _orthogonalised(beta * M + fresh), (M, unused)
