"""Adam with a step that depends on sums over one layer's weights, or over its biases."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastgd._core.arithmetic import normalised
from fastgd._core.layout import MATRIX_ROLES
from fastgd._core.records import Array
from fastgd.optimizers.adam import WITH_WEIGHT_DECAY, AdamW, WithMoments, moments
from fastgd.optimizers.base import Ranges, Step, Values


@dataclass(frozen=True)
class LAMB(WithMoments):
    """AdamW that moves each layer's weights by the same fraction of their norm, as in the authors' code.

        u = m̂ / (√v̂ + ε) + weight_decay·x
        x -= lr·u·‖x‖ / ‖u‖,  or lr·u if either norm is zero

    With that trust ratio, a single number could never change sign. So biases, a function's x and a layer with
    only one weight move by lr·u, as in AdamW.

    You et al., 2020: "Large Batch Optimization for Deep Learning: Training BERT in 76 minutes". The BERT
    recipe exempts biases from weight decay too. optax gives a trust ratio to every array.

    >>> import fastgd
    >>> optimizer = fastgd.LAMB(fastgd.CosineDecay(0.05, 300))
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    eps: float = 1e-6
    weight_decay: float = 0.0
    per_layer = True
    ranges: ClassVar[Ranges] = WITH_WEIGHT_DECAY

    def constants(self, step: Array) -> Values:
        return self.weight_decay, *super().constants(step)

    def rule_for(self, role: str) -> Callable[..., Step]:
        return self.rule if role in MATRIX_ROLES else AdamW.rule

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        decay, unbias_m, unbias_v, eps, *decays = constants
        m, v = moments(state[0], state[1], g, decays)
        u = unbias_m * m / (np.sqrt(v) * unbias_v + eps) + decay * x
        (_, norm), (direction, _) = normalised(x), normalised(u)
        return x - lr * np.where((norm > 0) & (x.size > 1), norm * direction, u), (m, v)


@dataclass(frozen=True)
class CautiousAdamW(AdamW):
    """AdamW that moves a parameter only where m and g have the same sign, and scales those steps up.

        agree = m·g > 0
        x -= lr·(agree / max(mean(agree), 0.001)·m̂ / (√v̂ + ε) + weight_decay·x)

    Liang et al., 2024: "Cautious Optimizers: Improving Training with One Line of Code". The mean is over a
    layer's weights, or its biases. The defaults are AdamW's; the authors' code has ε = 1e-6 and no weight
    decay. pytorch-optimizer scales n parameters by n / (Σ agree + 1), which halves the step if n is 1.

    >>> import fastgd
    >>> optimizer = fastgd.CautiousAdamW(0.1, weight_decay=0)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    per_layer = True

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        decay, unbias_m, unbias_v, eps, *decays = constants
        m, v = moments(state[0], state[1], g, decays)
        agree = m * np.sign(g) > 0  # m·g could underflow
        boost = 1 / np.maximum(np.mean(agree), 0.001)
        step = np.where(agree, m, 0) / (np.sqrt(v) * unbias_v + eps)
        return x - lr * decay * x - lr * unbias_m * boost * step, (m, v)
