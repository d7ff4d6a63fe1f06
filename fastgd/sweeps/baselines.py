"""Figures to set beside the winner's: a constant prediction's, and a plain linear model's."""

import math
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core.metrics import R_SQUARED
from fastgd._core.records import Array
from fastgd.problems.fitting import Fitting
from fastgd.problems.linear import fit_linear
from fastgd.problems.trials import Scored
from fastgd.sweeps import intervals, pairs
from fastgd.sweeps.intervals import Sample
from fastgd.sweeps.scoring import Scoring, samples

_Z = 1.96
_FEW, _FEWEST_TO_JUDGE = 5, 20  # test rows
_MUCH = 0.1  # of R²


def _constant(fitting: Fitting) -> Scored:
    schema, data = fitting.trainer.schema, fitting.trainer.data
    answer = schema.loss.constant(data.Y, data.weights, schema.outputs)
    return fitting.scored(np.tile(answer, (fitting.test_rows, 1)))


def _beats(loss: Sample, constant: Scored) -> bool:
    return bool(pairs.compare(loss, samples(constant)[1], 0)["outcome"] == "a")


def _outscores(fitting: Fitting, score: Sample, constant: Scored) -> bool:
    """On a few test rows, the scores can lie far apart while the losses' paired test shows nothing."""
    (low, _), (_, high) = (
        intervals.score_interval(each, fitting.metric, fitting.test_rows)
        for each in (score, samples(constant)[0])
    )
    return low > (0 if fitting.regression else high)  # no constant has an R² above zero


def _logits(outputs: Array) -> Array:
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs[:, 1] - outputs[:, 0]


def auc(outputs: Array, Y: Array) -> float:
    """The chance that a row of the second of two classes is ranked above one of the first."""
    ranks = pd.Series(_logits(outputs)).rank().to_numpy()[Y[:, 0] > 0]
    positives, negatives = len(ranks), len(Y) - len(ranks)
    return float((ranks.mean() - (positives + 1) / 2) / negatives) if positives and negatives else math.nan


def ranks_classes(outputs: Array, Y: Array, clusters: Array | None) -> bool:
    """Mann and Whitney's test of the AUC. Where one class is rare, it sees what the loss can't."""
    rows = slice(None) if clusters is None else np.unique(clusters, return_index=True)[1]
    Y = Y[rows]
    pairs = float(np.sum(Y > 0)) * float(np.sum(Y == 0))
    return bool(pairs and auc(outputs[rows], Y) > 0.5 + _Z * math.sqrt((len(Y) + 1) / (12 * pairs)))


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


def held_out_facts(fitting: Fitting, winner: Scoring) -> dict[str, float]:
    """See ``Details.facts``."""
    schema, constant = fitting.trainer.schema, _constant(fitting)
    learnt = _beats(winner.compared_loss, constant) or _outscores(fitting, winner.score, constant)
    facts = {"constant_score": constant.score, "constant_loss": constant.loss, "learnt": float(learnt)}
    outputs = fitting.outputs(winner.single.result.params, fitting.test.X)
    if fitting.classes is not None and len(fitting.classes) == 2:
        facts["test_auc"] = auc(outputs, fitting.test.Y)
        facts["rarer_rows"] = float(min(np.sum(fitting.test.Y > 0), np.sum(fitting.test.Y == 0)))
        facts["learnt"] = float(learnt or ranks_classes(outputs, fitting.test.Y, fitting.clusters))
    if fitting.regression:
        facts["deciding_rows"] = deciding_rows(fitting.test.Y, schema.predict(outputs))
    steps = fitting.split.preprocessing
    if fitting.regression and schema.outputs == 1 and not (steps and steps.conventions.log_target):
        unit = 1.0 if steps is None or steps.scale is None else float(steps.scale[0])
        # From the mean R², so that it describes the same runs as the score.
        facts["test_rmse"] = math.sqrt(1 - winner.score.mean) * float(np.std(fitting.split.test[1])) * unit
    return facts


def linear_row(fitting: Fitting, winner: Scoring | None) -> dict[str, Any]:
    """``standing`` is "better", "tied" or "worse" than the winner, by test loss.

    ``learnt`` is whether it measurably beats a constant prediction.
    """
    layer = fit_linear(fitting.trainer).reshape(-1, fitting.trainer.schema.outputs)
    scored = fitting.scored(fitting.test.X @ layer[:-1] + layer[-1])
    (score, loss), standing = samples(scored), ""
    if winner is not None:
        outcome = pairs.compare(loss, winner.compared_loss, 1e-6 * abs(scored.loss))["outcome"]
        standing = {"a": "better", "b": "worse"}.get(outcome, "tied")
    low, high = intervals.score_interval(score, fitting.metric, fitting.test_rows)
    ends = {"test_low": low, "test_high": high}
    return {
        "test_score": scored.score,
        **ends,
        "standing": standing,
        "test_loss": scored.loss,
        "learnt": _beats(loss, _constant(fitting)),
    }
