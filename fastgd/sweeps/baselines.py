"""Figures to set beside the winner's: a constant prediction's, and a plain linear model's."""

import math
from typing import Any

import numpy as np
import pandas as pd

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


def _auc(fitting: Fitting, winner: Scoring) -> float:
    """The chance that a row of the second class is ranked above one of the first."""
    outputs = fitting.outputs(winner.single.result.params, fitting.test.X)
    logits = outputs[:, 0] if outputs.shape[1] == 1 else outputs[:, 1] - outputs[:, 0]
    ranks = pd.Series(logits).rank().to_numpy()[fitting.test.Y[:, 0] > 0]
    positives, negatives = len(ranks), len(logits) - len(ranks)
    return float((ranks.mean() - (positives + 1) / 2) / negatives) if positives and negatives else math.nan


def held_out_facts(fitting: Fitting, winner: Scoring) -> dict[str, float]:
    """See ``Details.facts``."""
    schema, constant = fitting.trainer.schema, _constant(fitting)
    learnt = _beats(winner.measures["loss"], constant)
    facts = {"constant_score": constant.score, "constant_loss": constant.loss, "learnt": float(learnt)}
    if fitting.classes is not None and len(fitting.classes) == 2:
        facts["test_auc"] = _auc(fitting, winner)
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
        outcome = pairs.compare(loss, winner.measures["loss"], 1e-6 * abs(scored.loss))["outcome"]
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
