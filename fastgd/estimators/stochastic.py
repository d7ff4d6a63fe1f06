"""The stochastic solvers: scikit-learn's learning-rate schedules and stopping rule, on fastgd's trainer."""

import math
from dataclasses import dataclass, replace
from typing import Any

from fastgd._core.records import Array, Stopping
from fastgd._core.status import Status
from fastgd.estimators import validation
from fastgd.estimators.settings import Settings, loss_divisor
from fastgd.models.results import TrainResult
from fastgd.optimizers import Optimizer
from fastgd.optimizers.momentum import Momentum, Nesterov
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
        self.params, self.last, self.scorer = params, earlier, validation.scorer(trainer)
        self.callback = self.scorer if isinstance(self.scorer, validation.FromPredictions) else None
        self.first_epoch = len(earlier.history["loss"]) if earlier else 0
        # Divergence is judged against ten epochs, since one small batch's loss may be near zero by chance.
        self.start_loss = (
            max(earlier.history["loss"][:10]) if earlier and self.first_epoch >= 10 else math.nan
        )
        self.slowdown = 1  # what learning_rate="adaptive" has divided the rate by

    @property
    def history(self) -> dict[str, Array]:
        """The metrics of this call's epochs."""
        assert self.last
        return {name: values[self.first_epoch :] for name, values in self.last.history.items()}

    @property
    def kept_params(self) -> Array:
        """The last weights, or with early stopping the best."""
        best = self.callback.best_params if self.callback else None
        return self.params if best is None else best

    @property
    def kept_score(self) -> float | None:
        """The validation score of ``kept_params``, or None without validation rows."""
        if not (self.scorer and self.last):
            return None
        if self.settings.early_stopping and (best := (self.callback or self.last.checkpoint).best) < math.inf:
            return self.scorer.score_of(best)
        return float(self.scorer.scores(self.history)[-1])

    def resume_early_stopping(self, best_score: float | None, stale: int) -> None:
        """If the validation rows are unchanged, continue from the last weights, and keep the best."""
        if self.callback and self.last and best_score == self.callback.measure(self.params):
            self.callback.best, self.callback.best_params = -best_score, self.params
            self.params = self.last.params
            self.callback.stale = stale if self.last.status == Status.COMPLETED else 0

    def _report(self, epoch: Epoch) -> None:
        loss = epoch.metrics["loss"] / loss_divisor(self.trainer.schema)
        print(f"Iteration {epoch.number}, loss = {loss:.8f}")
        if self.scorer:
            print(f"Validation score: {self.scorer.scores(epoch.metrics):f}")

    def train(self, optimizer: Optimizer, epochs: int, stopping: Stopping = NEVER) -> TrainResult:
        settings, trainer, last = self.settings, self.trainer, self.last
        callbacks = [self._report] if settings.verbose else []
        if settings.learning_rate == "adaptive":
            optimizer = optimizer.with_lr(optimizer.lr / self.slowdown)
        elif settings.learning_rate == "invscaling" and isinstance(optimizer, Momentum | Nesterov):
            shape = last.checkpoint.steps if last else 0, len(trainer.data.X), trainer.steps_per_epoch
            optimizer = replace(
                optimizer, lr=_InverseScaling(optimizer.lr, settings.power_t, self.seen, *shape)
            )
        steps = epochs * trainer.steps_per_epoch
        if last is None:
            last = run(trainer, optimizer, steps, self.seed, self.params, stopping, callbacks, self.callback)
        else:
            last = resume(
                trainer, optimizer, steps, last, self.params, stopping, callbacks, self.callback,
                renew_patience=True, start_loss=self.start_loss,
            )  # fmt: skip
        self.last, self.params, self.start_loss = last, last.params, last.checkpoint.start_loss
        return last

    def slow_down(self) -> bool:
        """Lower an adaptive rate at a plateau. Returns False if the rate can't fall any further."""
        rate = self.settings.learning_rate_init / self.slowdown
        if falls := self.settings.learning_rate == "adaptive" and rate > LEAST_RATE:
            self.slowdown *= SLOWDOWN
        return falls

    def converge(self, optimizer: Optimizer) -> bool:
        """Train until progress stops. Returns False if ``max_iter`` is reached first."""
        settings, left, tol = self.settings, self.settings.max_iter, float(self.settings.tol)
        patience = int(min(settings.n_iter_no_change + 1, 2**62))  # scikit-learn waits for one epoch more
        if settings.early_stopping and self.scorer:
            stopping = self.scorer.stopping(patience, tol)
        else:
            least_gain = tol * loss_divisor(self.trainer.schema)
            stopping = Stopping(patience=patience, min_improvement=least_gain, keep_best=False)
        while left:
            result = self.train(optimizer, left, stopping)
            left = self.first_epoch + settings.max_iter - len(result.history["loss"])
            if result.status != Status.STOPPED:
                return result.status != Status.COMPLETED
            continues = self.slow_down()
            if settings.verbose:
                action = f"Learning rate: {optimizer.lr / self.slowdown:g}" if continues else "Stopping."
                print(f"No improvement above tol={tol:g} in {patience} epochs. {action}")
            if not continues:
                self.slowdown = 1  # otherwise a warm start on new rows could learn nothing
                return True
            if self.callback:
                self.callback.stale = 0
        return False
