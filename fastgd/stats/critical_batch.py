"""The critical batch size B in steps = S·(1 + B / batch), of McCandlish et al., 2018.

Far below B, twice the batch halves the steps. Far above it, a larger batch gains nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from fastgd._core.records import Array
from fastgd.stats.intervals import interval, jackknife, leave_one_out

_SEARCH_MARGIN = math.log(100)  # B is searched for this far beyond the measured batch sizes


class CriticalBatch(NamedTuple):
    """The figures are NaN unless ``place`` is "inside"."""

    place: str  # where B lies: "below", "inside" or "above" the range of the measured batch sizes
    batch: float = math.nan
    low: float = math.nan
    high: float = math.nan
    fewest_steps: float = math.nan  # S


def _log_min_steps(log_critical: float, log_batches: Array, log_steps: Array) -> Array:
    """The estimate of log S from each batch size."""
    return log_steps - np.logaddexp(0, log_critical - log_batches)


def _fit(log_batches: Array, log_steps: Array) -> float:
    """The logarithm of B, by least squares in logarithms."""
    from scipy.optimize import minimize_scalar  # slow to import

    bounds = log_batches.min() - _SEARCH_MARGIN, log_batches.max() + _SEARCH_MARGIN
    found = minimize_scalar(lambda each: _log_min_steps(each, log_batches, log_steps).var(), bounds=bounds)
    return float(found.x)


def critical_batch(batches: Array, log_steps: Array) -> CriticalBatch:
    """``log_steps`` has a row for each repeat, and a column for each of two or more batches."""
    log_batches, means = np.log(batches), log_steps.mean(axis=0)
    fitted = _fit(log_batches, means)
    if not log_batches.min() <= fitted <= log_batches.max():
        return CriticalBatch("below" if fitted < log_batches.min() else "above")
    samples = jackknife(fitted, np.array([_fit(log_batches, each) for each in leave_one_out(log_steps)]))
    batch, low, high = np.exp(interval(samples)).tolist()
    min_steps = math.exp(_log_min_steps(fitted, log_batches, means).mean())
    return CriticalBatch("inside", batch, low, high, min_steps)
