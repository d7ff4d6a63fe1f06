"""Rules that need no schedule, or no learning rate. m, v, m̂ and v̂ are as in Adam unless defined here."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastgd._core.arithmetic import dither, dithered_add
from fastgd._core.records import Array
from fastgd.optimizers.adam import WITH_WEIGHT_DECAY, WithMoments, moments
from fastgd.optimizers.base import Ranges, Step, Values


@dataclass(frozen=True)
class ScheduleFreeAdamW(WithMoments):
    """Schedule-Free AdamW, which averages the iterates instead of decaying the rate, as in the authors' code.

    z starts at x. Gradients are taken at x, and the average a is evaluated and returned.

        z -= lr·(g / (√v̂ + ε) + weight_decay·x)
        a += (z − a)·w / Σw,  where w is the square of the highest rate so far
        x = β₁·a + (1 − β₁)·z

    Defazio et al., 2024: "The Road Less Scheduled". For a warm-up, give ``fastgd.Warmup`` as the rate. It
    starts from 0, a step behind the authors' ``warmup_steps``. optax takes w from the next step's rate.

    >>> import fastgd
    >>> optimizer = fastgd.ScheduleFreeAdamW(0.5)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    weight_decay: float = 0.0
    slots = 5
    scored_slot = 0
    ranges: ClassVar[Ranges] = {**WITH_WEIGHT_DECAY, "beta1": (0.7, 0.995)}
    wants_decay = False

    def constants(self, step: Array) -> Values:
        own = self._unbias(step)[1], self.eps, self.weight_decay
        return step == 1, dither(step), *own, *self._decays()[1:]

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        a, z, v, w, total = state
        first, offset, unbias_v, eps, decay, share1, beta2, share2 = constants
        a, z = np.where(first, x, a), np.where(first, x, z)
        v = beta2 * v + share2 * g * g
        z = z - lr * (g / (np.sqrt(v) * unbias_v + eps) + decay * x)
        w = np.maximum(w, lr * lr)
        total = dithered_add(total, w, offset)
        a = dithered_add(a, (z - a) * np.where(total > 0, w / total, 1), offset)
        return a + share1 * (z - a), (a, z, v, w, total)


@dataclass(frozen=True)
class Prodigy(WithMoments):
    """AdamW that estimates its own rate d from the distance moved. Use ``lr=1``, or a schedule from 1.

    As in the authors' code, d starts at ``d0`` and x₀ at x, m and v are Adam's for the gradient d·g, and

        γ = lr·d
        r = √β₂·r + Σ γ·d·g·(x₀ − x)      s = √β₂·s + γ·d·g
        d = max(d, r / Σ|s|)
        x -= γ·(m / (√v + d·ε) + weight_decay·x)

    Nothing changes at a rate of zero, or while every gradient has been zero.

    Mishchenko and Defazio, 2023: "Prodigy: An Expeditiously Adaptive Parameter-Free Learner". optax
    multiplies γ by Adam's bias correction, √(1 − β₂ᵗ) / (1 − β₁ᵗ), which the authors leave off by default.

    >>> import fastgd
    >>> optimizer = fastgd.Prodigy(1)
    >>> round(fastgd.minimize(lambda x: (x - 3) ** 2, 1, optimizer, 300, backend="numpy").x, 1)
    3.0
    """

    weight_decay: float = 0.0
    d0: float = 1e-6
    slots = 4
    scalars = 2
    rate_scalar = 0
    limits: ClassVar[Ranges] = {**WithMoments.limits, "d0": WithMoments.limits["eps"]}
    ranges: ClassVar[Ranges] = WITH_WEIGHT_DECAY
    rate_scale = 10.0

    def constants(self, step: Array) -> Values:
        return step == 1, self.d0, math.sqrt(self.beta2), self.eps, self.weight_decay, *self._decays()

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        (m, v, s, x0, d, r), (first, d0, beta3, eps, decay, *decays) = state, constants
        x0, d = np.where(first, x, x0), np.where(first, d0, d)
        rate, active = lr * d, lr > 0
        weighted_g = rate * (d / d0) * g  # r and s are divided by d0, to stay within float32's range
        updated = *moments(m, v, d * g, decays), beta3 * s + weighted_g
        m, v, s = (np.where(active, new, old) for new, old in zip(updated, (m, v, s), strict=True))
        spread = np.sum(np.where(active, abs(s), 0))
        r = np.where(spread > 0, beta3 * r + np.sum(weighted_g * (x0 - x)), r)
        d = np.maximum(d, np.where(spread > 0, r / spread, 0))
        return x - rate * (spread > 0) * (m / (np.sqrt(v) + d * eps) + decay * x), (m, v, s, x0, d, r)
