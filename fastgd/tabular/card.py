"""The final model's scores, and the facts that say how far they can be trusted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fastgd._core.metrics import R_SQUARED
from fastgd._core.records import Array

_MOST_REMOVED, _FEWEST_LEFT = 5, 20  # test rows
_LARGE_CHANGE = 0.1  # in R²


class ModelCard(NamedTuple):
    """The scores come from a fit without the test rows. Each is ``[score, low, high]``, a 95% interval."""

    design: str
    rows: int  # how many rows the final model was fitted on
    scored_rows: int  # how many rows the scored fit and the baselines were fitted on
    losses: dict[str, float]  # the cross-validated loss of each design that was tried
    scores: dict[str, list[float]]  # for "model", and for the baselines "linear" and "trees"
    own_units: dict[str, list[float]]  # the score in the target's units, if ``scores`` is on the log scale
    auc: float  # NaN unless there are two classes
    fold_auc: float  # the final fit's out-of-fold AUC; NaN unless it is significantly above 0.5
    deciding_rows: int  # see the function of this name; in the target's own units
    never_right: list[str]  # the classes with a test recall of zero
    importance: dict[str, float]  # the rise in test loss when a column is shuffled, greatest first
    significant: Mapping[str, bool] = {}  # whether each baseline's score differs from the model's
    # For each ambiguous column: (name, assumed and alternative role, flag for each, the alternative's score)
    other_ways: Sequence[tuple[str, Sequence[str], Sequence[str], list[float]]] = ()
    test_predictions: Sequence[list] = ()  # the actual and the predicted values of evenly spaced test rows


def deciding_rows(actual: Array, predicted: Array) -> int:
    """The number of rows that dominate R², by their errors or their extreme targets; 0 if no few rows do."""
    unit = np.abs(actual).max()
    actual, predicted = (np.reshape(y / unit, (len(y), -1)) for y in (actual, predicted))
    errors, spreads = (np.square(actual - y).sum(axis=1) for y in (predicted, actual.mean(axis=0)))
    score = R_SQUARED.scored(actual, predicted)[0]
    for count in range(1, int(np.clip(len(actual) // 50, 1, _MOST_REMOVED)) + 1):
        for squares in (errors, spreads):
            rest = np.argsort(squares)[:-count]
            most = len(rest) >= _FEWEST_LEFT and squares[rest].sum() < squares.sum() / 2
            if most and abs(R_SQUARED.scored(actual[rest], predicted[rest])[0] - score) > _LARGE_CHANGE:
                return count
    return 0
