"""Figures to set beside the winner's: a constant prediction's, and a plain linear model's."""

import math
from typing import Any

import numpy as np

from fastgd._core.records import Array
from fastgd.problems.fitting import Fitting
from fastgd.problems.linear import fit_linear
from fastgd.problems.trials import Scored
from fastgd.sweeps import intervals, pairs
from fastgd.sweeps.intervals import Sample
from fastgd.sweeps.scoring import Scoring, samples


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


def auc_test(outputs: Array, Y: Array) -> tuple[float, float]:
    """For two classes: the AUC, and the p-value of Mann and Whitney's test that it is above a half."""
    from scipy.stats import mannwhitneyu  # slow to import

    logits, second = outputs[:, 0] if outputs.shape[1] == 1 else outputs[:, 1] - outputs[:, 0], Y[:, 0] > 0
    if second.all() or not second.any():
        return math.nan, math.nan
    found = mannwhitneyu(logits[second].astype(float), logits[~second], alternative="greater")
    return float(found.statistic / second.sum() / (~second).sum()), float(found.pvalue)


def ranks_classes(outputs: Array, Y: Array, clusters: Array | None) -> bool:
    """Whether the AUC is significantly above a half. Where one class is rare, it sees what the loss can't."""
    rows = slice(None) if clusters is None else np.unique(clusters, return_index=True)[1]
    return auc_test(outputs[rows], Y[rows])[1] < (1 - intervals.LEVEL) / 2


def held_out_facts(fitting: Fitting, winner: Scoring) -> dict[str, float]:
    """See ``Details.facts``."""
    schema, constant = fitting.trainer.schema, _constant(fitting)
    learnt = _beats(winner.compared_loss, constant) or _outscores(fitting, winner.score, constant)
    facts = {"constant_score": constant.score, "constant_loss": constant.loss, "learnt": float(learnt)}
    outputs = fitting.outputs(winner.single.result.params, fitting.test.X)
    if fitting.classes is not None and len(fitting.classes) == 2:
        facts["test_auc"] = auc_test(outputs, fitting.test.Y)[0]
        facts["learnt"] = float(learnt or ranks_classes(outputs, fitting.test.Y, fitting.clusters))
    unit = fitting.split.preprocessing.unit if fitting.split.preprocessing else 1.0
    if fitting.regression and schema.outputs == 1 and not math.isnan(unit):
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
