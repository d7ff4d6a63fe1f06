"""Intervals for a score that varies with the seed and with the choice of test rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from fastgd._core.metrics import Metric
from fastgd._core.records import Array

LEVEL = 0.95


class Scores(NamedTuple):
    by_seed: Array
    shares: Array  # each group of test rows' pull on the mean; empty where there are no test rows

    @property
    def mean(self) -> float:
        return float(self.by_seed.mean())

    def minus(self, other: "Scores") -> "Scores":
        """Paired by seed and by test row, so that what both share cancels."""
        return Scores(self.by_seed - other.by_seed, self.shares - other.shares)


def margin(scores: Scores, level: float = LEVEL) -> float:
    """Half the width of a t interval. The two variances add, with Satterthwaite's degrees of freedom."""
    by_seed, groups = scores.by_seed, len(scores.shares)
    # Scaled, since the values of a function can be too large to square.
    unit = max(np.abs(by_seed).max(initial=0), 1.0)
    by_seed, shares = by_seed / unit, scores.shares / unit
    parts = [(by_seed.var(ddof=1) / len(by_seed), len(by_seed) - 1)] if len(by_seed) > 1 else []
    if groups > 1:
        parts.append((np.square(shares).sum() * groups / (groups - 1), groups - 1))
    variance = sum(part for part, _ in parts)
    if not variance > 0:
        return 0.0
    freedom = 1 / sum((part / variance) ** 2 / degrees for part, degrees in parts)
    return float(stdtrit(freedom, (1 + level) / 2) * np.sqrt(variance)) * float(unit)


def interval(scores: Scores, metric: Metric, test_rows: int) -> tuple[float, float]:
    mean, half = scores.mean, margin(scores)
    if not metric.is_proportion:
        return mean - half, min(mean + half, metric.high)
    # Near 100% the t interval shrinks to nothing, so it must also cover Wilson's.
    weight = ndtri((1 + LEVEL) / 2) ** 2 / test_rows
    centre = (mean + weight / 2) / (1 + weight)
    reach = np.sqrt(weight * mean * (1 - mean) + weight**2 / 4) / (1 + weight)
    return max(min(mean - half, centre - reach), 0.0), min(max(mean + half, centre + reach, mean), 1.0)


def differ(a: Scores, b: Scores, comparisons: int, tolerance: float) -> bool:
    """Can the paired difference tell them apart? The level allows for this many comparisons (Bonferroni)."""
    difference = a.minus(b)
    return abs(difference.mean) > margin(difference, 1 - (1 - LEVEL) / max(comparisons, 1)) + tolerance
