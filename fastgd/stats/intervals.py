"""Confidence intervals for the mean of independent samples."""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from fastgd._core.metrics import Metric
from fastgd._core.records import Array

CONFIDENCE = 0.95


def row_means(values: Array) -> Array:
    """Means along the last axis. Dividing first keeps the sum of huge values finite."""
    return (values / values.shape[-1]).sum(axis=-1)


def mean_and_error(samples: Array) -> tuple[float, float]:
    """The mean and its standard error, which is infinite for one sample."""
    unit = max(float(np.abs(samples).max()), 1.0)  # a function's values can be too large to square
    if len(samples) < 2 or not math.isfinite(unit):
        return float(samples.mean()), math.inf
    scaled = samples / unit
    return float(scaled.mean()) * unit, float(scaled.std(ddof=1)) * unit / math.sqrt(len(samples))


def interval(samples: Array, confidence: float = CONFIDENCE) -> tuple[float, float, float]:
    """The mean, and the low and high ends of its t interval."""
    mean, error = mean_and_error(samples)
    half = error * float(stdtrit(max(len(samples) - 1, 1), (1 + confidence) / 2))
    return mean, mean - half, mean + half


def leave_one_out(samples: Array) -> Array:
    """The leave-one-out means: for each row, the mean of the others. A single row is returned as it is."""
    return (samples.sum(axis=0) - samples) / (len(samples) - 1) if len(samples) > 1 else samples


def jackknife(value: float, left_out: Array) -> Array:
    """Jackknife pseudovalues from an estimate's leave-one-out values, centred on the estimate ``value``."""
    return value + (len(left_out) - 1) * (left_out.mean() - left_out)


def pseudovalues(value: float, influences: Array, clusters: Array | None = None) -> Array:
    """Samples, one for each row or cluster, whose mean is ``value`` and whose spread gives its error.

    ``influences`` has each row's influence value, and sums to zero.
    """
    pooled = influences if clusters is None else np.bincount(clusters, influences)
    return value + pooled * (len(pooled) / len(influences))


def score_interval(samples: Array, metric: Metric, rows: int) -> tuple[float, float, float]:
    """The mean and the interval of a score, from its pseudovalues on this number of test ``rows``."""
    mean, low, high = interval(samples)
    # Near 100% the t interval shrinks to nothing, so take its union with Wilson's interval.
    if metric.is_proportion:
        weight = ndtri((1 + CONFIDENCE) / 2) ** 2 / rows
        centre = (mean + weight / 2) / (1 + weight)
        radius = math.sqrt(max(weight * mean * (1 - mean), 0) + weight**2 / 4) / (1 + weight)
        low, high = min(low, centre - radius), max(high, centre + radius)
    elif 0 < (shortfall := metric.high - mean) < math.inf and (half := high - mean) < 3 * shortfall:
        # A few rows make most of the squared error, so a sample that lacks them looks both good and certain.
        # The lower end therefore assumes a standard error that grows in proportion to 1 - R².
        low = metric.high - shortfall / max(1 - half / shortfall, 0.25)
    return mean, float(max(low, metric.low)), float(min(high, metric.high))
