"""scikit-learn's penalty, rates and stopping rule, as calls of ``train``."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastgd._core.records import Array
from fastgd._core.status import Status, expecting_divergence
from fastgd.estimators.network import Assignment
from fastgd.estimators.settings import Settings
from fastgd.models.results import TrainResult
from fastgd.optimizers import Optimizer
from fastgd.optimizers.schedules import Schedule
from fastgd.training.epochs import Epoch
from fastgd.training.train import train

_AUTO_BATCH = 200
# learning_rate="adaptive" divides the rate by SLOWDOWN at each plateau, until it is down to LEAST_RATE.
SLOWDOWN, LEAST_RATE = 5, 1e-6


@dataclass(frozen=True)
class _InverseScaling(Schedule):
    """``lr / (rows seen before this epoch + 1) ** power``."""

    power: float
    seen: int
    first_step: int
    rows: int
    batches: int

    def factor(self, taken: Any) -> Any:
        return (self.seen + (taken - self.first_step) // self.batches * self.rows + 1) ** -self.power


class Solver:
    """One fit of an assignment by an optimizer."""

    def __init__(self, settings: Settings, assignment: Assignment, seed: int, seen: int) -> None:
        self.settings, self.assignment, self.seed, self.seen = settings, assignment, seed, seen
        self.batch = _AUTO_BATCH if settings.batch_size == "auto" else int(settings.batch_size)
        self.batches = -(-len(assignment.rows.X) // self.batch)
        # The validation loss of the best constant: it turns a loss into R².
        self.spread: float | None = None
        if assignment.model.loss == "half_mse" and assignment.validation:
            _, y, weights = assignment.validation
            squares = np.square(y - np.average(y, axis=0, weights=weights)).sum(axis=1)
            self.spread = float(np.average(squares, weights=weights)) / 2 or 1.0

    def score(self, metrics: dict[str, Any]) -> Any:
        """Accuracy or R² on the validation rows."""
        return metrics["val_accuracy"] if self.spread is None else 1 - metrics["val_loss"] / self.spread

    def _report(self, epoch: Epoch) -> None:
        print(f"Iteration {epoch.number}, loss = {epoch.metrics['loss'] / self.assignment.divisor:.8f}")
        if self.assignment.validation:
            print(f"Validation score: {self.score(epoch.metrics):f}")

    def run(self, optimizer: Optimizer, start: Array | TrainResult, epochs: int, **stop: Any) -> TrainResult:
        """One call of ``train``."""
        settings, (model, classes, rows, validation) = self.settings, self.assignment
        if settings.learning_rate == "invscaling":
            first = start.checkpoint.steps if isinstance(start, TrainResult) else 0
            rate = _InverseScaling(
                optimizer.lr, settings.power_t, self.seen, first, len(rows.X), self.batches
            )
            optimizer = replace(optimizer, lr=rate)
        with expecting_divergence():  # the estimator chooses between a warning and an error
            return train(
                model,
                rows.X,
                rows.y,
                optimizer,
                epochs,
                self.batch,
                self.seed,
                settings.shuffle,
                start,
                validation,
                sample_weight=rows.weights,
                l2=settings.alpha * self.batches / rows.total_weight(),  # alpha over a batch's weight
                callbacks=[self._report] if settings.verbose else [],
                classes=classes,
                **stop,
            )

    def converge(self, optimizer: Optimizer, start: Array | TrainResult) -> TrainResult:
        """Train until progress stops, or for ``max_iter`` epochs."""
        settings = self.settings
        if not settings.early_stopping:
            monitor, unit = "loss", float(self.assignment.divisor)
        else:
            monitor, unit = ("val_accuracy", 1.0) if self.spread is None else ("val_loss", self.spread)
        # scikit-learn waits for more than n_iter_no_change epochs.
        patience = int(min(settings.n_iter_no_change + 1, 2**62))
        stop = {"monitor": monitor, "patience": patience, "min_improvement": settings.tol * unit}
        left = settings.max_iter
        end = left + (len(start.history["loss"]) if isinstance(start, TrainResult) else 0)
        while True:
            result = self.run(optimizer, start, left, **stop)
            left = end - len(result.history["loss"])
            if result.status != Status.STOPPED:
                return result
            if settings.learning_rate != "adaptive" or optimizer.lr <= LEAST_RATE:
                if settings.verbose:
                    print(f"No gain above tol={settings.tol:g} in {patience} epochs. Stopping.")
                return result
            start = _reopened(result)
            if not left:
                return start
            optimizer = optimizer.with_lr(optimizer.lr / SLOWDOWN)
            if settings.verbose:
                print(f"No gain above tol={settings.tol:g} in {patience} epochs. Rate: {optimizer.lr:g}")


def _reopened(stopped: TrainResult) -> TrainResult:
    """Only a completed run goes on from its last weights and remembers its best."""
    return replace(stopped, status=Status.COMPLETED, checkpoint=stopped.checkpoint._replace(stale=0))


def resumed(earlier: TrainResult, params: Array) -> TrainResult:
    """``earlier``, to go on from ``params``."""
    earlier = _reopened(earlier) if earlier.status == Status.STOPPED else earlier
    losses = earlier.history["loss"]
    # One small batch is a poor yardstick for divergence: its loss may be near zero by chance.
    yardstick = max(losses[:10]) if len(losses) >= 10 else math.nan
    return replace(earlier, params=params, checkpoint=earlier.checkpoint._replace(start_loss=yardstick))
