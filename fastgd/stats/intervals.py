"""Confidence intervals for the mean of independent samples."""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from fastgd._core.metrics import Metric
from fastgd._core.records import Array

LEVEL = 0.95


def row_means(values: Array) -> Array:
    """Along the last axis. Dividing first keeps the sum of huge values finite."""
    return (values / values.shape[-1]).sum(axis=-1)


def mean_and_error(samples: Array) -> tuple[float, float]:
    """The mean and its standard error, which is infinite for one sample."""
    unit = max(float(np.abs(samples).max()), 1.0)  # a function's values can be too large to square
    if len(samples) < 2 or not math.isfinite(unit):
        return float(samples.mean()), math.inf
    scaled = samples / unit
    return float(scaled.mean()) * unit, float(scaled.std(ddof=1)) * unit / math.sqrt(len(samples))


def interval(samples: Array, level: float = LEVEL) -> tuple[float, float, float]:
    """The mean, and the low and high ends of its t interval."""
    mean, error = mean_and_error(samples)
    half = error * float(stdtrit(max(len(samples) - 1, 1), (1 + level) / 2))
    return mean, mean - half, mean + half


def without_each(samples: Array) -> Array:
    """For each row, the mean of the others. A lone row has only itself."""
    return (samples.sum(axis=0) - samples) / (len(samples) - 1) if len(samples) > 1 else samples


def jackknife(value: float, left_out: Array) -> Array:
    """Samples whose mean is ``value`` and whose spread is its error, from its values ``without_each``."""
    return value + (len(left_out) - 1) * (left_out.mean() - left_out)


def pseudovalues(value: float, influences: Array, clusters: Array | None = None) -> Array:
    """Samples whose mean is ``value`` and whose spread is its sampling error: one for each cluster of rows.

    ``influences`` has the influence value of each row on the figure, and sums to zero.
    """
    pooled = influences if clusters is None else np.bincount(clusters, influences)
    return value + pooled * (len(pooled) / len(influences))


def score_interval(samples: Array, metric: Metric, rows: int) -> tuple[float, float, float]:
    """``interval``, for the pseudovalues of a score on so many rows."""
    mean, low, high = interval(samples)
    if metric.is_proportion:  # near 100% the t interval shrinks to nothing, so it must also cover Wilson's
        weight = ndtri((1 + LEVEL) / 2) ** 2 / rows
        centre = (mean + weight / 2) / (1 + weight)
        reach = math.sqrt(max(weight * mean * (1 - mean), 0) + weight**2 / 4) / (1 + weight)
        low, high = min(low, centre - reach), max(high, centre + reach)
    elif 0 < (shortfall := metric.high - mean) < math.inf and (half := high - mean) < 3 * shortfall:
        # A few rows make most of the error, so a sample that lacks them looks both good and certain.
        # The error's spread is taken to grow in proportion to it.
        low = metric.high - shortfall / max(1 - half / shortfall, 0.25)
    return mean, float(max(low, metric.low)), float(min(high, metric.high))
