"""Rules that scale each parameter's step by the size of its past gradients."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastgd._core.records import Array
from fastgd.optimizers.base import Optimizer, Ranges, Step, Values


@dataclass(frozen=True)
class Adagrad(Optimizer):
    """Steps shrink with all past gradients (Duchi et al., 2011), as in PyTorch.

        s += g²
        x -= lr·g / (√s + ε)

    Keras and optax start s at 0.1 and put ε = 1e-7 under the root. scikit-learn has no such rule.

    >>> import fastgd
    >>> optimizer = fastgd.Adagrad(0.5)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    eps: float = 1e-10
    slots = 1

    def constants(self, step: Array) -> Values:
        return (self.eps,)

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (s,), (eps,) = state, constants
        s = s + g * g
        return x - lr * g / (np.sqrt(s) + eps), (s,)


@dataclass(frozen=True)
class RMSprop(Optimizer):
    """Steps shrink with recent gradients (Tieleman and Hinton, 2012), as in PyTorch.

        s = α·s + (1 − α)·g²
        x -= lr·g / (√s + ε)

    Keras and optax default to α = 0.9 and put ε (1e-7 in Keras) under the root.
    scikit-learn has no such rule.

    >>> import fastgd
    >>> optimizer = fastgd.RMSprop(0.02)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    alpha: float = 0.99
    eps: float = 1e-8
    slots = 1
    ranges: ClassVar[Ranges] = {"alpha": (0.6, 0.999)}

    def constants(self, step: Array) -> Values:
        return self.alpha, 1 - self.alpha, self.eps

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (s,), (alpha, share, eps) = state, constants
        s = alpha * s + share * g * g
        return x - lr * g / (np.sqrt(s) + eps), (s,)


@dataclass(frozen=True)
class Adadelta(Optimizer):
    """Steps follow the size of recent steps (Zeiler, 2012), as in PyTorch and optax. A rate of 1 is usual.

        s = ρ·s + (1 − ρ)·g²
        d = g·√(u + ε) / √(s + ε)
        u = ρ·u + (1 − ρ)·d²
        x -= lr·d

    Keras defaults to ρ = 0.95 and ε = 1e-7. scikit-learn has no such rule.

    >>> import fastgd
    >>> optimizer = fastgd.Adadelta(10)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    rho: float = 0.9
    eps: float = 1e-6
    slots = 2
    ranges: ClassVar[Ranges] = {"rho": (0.6, 0.999)}
    rate_scale = 100.0

    def constants(self, step: Array) -> Values:
        return self.rho, 1 - self.rho, self.eps

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (s, u), (rho, share, eps) = state, constants
        s = rho * s + share * g * g
        d = g * np.sqrt((u + eps) / (s + eps))
        return x - lr * d, (s, rho * u + share * d * d)
