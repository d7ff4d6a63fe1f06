"""scikit-learn's linear model and boosted trees, as baselines for the final model."""

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, model_selection
from threadpoolctl import threadpool_limits

from fastgd._core.records import Array
from fastgd.problems.fitting import Rows
from fastgd.tabular.encoder import Encoder, OneHot
from fastgd.tabular.problem import TableProblem
from fastgd.tabular.reading.table import as_text

_MOST_CELLS, _MOST_CLASSES = 200_000_000, 100  # beyond these, the baselines take minutes
_MOST_CATEGORIES = 255  # scikit-learn's limit
_PENALTIES = np.geomspace(0.01, 100, 5)


def _tree_inputs(encoder: Encoder, X: pd.DataFrame, test_X: pd.DataFrame) -> list[pd.DataFrame]:
    """Labels become native categories, numbers keep their missing values, and dates are encoded."""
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


def predictions(problem: TableProblem, rows: Array, test: Rows) -> dict[str, Array]:
    """Each baseline's test predictions of the scaled target, after a fit on the problem's given rows."""
    raw, outputs = problem.take(rows), 1 if problem.classes is None else len(problem.classes)
    preprocessing, classifies = problem.preprocessing(raw), problem.metric.is_proportion
    few_classes = outputs <= min(_MOST_CLASSES, len(rows) / 2)  # the trees need several rows of each class
    if (
        problem.y.ndim > 1
        or not few_classes
        or len(rows) * preprocessing.encoder.width * outputs > _MOST_CELLS
    ):
        return {}
    (X, y), (test_X, _) = preprocessing.encoded(raw), preprocessing.encoded(test)
    values, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    cv = [
        (np.flatnonzero(~held), np.flatnonzero(held)) for held in problem.splitter.folds(rows, problem.seed)
    ]
    if classifies:
        linear = model_selection.GridSearchCV(linear_model.LogisticRegression(), {"C": _PENALTIES}, cv=cv)
        stopping = "auto" if counts.min() > 1 else False  # its validation split fails on a class of one row
        trees, y = ensemble.HistGradientBoostingClassifier(early_stopping=stopping), codes
    else:
        linear = linear_model.RidgeCV(_PENALTIES, cv=cv, scoring="neg_mean_squared_error")
        trees, X = ensemble.HistGradientBoostingRegressor(), X.astype(float)
    predicted = {"linear": linear.fit(X, y).predict(test_X)} if len(values) > 1 else {}
    X, test_X = _tree_inputs(preprocessing.encoder, raw[0], test[0])
    with threadpool_limits(1, "openmp"):  # the networks are training on the other cores
        predicted["trees"] = trees.set_params(random_state=problem.seed).fit(X, y).predict(test_X)
    return {name: values[each] if classifies else each for name, each in predicted.items()}
