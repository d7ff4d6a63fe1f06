"""scikit-learn's linear model and boosted trees, to set beside the final model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, model_selection
from threadpoolctl import threadpool_limits

from fastgd._core.records import Array
from fastgd.tabular.encoder import Encoder, OneHot
from fastgd.tabular.reading.table import as_text

_MOST_CELLS, _MOST_CLASSES = 200_000_000, 100  # beyond these, the baselines take minutes
_MOST_CATEGORIES = 255  # scikit-learn's limit
_PENALTIES = np.geomspace(0.01, 100, 5)


def can_fit(y: Array, inputs: int, outputs: int) -> bool:
    """They take one target, and the trees need more than a row or two of each class."""
    few_classes = outputs <= min(_MOST_CLASSES, len(y) / 2)
    return y.ndim == 1 and few_classes and len(y) * inputs * outputs <= _MOST_CELLS


def by_linear_model(X: Array, y: Array, test_X: Array, classifies: bool, folds: Sequence[Array]) -> Array:
    """Predictions, with the L2 penalty that does best on the folds."""
    cv = [(np.flatnonzero(~held), np.flatnonzero(held)) for held in folds]
    if not classifies:
        ridge = linear_model.RidgeCV(_PENALTIES, cv=cv, scoring="neg_mean_squared_error")
        return ridge.fit(X.astype(float), y).predict(test_X)
    classes, numbers = np.unique(y, return_inverse=True)
    search = model_selection.GridSearchCV(linear_model.LogisticRegression(), {"C": _PENALTIES}, cv=cv)
    return classes[search.fit(X, numbers).predict(test_X)]


def _tree_inputs(encoder: Encoder, X: pd.DataFrame, test_X: pd.DataFrame) -> list[pd.DataFrame]:
    """Labels as native categories, numbers as they were read with their missing values, and dates encoded."""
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


def by_trees(
    encoder: Encoder, X: pd.DataFrame, y: Array, test_X: pd.DataFrame, classifies: bool, seed: int
) -> Array:
    """Predictions, with the default settings. One thread fits them, so the networks can have the others."""
    X, test_X = _tree_inputs(encoder, X, test_X)
    with threadpool_limits(1, "openmp"):
        if not classifies:
            return ensemble.HistGradientBoostingRegressor(random_state=seed).fit(X, y).predict(test_X)
        classes, numbers, counts = np.unique(y, return_inverse=True, return_counts=True)
        stopping = "auto" if counts.min() > 1 else False  # their own can't split a class of one row
        trees = ensemble.HistGradientBoostingClassifier(early_stopping=stopping, random_state=seed)
        return classes[trees.fit(X, numbers).predict(test_X)]
