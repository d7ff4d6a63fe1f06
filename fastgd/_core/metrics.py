"""The metrics that are reported beside a loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fastgd._core.records import Array


def _accuracy(actual: Array, predicted: Array) -> tuple[float, Array]:
    right = (predicted == actual).reshape(len(actual), -1).all(axis=1)
    share = np.count_nonzero(right) / len(right)
    return share, right - share


def _r_squared(actual: Array, predicted: Array) -> tuple[float, Array]:
    actual, predicted = (np.asarray(y, np.float64).reshape(len(y), -1) for y in (actual, predicted))
    errors = np.square(actual - predicted).sum(axis=1)
    spreads = np.square(actual - actual.mean(axis=0)).sum(axis=1)
    if not spreads.any():
        return math.nan, spreads
    score = 1 - errors.mean() / spreads.mean()
    # Influence values, by the delta method.
    return float(score), ((1 - score) * spreads - errors) / spreads.mean()


@dataclass(frozen=True)
class Metric:
    """A metric, with its direction and its bounds."""

    name: str
    higher_is_better: bool = True
    low: float = -math.inf
    high: float = math.inf
    # A function of (actual, predicted). It is None for the value of a function that is being minimised.
    score: Callable[[Array, Array], tuple[float, Array]] | None = field(default=None, repr=False)
    is_proportion: bool = False  # it is the fraction of rows predicted correctly
    constant_answer: str = ""  # the best prediction that ignores the inputs, in words

    def __str__(self) -> str:
        return self.name

    @property
    def of_function(self) -> bool:
        """Whether this is the value of a function being minimised, rather than a score on data."""
        return self.score is None

    def scored(self, actual: Array, predicted: Array) -> tuple[float, Array]:
        """Return the score of the predictions, and each row's influence value."""
        assert self.score is not None
        return self.score(actual, predicted)

    def text(self, score: float) -> str:
        if not math.isfinite(score):
            return "–"
        return f"{score:.4g}" if self.of_function or abs(score) >= 10 else f"{score:z.3f}"


ACCURACY = Metric(
    "accuracy", low=0, high=1, score=_accuracy, is_proportion=True, constant_answer="the commonest label"
)
R_SQUARED = Metric("R²", high=1, score=_r_squared, constant_answer="the mean")
FUNCTION_VALUE = Metric("f", higher_is_better=False)
BY_NAME = {metric.name: metric for metric in (ACCURACY, R_SQUARED, FUNCTION_VALUE)}
