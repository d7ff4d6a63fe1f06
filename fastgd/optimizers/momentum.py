"""Plain gradient descent, and the rules that add momentum."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastgd._core.records import Array
from fastgd.optimizers.base import Optimizer, Ranges, Step, Values


@dataclass(frozen=True)
class SGD(Optimizer):
    """Plain gradient descent, as in PyTorch, Keras and optax.

        x -= lr·g

    scikit-learn's networks add Nesterov momentum by default.

    >>> import fastgd
    >>> optimizer = fastgd.SGD(0.1)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        return x - lr * g, ()


@dataclass(frozen=True)
class _WithVelocity(Optimizer):
    beta: float = 0.9
    slots = 1
    ranges: ClassVar[Ranges] = {"beta": (0.7, 0.995)}

    def constants(self, step: Array) -> Values:
        return self.beta, 1 - self.beta


@dataclass(frozen=True)
class Momentum(_WithVelocity):
    """Heavy-ball momentum (Polyak, 1964), as in PyTorch and optax.

        v = β·v + g
        x -= lr·v

    Keras and scikit-learn keep the rate inside v, which differs only while the rate changes.

    >>> import fastgd
    >>> optimizer = fastgd.Momentum(0.1)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (v,), (beta, _) = state, constants
        v = beta * v + g
        return x - lr * v, (v,)


@dataclass(frozen=True)
class Nesterov(_WithVelocity):
    """Momentum that looks one step ahead (Sutskever et al., 2013), as in PyTorch and optax.

        v = β·v + g
        x -= lr·(g + β·v)

    Keras and scikit-learn keep the rate inside v, which differs only while the rate changes.

    >>> import fastgd
    >>> optimizer = fastgd.Nesterov(0.1)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (v,), (beta, _) = state, constants
        v = beta * v + g
        return x - lr * (g + beta * v), (v,)


@dataclass(frozen=True)
class EMAMomentum(_WithVelocity):
    """Momentum as a moving average of gradients: ``Momentum`` at the rate ``lr·(1 − β)``.

        v = β·v + (1 − β)·g
        x -= lr·v

    It is optax's ``ema(debias=False)``. PyTorch's ``dampening`` leaves the first step undamped.
    Keras and scikit-learn have no such rule.

    >>> import fastgd
    >>> optimizer = fastgd.EMAMomentum(0.1)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (v,), (beta, share) = state, constants
        v = beta * v + share * g
        return x - lr * v, (v,)


@dataclass(frozen=True)
class Lion(Optimizer):
    """Steps of a fixed size, along the sign of the momentum (Chen et al., 2023), as in the authors' code.

        x -= lr·(sign(β₁·m + (1 − β₁)·g) + weight_decay·x)
        m = β₂·m + (1 − β₂)·g

    optax's default weight decay is 0.001. PyTorch and scikit-learn have no such rule.

    >>> import fastgd
    >>> optimizer = fastgd.Lion(fastgd.CosineDecay(0.05, 300))
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    beta1: float = 0.9
    beta2: float = 0.99
    weight_decay: float = 0.0
    slots = 1
    ranges: ClassVar[Ranges] = {"beta1": (0.3, 0.98), "beta2": (0.6, 0.999), "weight_decay": (0.001, 1.0)}
    rate_scale = 0.1

    def constants(self, step: Array) -> Values:
        return self.beta1, 1 - self.beta1, self.beta2, 1 - self.beta2, self.weight_decay

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (m,), (beta1, share1, beta2, share2, decay) = state, constants
        return x - lr * (np.sign(beta1 * m + share1 * g) + decay * x), (beta2 * m + share2 * g,)
