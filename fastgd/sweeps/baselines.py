"""Reference scores for the best model: those of a constant prediction and of a linear model."""

import math
from typing import Any

import numpy as np

from fastgd._core.records import Array
from fastgd.problems.fitting import Fitting
from fastgd.problems.linear import fit_linear
from fastgd.problems.trials import Scored
from fastgd.stats.comparison import compare
from fastgd.stats.intervals import CONFIDENCE, score_interval
from fastgd.sweeps.results import LOSS_MARGIN


def _constant(fitting: Fitting) -> Scored:
    """A regression gets the test rows' mean, since after a drift any model may beat the training mean."""
    schema, data = fitting.trainer.schema, fitting.test if fitting.regression else fitting.trainer.data
    answer = schema.loss.constant(data.Y, data.weights, schema.outputs)
    return fitting.scored(np.tile(answer, (len(fitting.test.Y), 1)))


def _outcome(a: Scored, b: Scored, margin: float = 1.0) -> str:
    """The outcome of comparing two models' test losses, paired by row. ``margin`` is a ratio."""
    return compare({"a": a.loss, "b": b.loss}, (margin - 1) * abs(a.loss.mean()))[0].outcome


def _outscores(fitting: Fitting, scored: Scored, constant: Scored) -> bool:
    """Whether the model's score interval lies wholly above the constant prediction's.

    With few test rows, this can hold although the paired test of the losses is not significant.
    """
    (_, low, _), (_, _, high) = (
        score_interval(each.score, fitting.metric, fitting.test_rows) for each in (scored, constant)
    )
    return low > (0 if fitting.regression else high)  # no constant has an R² above zero


def auc_test(outputs: Array, Y: Array) -> tuple[float, float]:
    """For two classes, the AUC and the p-value of the Mann-Whitney test that it is above 0.5."""
    from scipy.stats import mannwhitneyu  # slow to import

    logits, second = outputs[:, 0] if outputs.shape[1] == 1 else outputs[:, 1] - outputs[:, 0], Y[:, 0] > 0
    if second.all() or not second.any():
        return math.nan, math.nan
    found = mannwhitneyu(logits[second].astype(float), logits[~second], alternative="greater")
    return float(found.statistic / second.sum() / (~second).sum()), float(found.pvalue)


def ranks_classes(outputs: Array, Y: Array, clusters: Array | None) -> bool:
    """Whether the AUC is significantly above 0.5. With a rare class, this is more sensitive than the loss."""
    rows = slice(None) if clusters is None else np.unique(clusters, return_index=True)[1]
    return auc_test(outputs[rows], Y[rows])[1] < (1 - CONFIDENCE) / 2


def held_out_facts(fitting: Fitting, params: Array, mean_score: float) -> dict[str, float]:
    """Entries of ``Details.facts``, from the leader's parameters and the mean test score of its runs."""
    schema, constant = fitting.trainer.schema, _constant(fitting)
    outputs = fitting.outputs(params, fitting.test.X)
    scored = fitting.scored(outputs)
    learnt = _outcome(scored, constant) == "a" or _outscores(fitting, scored, constant)
    facts = {
        "constant_score": float(constant.score.mean()),
        "constant_loss": float(constant.loss.mean()),
        "learnt": float(learnt),
    }
    if fitting.classes is not None and len(fitting.classes) == 2:
        facts["test_auc"] = auc_test(outputs, fitting.test.Y)[0]
        facts["learnt"] = float(learnt or ranks_classes(outputs, fitting.test.Y, fitting.clusters))
    unit = fitting.split.preprocessing.unit if fitting.split.preprocessing else 1.0
    if fitting.regression and schema.outputs == 1 and not math.isnan(unit):
        # From the mean R², so that it describes the same runs as the score.
        facts["test_rmse"] = math.sqrt(1 - mean_score) * float(np.std(fitting.split.test[1])) * unit
    return facts


def linear_row(fitting: Fitting, params: Array | None) -> dict[str, Any]:
    """The linear baseline's row of ``Details.linear``.

    ``standing`` compares its test loss with that of the leader's ``params``, if there is a leader: "better",
    "tied" or "worse". ``learnt`` is whether it significantly beats a constant prediction.
    """
    layer = fit_linear(fitting.trainer).reshape(-1, fitting.trainer.schema.outputs)
    scored, standing = fitting.scored(fitting.test.X @ layer[:-1] + layer[-1]), ""
    if params is not None:
        standing = {"a": "better", "b": "worse"}.get(
            _outcome(scored, fitting.tested(params), LOSS_MARGIN), "tied"
        )
    score, low, high = score_interval(scored.score, fitting.metric, fitting.test_rows)
    return {
        "test_score": score,
        "test_low": low,
        "test_high": high,
        "standing": standing,
        "test_loss": float(scored.loss.mean()),
        "learnt": _outcome(scored, _constant(fitting)) == "a",
    }
