"""Adam and its relatives. Unless a docstring says otherwise, m, v, m̂ and v̂ are as in ``Adam``."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastgd._core.records import Array
from fastgd.optimizers.base import Optimizer, Ranges, Step, Values, bias_correction


@dataclass(frozen=True)
class WithMoments(Optimizer):
    """The settings and constants of an optimizer that keeps Adam's moments, m and v."""

    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8
    slots = 2
    ranges: ClassVar[Ranges] = {"beta1": (0.3, 0.98), "beta2": (0.6, 0.999)}

    def _decays(self) -> Values:
        return self.beta1, 1 - self.beta1, self.beta2, 1 - self.beta2

    def _unbias(self, step: Array) -> Values:
        """The bias corrections: the factors that turn m into m̂, and √v into √v̂."""
        return 1 / bias_correction(self.beta1, step), 1 / np.sqrt(bias_correction(self.beta2, step))

    def constants(self, step: Array) -> Values:
        return *self._unbias(step), self.eps, *self._decays()


WITH_WEIGHT_DECAY: Ranges = {**WithMoments.ranges, "weight_decay": (0.001, 1.0)}


def moments(m: Any, v: Any, g: Any, decays: Any) -> Values:
    """The next m and v. Each 1 − β is a constant of its own, since float32 would round it badly."""
    beta1, share1, beta2, share2 = decays
    return beta1 * m + share1 * g, beta2 * v + share2 * g * g


@dataclass(frozen=True)
class Adam(WithMoments):
    """Momentum, scaled by recent gradients (Kingma and Ba, 2015), as in PyTorch and optax.

        m = β₁·m + (1 − β₁)·g      m̂ = m / (1 − β₁ᵗ)
        v = β₂·v + (1 − β₂)·g²     v̂ = v / (1 − β₂ᵗ)
        x -= lr·m̂ / (√v̂ + ε)

    Keras (ε = 1e-7) and scikit-learn add ε to √v, before the bias correction.

    >>> import fastgd
    >>> optimizer = fastgd.Adam(0.1)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        unbias_m, unbias_v, eps, *decays = constants
        m, v = moments(state[0], state[1], g, decays)
        return x - lr * unbias_m * m / (np.sqrt(v) * unbias_v + eps), (m, v)


@dataclass(frozen=True)
class AdamW(WithMoments):
    """Adam with weight decay kept out of the moments (Loshchilov and Hutter, 2019), as in PyTorch.

        x -= lr·(m̂ / (√v̂ + ε) + weight_decay·x)

    Biases decay too. The default decay is 1e-4 in optax, and 0.004 in Keras, which treats ε as in its Adam.
    scikit-learn has no such rule.

    >>> import fastgd
    >>> optimizer = fastgd.AdamW(0.1)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    weight_decay: float = 0.01
    ranges: ClassVar[Ranges] = WITH_WEIGHT_DECAY

    def constants(self, step: Array) -> Values:
        return self.weight_decay, *super().constants(step)

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        return Adam.rule(x - lr * constants[0] * x, g, lr, state, constants[1:])


@dataclass(frozen=True)
class AMSGrad(WithMoments):
    """Adam that divides by the largest v so far (Reddi et al., 2018), as in PyTorch.

        v_max = max(v_max, v)
        x -= lr·m̂ / (√(v_max / (1 − β₂ᵗ)) + ε)

    optax keeps the largest v̂ instead. Keras adds ε = 1e-7 before the bias correction.
    scikit-learn has no such rule.

    >>> import fastgd
    >>> optimizer = fastgd.AMSGrad(0.1)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    slots = 3

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (m, v, v_max), (unbias_m, unbias_v, eps, *decays) = state, constants
        m, v = moments(m, v, g, decays)
        v_max = np.maximum(v_max, v)
        return x - lr * unbias_m * m / (np.sqrt(v_max) * unbias_v + eps), (m, v, v_max)


@dataclass(frozen=True)
class NAdam(WithMoments):
    """Adam with Nesterov's look-ahead (Dozat, 2016), as in PyTorch.

        μₜ = β₁·(1 − 0.96^(t·momentum_decay) / 2)      Pₜ = μ₁·μ₂···μₜ
        x -= lr·(μₜ₊₁·m / (1 − Pₜ₊₁) + (1 − μₜ)·g / (1 − Pₜ)) / (√v̂ + ε)

    optax holds μ at β₁. Keras fixes momentum_decay at 1, with ε = 1e-7. scikit-learn has no such rule.

    >>> import fastgd
    >>> optimizer = fastgd.NAdam(0.1)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    momentum_decay: float = 0.004

    def _mu(self, step: Array) -> Array:
        return self.beta1 * (1 - 0.96 ** (step * self.momentum_decay) / 2)

    def constants(self, step: Array) -> Values:
        # P is at most β₁ᵗ, so past this step it no longer changes 1 - P.
        horizon = min(step.max(initial=1), math.ceil(-40 / math.log(self.beta1 or 1e-300)))
        product = np.cumprod(self._mu(np.arange(1, horizon + 1)))[
            np.minimum(step, horizon).astype(np.intp) - 1
        ]
        mu, next_mu = self._mu(step), self._mu(step + 1)
        of_m, of_g = next_mu / (1 - product * next_mu), (1 - mu) / (1 - product)
        return of_m, of_g, self._unbias(step)[1], self.eps, *self._decays()

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        of_m, of_g, unbias_v, eps, *decays = constants
        m, v = moments(state[0], state[1], g, decays)
        return x - lr * (of_m * m + of_g * g) / (np.sqrt(v) * unbias_v + eps), (m, v)


