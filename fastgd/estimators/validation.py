"""The validation score, which is always what the estimator's ``score`` would give."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from fastgd._core.records import VAL_ACCURACY, VAL_LOSS, Array, Stopping, judge_check
from fastgd.estimators.weights import outputs
from fastgd.training.run import NEVER, Epoch
from fastgd.training.trainer import Trainer


class FromMetrics:
    """Accuracy, or the R² of one output: the compiled loop can stop on these by itself."""

    def __init__(self, spread: float | None) -> None:
        self.spread = spread  # the loss of the validation rows' own mean, which turns a loss into R²

    def stopping(self, patience: int, tol: float) -> Stopping:
        monitor, unit = (VAL_ACCURACY, 1.0) if self.spread is None else (VAL_LOSS, self.spread)
        return Stopping(patience=patience, min_improvement=tol * unit, monitor=monitor)

    def score_of(self, best: float) -> float:
        """The score for a monitored value as ``Progress.best`` holds it, where lower is better."""
        return float(self.scores({"val_accuracy": -best, "val_loss": best}))

    def scores(self, metrics: dict[str, Any]) -> Any:
        """The scores for a history, or the score for the metrics of one epoch."""
        return metrics["val_accuracy"] if self.spread is None else 1 - metrics["val_loss"] / self.spread


class FromPredictions:
    """A callback for any other score. It does the early stopping, and keeps the best weights, itself."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer, self.rule = trainer, NEVER
        self.measured: list[float] = []
        self.best, self.stale = math.inf, 0  # as in Progress
        self.best_params: Array | None = None

    def stopping(self, patience: int, tol: float) -> Stopping:
        self.rule = Stopping(patience=patience, min_improvement=tol, monitor=VAL_ACCURACY)
        return NEVER

    def measure(self, params: Array) -> float:
        trainer, (X, Y, weights) = self.trainer, self.trainer.validation
        if trainer.schema.loss.classifies:  # only with a single class, which is always predicted correctly
            return 1.0
        with np.errstate(all="ignore"):
            predicted = trainer.schema.predict(outputs(trainer.layout, params, X))
            if not np.isfinite(predicted).all():
                return math.nan
            return float(r2_score(Y, predicted, sample_weight=weights if weights.size else None))

    def __call__(self, epoch: Epoch, rate_rose: bool) -> bool:
        self.measured.append(self.measure(epoch.params))
        if not self.rule.patience:
            return False
        metrics = np.full(VAL_ACCURACY + 1, self.measured[-1])
        self.best, self.stale, is_best = judge_check(self.rule, metrics, self.best, self.stale, rate_rose)
        if is_best:
            self.best_params = epoch.params
        return self.stale >= self.rule.patience

    def score_of(self, best: float) -> float:
        return -float(best)

    def scores(self, metrics: dict[str, Any]) -> Any:
        if not np.ndim(losses := metrics["loss"]):
            return self.measured[-1]
        # An epoch that diverged has a loss but was never scored.
        return np.array(self.measured + [math.nan] * (len(losses) - len(self.measured)))


def scorer(trainer: Trainer) -> FromMetrics | FromPredictions | None:
    """The scorer that suits the validation rows, or None if there are none."""
    schema, rows = trainer.schema, trainer.validation
    if not len(rows.X):
        return None
    if schema.loss.classifies:
        one_class = schema.classes is not None and schema.classes[0] == schema.classes[-1]
        return FromPredictions(trainer) if one_class else FromMetrics(None)
    varies = np.ptp(rows.Y[rows.weights > 0] if rows.weights.size else rows.Y) > 0
    if varies and schema.outputs == 1 and schema.loss.formula == "squared":
        return FromMetrics(replace(trainer, data=rows).constant_loss(rows))
    return FromPredictions(trainer)
