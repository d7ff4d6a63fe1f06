"""Scores to set beside the winner's: a constant prediction's, and a plain linear model's."""

from typing import Any

import numpy as np

from fastgd.problems.fitting import Fitting
from fastgd.problems.linear import fit_linear
from fastgd.sweeps import intervals
from fastgd.sweeps.analysis import Testing
from fastgd.sweeps.intervals import Scores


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


def linear_row(fitting: Fitting, testing: Testing) -> dict[str, Any] | None:
    """A linear model, with its penalty chosen on the validation rows.

    ``standing`` is "better", "tied" or "worse" beside the winning network. None where no comparison fits.
    """
    if not (fitting.model.hidden and fitting.hold_out):
        return None
    schema = fitting.trainer.schema
    layer = fit_linear(fitting.trainer).reshape(-1, schema.outputs)
    score, shares = fitting.score(
        schema.predict(schema.features(fitting.split.test[0]) @ layer[:-1] + layer[-1])
    )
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
