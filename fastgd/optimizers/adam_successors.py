"""Elementwise rules that change what Adam averages. m, v, m̂ and v̂ are as in Adam unless defined here."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastgd._core.records import Array
from fastgd.optimizers.adam import WITH_WEIGHT_DECAY, WithMoments, moments
from fastgd.optimizers.base import Ranges, Step, Values, bias_correction


@dataclass(frozen=True)
class AdEMAMix(WithMoments):
    """AdamW with a second, much slower average of gradients, as in the authors' code.

        slow = β₃·slow + (1 − β₃)·g
        x -= lr·((m̂ + α·slow) / (√v̂ + ε) + weight_decay·x)

    Pagliardini, Ablin and Grangier, 2024: "The AdEMAMix Optimizer: Better, Faster, Older". The paper also
    raises α and β₃ during a run. At the default β₃, ``slow`` takes thousands of steps to matter. The default
    α is that of the authors' JAX code; their PyTorch code has 2.

    >>> import fastgd
    >>> optimizer = fastgd.AdEMAMix(0.1, beta3=0.99, alpha=0.5)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    beta3: float = 0.9999
    alpha: float = 5.0
    weight_decay: float = 0.0
    slots = 3
    limits: ClassVar[Ranges] = {**WithMoments.limits, "alpha": (0.0, math.inf)}
    ranges: ClassVar[Ranges] = {**WITH_WEIGHT_DECAY, "beta3": (0.99, 0.9999), "alpha": (1.0, 10.0)}

    def constants(self, step: Array) -> Values:
        return self.beta3, 1 - self.beta3, self.alpha, self.weight_decay, *super().constants(step)

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        beta3, share3, alpha, decay, unbias_m, unbias_v, eps, *decays = constants
        m, v = moments(state[0], state[1], g, decays)
        slow = beta3 * state[2] + share3 * g
        return x - lr * ((unbias_m * m + alpha * slow) / (np.sqrt(v) * unbias_v + eps) + decay * x), (
            m,
            v,
            slow,
        )


@dataclass(frozen=True)
class Adan(WithMoments):
    """Adam with Nesterov's look-ahead, estimated from the change in the gradient, as in the authors' code.

        d = g − the last g, and 0 on step 1
        v = β₂·v + (1 − β₂)·d
        n = β₃·n + (1 − β₃)·(g + β₂·d)²
        x = (x − lr·(m̂ + β₂·v̂) / (√n̂ + ε)) / (1 + lr·weight_decay)

    Xie et al., 2022: "Adan: Adaptive Nesterov Momentum Algorithm for Faster Optimizing Deep Models". optax
    weighs d and v̂ by 1 − β₂, adds a second ε under the root, and decays the weights as AdamW does.

    >>> import fastgd
    >>> optimizer = fastgd.Adan(0.3, beta1=0.9)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    beta1: float = 0.98
    beta2: float = 0.92
    beta3: float = 0.99
    weight_decay: float = 0.0
    slots = 4
    ranges: ClassVar[Ranges] = {
        **WITH_WEIGHT_DECAY,
        "beta1": (0.3, 0.99),
        "beta2": (0.3, 0.97),
        "beta3": (0.6, 0.999),
    }

    def constants(self, step: Array) -> Values:
        of_m, of_v, of_n = (1 / bias_correction(beta, step) for beta in (self.beta1, self.beta2, self.beta3))
        decays = *self._decays(), self.beta3, 1 - self.beta3
        return step > 1, of_m, self.beta2 * of_v, of_n, self.eps, self.weight_decay, *decays

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (m, v, n, last_g), (begun, of_m, of_v, of_n, eps, decay, *decays) = state, constants
        beta1, share1, beta2, share2, beta3, share3 = decays
        d = begun * (g - last_g)
        m, v = beta1 * m + share1 * g, beta2 * v + share2 * d
        n = beta3 * n + share3 * np.square(g + beta2 * d)
        moved = x - lr * (of_m * m + of_v * v) / (np.sqrt(of_n * n) + eps)
        return moved * (1 / (1 + lr * decay)), (m, v, n, g)


@dataclass(frozen=True)
class ADOPT(WithMoments):
    """Adam that scales g by the v of the step before, and only then averages it, as in the authors' code.

        m = β₁·m + (1 − β₁)·clip(g / max(√v, ε), ±(t − 1)^¼)
        v = β₂·v + (1 − β₂)·g²,  and g² on step 1, which leaves x where it is
        x -= lr·m

    Taniguchi et al., 2024: "ADOPT: Modified Adam Can Converge with Any β₂ with the Optimal Rate".

    >>> import fastgd
    >>> optimizer = fastgd.ADOPT(0.1)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    beta2: float = 0.9999
    eps: float = 1e-6
    ranges: ClassVar[Ranges] = {**WithMoments.ranges, "beta2": (0.6, 0.9999)}

    def constants(self, step: Array) -> Values:
        share2 = np.where(step > 1, 1 - self.beta2, 1)
        return (step - 1) ** 0.25, self.eps, self.beta1, 1 - self.beta1, self.beta2, share2

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (m, v), (limit, eps, beta1, share1, beta2, share2) = state, constants
        m = beta1 * m + share1 * np.clip(g / np.maximum(np.sqrt(v), eps), -limit, limit)
        return x - lr * m, (m, beta2 * v + share2 * g * g)
