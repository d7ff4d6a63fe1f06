"""Scores to set beside the winner's: a constant prediction's, and a plain linear model's."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge

from fastgd.estimators import MLPClassifier
from fastgd.problems.fitting import Fitting
from fastgd.sweeps import intervals
from fastgd.sweeps.analysis import Testing
from fastgd.sweeps.intervals import Scores

_PENALTIES = (100.0, 10.0, 1.0, 0.1, 0.001)


def constant_facts(fitting: Fitting, testing: Testing) -> dict[str, float]:
    """The test score of the best constant answer: those rows' mean, or their commonest label."""
    if not fitting.hold_out or testing.winner is None:
        return {}
    y = fitting.split.test[1]
    if fitting.regression:
        answer = y.mean(axis=0)
    else:
        labels, counts = np.unique(y, axis=0, return_counts=True)
        answer = labels[counts.argmax()]
    score, shares = fitting.score(np.broadcast_to(answer, y.shape))
    constant, winner = Scores(np.array([score]), shares), testing.scores(testing.winner)
    learnt = winner.mean > score and intervals.differ(winner, constant, 1, testing.tolerance)
    return {"constant_score": score, "learnt": float(learnt)}


def _validation_loss(model: Any, X: Any, y: Any) -> float:
    if isinstance(model, Ridge):
        return float(np.square(model.predict(X).reshape(y.shape) - y).mean())
    return float(
        -np.log((model.predict_proba(X) * (model.classes_ == y[:, None])).sum(axis=1) + 1e-12).mean()
    )


def linear_row(fitting: Fitting, testing: Testing) -> dict[str, Any] | None:
    """Ridge or logistic regression, with its penalty chosen on the validation rows.

    ``standing`` is "better", "tied" or "worse" beside the winning network. None where no comparison fits.
    """
    X, y = fitting.split.train
    classifiable = fitting.classes is not None and len(np.unique(y)) > 1
    if not (fitting.model.hidden and fitting.hold_out and (fitting.regression or classifiable)):
        return None
    # Class numbers, since estimators refuse labels such as 0.5.
    y, y_val = (
        rows.Y if fitting.regression else rows.Y[:, 0]
        for rows in (fitting.trainer.data, fitting.trainer.validation)
    )
    with warnings.catch_warnings():
        # A fit that is slow to converge or ill-conditioned shows in its validation loss.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        logistic = partial(MLPClassifier, (), solver="lbfgs", max_iter=300, tol=1e-6, random_state=0)
        kind = Ridge if fitting.regression else logistic
        models = [kind(alpha=penalty).fit(X, y) for penalty in _PENALTIES]
    model = min(models, key=lambda model: _validation_loss(model, fitting.split.validation[0], y_val))
    predicted, labels = model.predict(fitting.split.test[0]), fitting.classes
    score, shares = fitting.score(predicted if labels is None else labels[predicted.astype(np.intp)])
    scores, standing = Scores(np.array([score]), shares), ""
    if testing.winner is not None:
        network = testing.scores(testing.winner)
        differ = intervals.differ(scores, network, 1, testing.tolerance)
        standing = "tied" if not differ else "better" if score > network.mean else "worse"
    low, high = intervals.interval(scores, testing.metric, testing.test_rows)
    return {
        "size": testing.tuning.size,
        "test_score": score,
        "test_low": low,
        "test_high": high,
        "standing": standing,
    }
