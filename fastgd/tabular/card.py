"""What is known of the final model, and how far its score can be trusted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fastgd._core.metrics import R_SQUARED
from fastgd._core.records import Array

_FEW, _FEWEST_TO_JUDGE = 5, 20  # test rows
_MUCH = 0.1  # of R²


class ModelCard(NamedTuple):
    """Its figures are from a fit without the test rows. A score comes with the two ends of its interval."""

    design: str
    rows: int  # that it was fitted on in the end
    scored_rows: int  # that it, and each baseline, was fitted on to be scored
    losses: dict[str, float]  # out of fold, of each design that was tried
    scores: dict[str, list[float]]  # of "model", and of the baselines "linear" and "trees"
    own_units: dict[str, list[float]]  # the model's, where those are on the log scale
    auc: float  # NaN unless there are two classes
    fold_auc: float  # out of fold, over all the rows of the last fit; NaN unless it is significantly over 0.5
    deciding_rows: int  # how many test rows decide its score in the target's own units, if a few do
    never_right: list[str]  # classes of which it gets no test row right
    importance: dict[str, float]  # the rise in test loss when a column is shuffled, greatest first
    significant: Mapping[str, bool] = {}  # whether each baseline's score differs from the model's
    # For each ambiguous column: its name, its role here and its other role, the flag for each, and the score
    # in that other role.
    other_ways: Sequence[tuple[str, Sequence[str], Sequence[str], list[float]]] = ()


def deciding_rows(actual: Array, predicted: Array) -> int:
    """How few rows hold most of the error or of the target's spread, and move R² by much; or else 0."""
    unit = np.abs(actual).max()
    actual, predicted = (np.reshape(y / unit, (len(y), -1)) for y in (actual, predicted))
    errors, spreads = (np.square(actual - y).sum(axis=1) for y in (predicted, actual.mean(axis=0)))
    score = R_SQUARED.scored(actual, predicted)[0]
    for count in range(1, int(np.clip(len(actual) // 50, 1, _FEW)) + 1):
        for squares in (errors, spreads):
            rest = np.argsort(squares)[:-count]
            most = len(rest) >= _FEWEST_TO_JUDGE and squares[rest].sum() < squares.sum() / 2
            if most and abs(R_SQUARED.scored(actual[rest], predicted[rest])[0] - score) > _MUCH:
                return count
    return 0
