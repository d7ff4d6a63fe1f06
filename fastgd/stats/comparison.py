"""Paired comparisons, which find that one sample is better, that two are equivalent, or neither."""

import itertools
import math
from collections.abc import Container, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from fastgd._core.records import Array
from fastgd.stats.intervals import CONFIDENCE, interval, mean_and_error


class Comparison(NamedTuple):
    """Lower is better, so an ``effect`` above zero favours ``a``."""

    a: str
    b: str
    effect: float  # the mean of b - a
    low: float
    high: float
    margin: float  # a smaller effect does not matter in practice

    @property
    def outcome(self) -> str:
        """The better one ("a" or "b"), "same" if they are equivalent, or else "unresolved"."""
        if self.low > 0 and self.effect > self.margin:
            return "a"
        if self.high < 0 and self.effect < -self.margin:
            return "b"
        return "same" if -self.margin <= self.low and self.high <= self.margin else "unresolved"

    @property
    def better(self) -> str | None:
        return {"a": self.a, "b": self.b}.get(self.outcome)


def _p_value(differences: Array) -> float:
    """The p-value of the two-sided t test that the mean difference is zero."""
    mean, error = mean_and_error(differences)
    if not 0 < error < math.inf:
        return float(error > 0 or mean == 0)
    return 2 * float(stdtr(len(differences) - 1, -abs(mean) / error))


def compare(
    samples: Mapping[str, Array], margin: float = 0.0, censored: Container[str] = ()
) -> list[Comparison]:
    """Compare each pair of samples by a t interval on their paired differences.

    The intervals are widened to hold the false discovery rate at 5% (the Benjamini-Hochberg procedure). The
    samples named in ``censored`` include values that are only lower bounds, so they can be found worse than
    another, but never better or the same.

    >>> import numpy as np
    >>> (found,) = compare({"quick": np.array([1.0, 2, 3]), "slow": np.array([2.0, 3.1, 3.9])})
    >>> found.effect, found.outcome
    (1.0, 'a')
    """
    differences = {(a, b): samples[b] - samples[a] for a, b in itertools.combinations(samples, 2)}
    p_values = np.sort(
        [1.0 if (a if d.mean() > 0 else b) in censored else _p_value(d) for (a, b), d in differences.items()]
    )
    thresholds = (1 - CONFIDENCE) * np.arange(1, len(p_values) + 1) / max(len(p_values), 1)
    found = []
    for (a, b), paired in differences.items():
        effect, low, high = interval(paired, 1 - thresholds[p_values < thresholds].max(initial=thresholds[0]))
        low, high = -math.inf if a in censored else low, math.inf if b in censored else high
        found.append(Comparison(a, b, effect, low, high, margin))
    return found
