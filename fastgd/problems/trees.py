"""Gradient-boosted trees with scikit-learn's defaults, to set beside the model that a sweep ships."""

import numpy as np
import pandas as pd

from fastgd._core.records import Array
from fastgd.problems.imports import importing
from fastgd.tables.encoder import Encoder, OneHot
from fastgd.tables.table import as_text

_MOST_CELLS, _MOST_CLASSES = 200_000_000, 100  # beyond these, the trees take minutes
_MOST_CATEGORIES = 255  # scikit-learn's limit


def can_fit(y: Array, inputs: int, outputs: int) -> bool:
    """They take one target, and grow a tree for each class, which needs more than a row or two."""
    few_classes = outputs <= min(_MOST_CLASSES, len(y) / 2)
    return y.ndim == 1 and few_classes and len(y) * inputs * outputs <= _MOST_CELLS


def tree_inputs(encoder: Encoder, X: pd.DataFrame, test_X: pd.DataFrame) -> list[pd.DataFrame]:
    """Labels as native categories, numbers as they were read with their gaps, and dates as encoded."""
    both, columns = pd.concat([X, test_X], ignore_index=True).rename(columns=str), []
    for step in encoder.steps:
        column = both[step.name]
        if isinstance(step, OneHot):
            labels = as_text(column)
            common = labels.iloc[: len(X)].value_counts().index[:_MOST_CATEGORIES]
            columns.append(labels.where(labels.isin(common)).astype(object).astype("category"))
        elif step.kind == "number" and column.iloc[: len(X)].notna().any():
            columns.append(column.astype(float))
        else:
            columns.append(pd.DataFrame(Encoder((step,)).transform(both)))
    inputs = pd.concat(columns, axis=1, ignore_index=True).rename(columns=str)
    return [inputs.iloc[: len(X)], inputs.iloc[len(X) :]]


def tree_predictions(X: pd.DataFrame, y: Array, test_X: pd.DataFrame, classifies: bool, seed: int) -> Array:
    """On one thread, so that the networks can have the others."""
    with importing:
        from sklearn import ensemble
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "openmp"):
        if not classifies:
            return ensemble.HistGradientBoostingRegressor(random_state=seed).fit(X, y).predict(test_X)
        classes, numbers, counts = np.unique(y, return_inverse=True, return_counts=True)
        stopping = "auto" if counts.min() > 1 else False  # their own can't split a class of one row
        trees = ensemble.HistGradientBoostingClassifier(early_stopping=stopping, random_state=seed)
        return classes[trees.fit(X, numbers).predict(test_X)]
