"""Gradient-boosted trees with scikit-learn's defaults, to set beside the model that a sweep ships."""

import numpy as np

from fastgd._core.records import Array
from fastgd.problems.imports import importing

_MOST_CELLS, _MOST_CLASSES = 200_000_000, 100  # beyond these, the trees take minutes


def can_fit(y: Array, inputs: int, outputs: int) -> bool:
    """They take one target, and grow a tree for each class, which needs more than a row or two."""
    few_classes = outputs <= min(_MOST_CLASSES, len(y) / 2)
    return y.ndim == 1 and few_classes and len(y) * inputs * outputs <= _MOST_CELLS


def tree_predictions(X: Array, y: Array, test_X: Array, classifies: bool, seed: int) -> Array:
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