@dataclass(frozen=True)
class RAdam(WithMoments):
    """Rectified Adam, which uses v only once its variance is tractable (Liu et al., 2020), as in PyTorch.

        ρ∞ = 2 / (1 − β₂) − 1      ρ = ρ∞ − 2t·β₂ᵗ / (1 − β₂ᵗ)
        r = √((ρ − 4)(ρ − 2)·ρ∞ / ((ρ∞ − 4)(ρ∞ − 2)·ρ))
        x -= lr·m̂·r·√(1 − β₂ᵗ) / (√v + ε)  if ρ > 5,  else lr·m̂

    optax adds ε to √v̂. Keras and scikit-learn have no such rule.

    >>> import fastgd
    >>> optimizer = fastgd.RAdam(0.3)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    @property
    def warmup_steps(self) -> int:
        """The rectification acts as a warm-up of about this length."""
        return round(2 / (1 - self.beta2))

    def constants(self, step: Array) -> Values:
        limit, seen = 2 / (1 - self.beta2) - 1, bias_correction(self.beta2, step)
        rho = limit - 2 * step * (1 - seen) / seen
        trusted = rho > 5
        rho, limit = np.maximum(rho, 5), max(limit, 5)
        r = np.sqrt((rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho))
        unbias_m, unbias_v = self._unbias(step)
        return trusted * unbias_m * r / unbias_v, ~trusted * unbias_m, self.eps, *self._decays()

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        adaptive, plain, eps, *decays = constants
        m, v = moments(state[0], state[1], g, decays)
        return x - lr * m * (adaptive / (np.sqrt(v) + eps) + plain), (m, v)


@dataclass(frozen=True)
class Adamax(WithMoments):
    """Adam with a decaying maximum in place of √v̂ (Kingma and Ba, 2015), as in PyTorch and optax.

        u = max(β₂·u, |g| + ε)
        x -= lr·m̂ / u

    Keras adds ε = 1e-7 after the maximum. scikit-learn has no such rule.

    >>> import fastgd
    >>> optimizer = fastgd.Adamax(0.1)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (m, u), (unbias_m, _, eps, beta1, share1, beta2, _) = state, constants
        m, u = beta1 * m + share1 * g, np.maximum(beta2 * u, np.abs(g) + eps)
        return x - lr * unbias_m * m / u, (m, u)


@dataclass(frozen=True)
class AdaBelief(WithMoments):
    """Adam scaled by the variance of gradients around m (Zhuang et al., 2020), as in the paper and optax.

        v = β₂·v + (1 − β₂)·(g − m)² + ε
        x -= lr·m̂ / (√v̂ + ε)

    It is the authors' code with ``rectify=False``; by default that adds RAdam's rectification.
    PyTorch, Keras and scikit-learn have no such rule.

    >>> import fastgd
    >>> optimizer = fastgd.AdaBelief(0.1)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    eps: float = 1e-16

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (m, v), (unbias_m, unbias_v, eps, beta1, share1, beta2, share2) = state, constants
        m = beta1 * m + share1 * g
        v = beta2 * v + share2 * np.square(g - m) + eps
        return x - lr * unbias_m * m / (np.sqrt(v) * unbias_v + eps), (m, v)
