"""The scores shown beside a loss. Each carries its own facts."""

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
    return float(score), ((1 - score) * spreads - errors) / spreads.mean()  # a ratio's linear part


@dataclass(frozen=True)
class Metric:
    """How a result is scored."""

    name: str
    higher_is_better: bool = True
    low: float = -math.inf
    high: float = math.inf
    # Of (actual, predicted). None for a function's own value.
    score: Callable[[Array, Array], tuple[float, Array]] | None = field(default=None, repr=False)
    is_proportion: bool = False  # of rows that are right
    constant_answer: str = ""  # the best answer that ignores the inputs, in words

    def __str__(self) -> str:
        return self.name

    @property
    def of_function(self) -> bool:
        """Whether it is the value of a function, which has no model and no rows."""
        return self.score is None

    def scored(self, actual: Array, predicted: Array) -> tuple[float, Array]:
        """The score of predictions, and each row's influence on it."""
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
