"""Intervals for a figure that varies with the seed, the test rows and the choice of a setting."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from fastgd._core.metrics import Metric
from fastgd._core.records import Array

LEVEL = 0.95


def _half_width(parts: list[tuple[Any, float]], level: float) -> float:
    """Of a t interval, from variances and their degrees of freedom, which combine as in Satterthwaite."""
    variance = float(sum(part for part, _ in parts))
    if not 0 < variance < math.inf:
        return variance
    freedom = 1 / max(sum((part / variance) ** 2 / degrees for part, degrees in parts), 1e-6)
    return float(stdtrit(freedom, (1 + level) / 2)) * math.sqrt(variance)


class Bootstrapped(NamedTuple):
    """A figure, with its value in each bootstrap sample."""

    value: float
    resampled: Array
    draws: int  # the seeds, or the splits, in one bootstrap sample
    choice_variance: float  # from tuning, which might have chosen another setting
    drift: float = 0.0  # how far it moves when the race's target is off by its standard error

    def minus(self, other: "Bootstrapped") -> "Bootstrapped":
        """Paired by bootstrap sample, so that what both share cancels."""
        resampled = self.resampled - other.resampled
        choice = self.choice_variance + other.choice_variance if resampled.any() else 0.0
        return Bootstrapped(self.value - other.value, resampled, self.draws, choice, self.drift - other.drift)

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        parts: list[tuple[Any, float]] = [(self.choice_variance + self.drift**2, math.inf)]
        if self.draws > 1:
            spread = np.square(self.resampled - self.value).mean()
            parts.append((spread * self.draws / (self.draws - 1), self.draws - 1))
        half = _half_width(parts, level)
        return self.value - half, self.value + half


class Sample(NamedTuple):
    by_seed: Array
    influences: Array = np.empty(0)  # each group of test rows' pull on the mean
    choice_variance: float = 0.0  # from tuning, which might have chosen another setting

    @property
    def mean(self) -> float:
        return float((self.by_seed / len(self.by_seed)).sum())

    def minus(self, other: "Sample") -> "Sample":
        """Paired by seed and by test row, so that what both share cancels."""
        by_seed = self.by_seed - other.by_seed
        # Two that agree in every run would have chosen alike too.
        choice = self.choice_variance + other.choice_variance if by_seed.any() else 0.0
        return Sample(by_seed, self.influences - other.influences, choice)


def half_width(sample: Sample, level: float = LEVEL) -> float:
    """Of the mean's t interval."""
    # Scaled, since the values of a function can be too large to square.
    unit = max(float(np.abs(sample.by_seed).max()), 1.0)
    if not math.isfinite(unit):
        return math.inf
    by_seed, pulls = sample.by_seed / unit, sample.influences / unit
    parts: list[tuple[Any, float]] = [(sample.choice_variance / unit / unit, math.inf)]
    if len(by_seed) > 1:
        parts.append((by_seed.var(ddof=1) / len(by_seed), len(by_seed) - 1))
    if len(pulls) > 1:
        parts.append((pulls @ pulls * len(pulls) / (len(pulls) - 1), len(pulls) - 1))
    return _half_width(parts, level) * unit


def interval(sample: Sample, level: float = LEVEL) -> tuple[float, float]:
    half = half_width(sample, level)
    return sample.mean - half, sample.mean + half


def score_interval(sample: Sample, metric: Metric, test_rows: int) -> tuple[float, float]:
    mean, half = sample.mean, half_width(sample)
    low, high = mean - half, mean + half
    if metric.is_proportion:  # near 100% the t interval shrinks to nothing, so it must also cover Wilson's
        weight = ndtri((1 + LEVEL) / 2) ** 2 / test_rows
        centre = (mean + weight / 2) / (1 + weight)
        reach = math.sqrt(max(weight * mean * (1 - mean), 0) + weight**2 / 4) / (1 + weight)
        low, high = min(low, centre - reach), max(high, centre + reach)
    elif 0 < (shortfall := metric.high - mean) < math.inf:
        # A few rows make most of the error, so a sample that lacks them looks both good and certain.
        # The error's spread is taken to grow in proportion to it.
        low = metric.high - shortfall / max(1 - half / shortfall, 0.25) if half < 3 * shortfall else low
    return max(low, metric.low), min(high, metric.high)
