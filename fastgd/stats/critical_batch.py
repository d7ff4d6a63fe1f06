"""The critical batch size B in steps = S·(1 + B / batch), of McCandlish et al., 2018.

Far below B, twice the batch halves the steps. Far above it, a larger batch gains nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from fastgd._core.records import Array
from fastgd.stats.intervals import interval, jackknife, without_each

_REACH = math.log(100)  # B is sought this far beyond the batches


class CriticalBatch(NamedTuple):
    """The figures are NaN unless ``place`` is "inside"."""

    place: str  # "below", "inside" or "above" the range of the batches
    batch: float = math.nan
    low: float = math.nan
    high: float = math.nan
    fewest_steps: float = math.nan  # S


def _log_fewest(log_critical: float, log_batches: Array, log_steps: Array) -> Array:
    """What each batch says that log S is."""
    return log_steps - np.logaddexp(0, log_critical - log_batches)


def _fitted(log_batches: Array, log_steps: Array) -> float:
    """The logarithm of B, by least squares in logarithms."""
    from scipy.optimize import minimize_scalar  # slow to import

    bounds = log_batches.min() - _REACH, log_batches.max() + _REACH
    found = minimize_scalar(lambda each: _log_fewest(each, log_batches, log_steps).var(), bounds=bounds)
    return float(found.x)


def critical_batch(batches: Array, log_steps: Array) -> CriticalBatch:
    """``log_steps`` has a row for each repeat, and a column for each of two or more batches."""
    log_batches, means = np.log(batches), log_steps.mean(axis=0)
    fitted = _fitted(log_batches, means)
    if not log_batches.min() <= fitted <= log_batches.max():
        return CriticalBatch("below" if fitted < log_batches.min() else "above")
    samples = jackknife(fitted, np.array([_fitted(log_batches, each) for each in without_each(log_steps)]))
    batch, low, high = np.exp(interval(samples)).tolist()
    return CriticalBatch("inside", batch, low, high, math.exp(_log_fewest(fitted, log_batches, means).mean()))
