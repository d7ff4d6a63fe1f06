"""scikit-learn's rates and stopping rule, as runs of a trainer."""

import math
from dataclasses import dataclass, replace
from typing import Any

from fastgd._core.records import LOSS, VAL_ACCURACY, VAL_LOSS, Array, Stopping
from fastgd._core.status import Status
from fastgd.estimators.settings import Settings, loss_divisor
from fastgd.models.results import TrainResult
from fastgd.optimizers import Optimizer
from fastgd.optimizers.schedules import Schedule
from fastgd.training.run import NEVER, Epoch, resume, run
from fastgd.training.trainer import Trainer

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
    """One call of ``fit`` or ``partial_fit``: it trains from ``params``, after any ``earlier`` run."""

    def __init__(
        self,
        settings: Settings,
        trainer: Trainer,
        params: Array,
        earlier: TrainResult | None,
        seed: int,
        seen: int,
    ) -> None:
        self.settings, self.trainer, self.seed, self.seen = settings, trainer, seed, seen
        self.params, self.last = params, earlier
        self.first_epoch = len(earlier.history["loss"]) if earlier else 0
        # One small batch is a poor yardstick for divergence: its loss may be near zero by chance.
        self.start_loss = (
            max(earlier.history["loss"][:10]) if earlier and self.first_epoch >= 10 else math.nan
        )
        self.spread: float | None = None  # the loss of the validation rows' own mean: it turns a loss into R²
        if len((held_out := trainer.validation).X) and not trainer.schema.loss.classifies:
            self.spread = replace(trainer, data=held_out).constant_loss(held_out) or 1.0

    def score(self, metrics: dict[str, Any]) -> Any:
        """Accuracy or R² on the validation rows."""
        return metrics["val_accuracy"] if self.spread is None else 1 - metrics["val_loss"] / self.spread

    def _report(self, epoch: Epoch) -> None:
        loss = epoch.metrics["loss"] / loss_divisor(self.trainer.schema)
        print(f"Iteration {epoch.number}, loss = {loss:.8f}")
        if "val_loss" in epoch.metrics:
            print(f"Validation score: {self.score(epoch.metrics):f}")

    def train(self, optimizer: Optimizer, epochs: int, stopping: Stopping = NEVER) -> TrainResult:
        trainer, last, callbacks = self.trainer, self.last, [self._report] if self.settings.verbose else []
        if self.settings.learning_rate == "invscaling":
            shape = last.checkpoint.steps if last else 0, len(trainer.data.X), trainer.steps_per_epoch
            rate = _InverseScaling(optimizer.lr, self.settings.power_t, self.seen, *shape)
            optimizer = replace(optimizer, lr=rate)
        if last is None:
            last = run(trainer, optimizer, epochs, self.seed, self.params, stopping, callbacks)
        else:
            last = resume(
                trainer, optimizer, epochs, last, self.params, stopping, callbacks,
                renew_patience=True, start_loss=self.start_loss,
            )  # fmt: skip
        self.last, self.params, self.start_loss = last, last.params, last.checkpoint.start_loss
        return last

    def converge(self, optimizer: Optimizer) -> bool:
        """Train until progress stops. False if ``max_iter`` epochs end first."""
        settings, left = self.settings, self.settings.max_iter
        if not settings.early_stopping:
            monitor, unit = LOSS, float(loss_divisor(self.trainer.schema))
        else:
            monitor, unit = (VAL_ACCURACY, 1.0) if self.spread is None else (VAL_LOSS, self.spread)
        patience = int(min(settings.n_iter_no_change + 1, 2**62))  # scikit-learn waits for one epoch more
        stopping = Stopping(
            -1.0, patience, float(settings.tol * unit), monitor, bool(settings.early_stopping)
        )
        while left:
            result = self.train(optimizer, left, stopping)
            left = self.first_epoch + settings.max_iter - len(result.history["loss"])
            if result.status != Status.STOPPED:
                return result.status != Status.COMPLETED
            final = settings.learning_rate != "adaptive" or optimizer.lr <= LEAST_RATE
            optimizer = optimizer if final else optimizer.with_lr(optimizer.lr / SLOWDOWN)
            if settings.verbose:
                verdict = "Stopping." if final else f"Rate: {optimizer.lr:g}"
                print(f"No gain above tol={settings.tol:g} in {patience} epochs. {verdict}")
            if final:
                return True
        return False
