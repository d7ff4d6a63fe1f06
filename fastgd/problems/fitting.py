"""Train one model on one split, and score it."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastgd._core.losses import SQUARED
from fastgd._core.metrics import Metric
from fastgd._core.records import NO_LIMIT, Array, Data, Stopping, loss_scale
from fastgd._core.status import Status
from fastgd.models.base import Model, outputs
from fastgd.models.results import TrainResult
from fastgd.optimizers import Optimizer
from fastgd.problems.base import Workload
from fastgd.problems.trials import Outcome, Scored, spaced_checks
from fastgd.reference.losses import row_losses
from fastgd.stats.intervals import pseudovalues
from fastgd.training.budget import planned_steps
from fastgd.training.many import Ending, Run, run_many
from fastgd.training.run import Callback, run
from fastgd.training.trainer import Trainer

Rows = tuple[Any, Any]
_SHOWN_ROWS, _GRID = 1000, 150


class TargetScale(Protocol):
    """Converts the target column from the scale that is trained on back to its original units."""

    @property
    def unit(self) -> float:
        """The size in original units of a difference of 1, or NaN if the conversion is not linear."""

    def unscaled(self, predicted: Array) -> Array: ...


class Split(NamedTuple):
    """Each part is (X, y)."""

    train: Rows
    validation: Rows
    test: Rows
    preprocessing: TargetScale | None = None


@dataclass(frozen=True, eq=False)
class Fitting(Workload):
    split: Split
    model: Model
    metric: Metric
    batch_size: int | None
    classes: Array | None
    hold_out: bool = True  # if not, the three parts are the same rows
    clusters: Array | None = None  # a cluster number for each test row, if the rows are not independent

    def __post_init__(self) -> None:
        """Refuse now what would otherwise fail after the work has begun."""
        Y = self.test.Y
        if self.regression and (Y[0] == Y).all():
            raise ValueError(f"the target is the same in all {len(Y)} test rows, so R² has no meaning")

    def __getstate__(self) -> dict[str, Any]:
        """Leave out cached values, which would send the rows to a cluster twice."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def trainer(self) -> Trainer:
        return Trainer.of(
            self.model, *self.split.train, batch_size=self.batch_size, validation=self.split.validation,
            classes=self.classes,
        )  # fmt: skip

    @cached_property
    def test(self) -> Data:
        return self.trainer.schema.data(*self.split.test)

    @property
    def training_rows(self) -> int:
        return len(self.trainer.data.X)

    @property
    def roles(self) -> set[str]:
        return {tensor.role for tensor in self.trainer.layout.tensors}

    @property
    def test_rows(self) -> int:
        return len(self.test.X)

    @cached_property
    def constant_loss(self) -> float:
        return self.trainer.constant_loss(self.trainer.data)

    @property
    def score_weight(self) -> float:
        return self.val_variance if self.regression else 1.0

    @property
    def resolution(self) -> float:
        """Once every row's label is right, the loss falls without limit by overconfidence alone."""
        return super().resolution if self.regression else 1 / len(self.trainer.validation.Y)

    def shortened(self, steps: int) -> "Fitting":
        rows = tuple(part[: steps * self.trainer.batch] for part in self.split.train)
        return replace(self, split=self.split._replace(train=rows))

    @property
    def steps_per_epoch(self) -> int:
        return self.trainer.steps_per_epoch

    def cost(self, steps: int) -> int:
        return self.trainer.parameters * self.trainer.batch * self.trainer.schema.positions * steps

    @property
    def deterministic(self) -> bool:
        return self.trainer.steps_per_epoch == 1 and not self.trainer.initial_params(0).any()

    @property
    def regression(self) -> bool:
        return not self.trainer.schema.loss.classifies

    def take_steps(
        self,
        optimizer: Optimizer,
        seed: int,
        steps: int,
        backend: str | None = None,
        limit: int = NO_LIMIT,
        callbacks: Sequence[Callback] = (),
    ) -> TrainResult:
        no_rows = Data(*(part[:0] for part in self.trainer.validation))
        trainer = replace(
            self.trainer, backend_name=backend or self.backend_for(optimizer), validation=no_rows
        )
        return run(trainer, optimizer, steps, seed, stopping=Stopping(evaluations=limit), callbacks=callbacks)

    @staticmethod
    def run_many(
        runs: Sequence[tuple["Fitting", Optimizer, int]], steps: int, in_detail: bool = False
    ) -> list[Outcome]:
        backend, checks = runs[0][0].backend_for(runs[0][1]), spaced_checks(steps) if in_detail else ()
        trainers = {fitting: fitting.trainer.on(backend) for fitting in {each[0] for each in runs}}
        began = time.perf_counter()
        endings = run_many(
            [Run(trainers[fitting], each, seed) for fitting, each, seed in runs], steps, checks
        )
        step_seconds = (time.perf_counter() - began) / max(1, sum(ending.steps for ending in endings))
        with np.errstate(all="ignore"):
            return [
                fitting._outcome(ending, step_seconds * ending.steps, in_detail)
                for (fitting, _, _), ending in zip(runs, endings, strict=True)
            ]

    def _outcome(self, ending: Ending, seconds: float, in_detail: bool) -> Outcome:
        status, _, loss, val_loss = ending[:4]
        if status == Status.DIVERGED or not math.isfinite(val_loss):
            return Outcome(Status.DIVERGED.value, loss, val_loss, math.nan, seconds)
        outcome = Outcome(status.value, loss, val_loss, self._val_score(ending), seconds)
        if not in_detail:
            return outcome
        score, test_loss = (float(each.mean()) for each in self.tested(ending.params))
        return outcome._replace(test_loss=test_loss, test_score=score, history=ending.curve.copy())

    def _val_score(self, ending: Ending) -> float:
        if not self.regression:
            return ending.val_accuracy
        if self.trainer.objective.formula == SQUARED:  # predicting again would hold up the other threads
            return 1 - ending.val_loss / self._val_constant_loss
        validation = self.trainer.validation
        predicted = self.trainer.schema.predict(self.outputs(ending.params, validation.X))
        return self.metric.scored(validation.Y, predicted)[0]

    @cached_property
    def val_variance(self) -> float:
        """The variance of the validation targets, summed over their columns."""
        return float(self.trainer.validation.Y.var(axis=0, dtype=float).sum())

    @cached_property
    def _val_constant_loss(self) -> float:
        """The squared loss of predicting the validation targets' mean, or NaN if they are all equal."""
        rows = len(self.trainer.validation.Y)
        return self.val_variance * rows * loss_scale(self.trainer.objective, rows) or math.nan

    def outputs(self, params: Array, X: Array) -> Array:
        return outputs(self.backend, self.trainer.layout, params, X)

    def tested(self, params: Array) -> Scored:
        return self.scored(self.outputs(params, self.test.X))

    @np.errstate(all="ignore")
    def scored(self, outputs: Array) -> Scored:
        """Score any model's ``outputs`` for the test rows."""
        predicted, rows = self.trainer.schema.predict(outputs), self.test_rows
        score, influences = self.metric.scored(np.reshape(self.split.test[1], predicted.shape), predicted)
        losses = row_losses(self.trainer.objective.formula, outputs, self.test.Y)[0].sum(
            axis=1, dtype=np.float64
        )
        losses *= loss_scale(self.trainer.objective, rows) * len(losses)
        loss = float(losses.mean())
        return Scored(
            pseudovalues(score, influences, self.clusters), pseudovalues(loss, losses - loss, self.clusters)
        )

    def loss_range(self) -> tuple[float, float | None]:
        least = None if self.hold_out else self.exact.get("exact_loss")
        return self.trainer.constant_loss(self.trainer.validation), least

    @cached_property
    def exact(self) -> dict[str, float]:
        """For least squares, the minimum training loss, the Hessian's condition number, and the learning
        rate above which full-batch gradient descent diverges. For any other problem it is empty."""
        if self.model.hidden or self.trainer.objective.formula != SQUARED:
            return {}
        X, y = self.split.train
        A, Y = np.column_stack([X, np.ones(len(X))]), np.asarray(y, np.float64).reshape(len(y), -1)
        solution, _, rank, singular = np.linalg.lstsq(A, Y)
        scale = loss_scale(self.trainer.objective, len(A))
        return {
            "exact_loss": float(np.square(A @ solution - Y).sum()) * scale,
            "condition": float(singular[0] / singular[-1]) ** 2 if rank == A.shape[1] else math.inf,
            "critical_lr": 1 / float(scale * singular[0] ** 2),
        }

    def plot_data(self, tuned: Mapping[str, Optimizer], seed: int, steps: int) -> dict[str, Array]:
        """Arrays for pictures of the predictions on the test rows.

        Regression gives the winner's ``actual`` and ``predicted``. Classification gives ``classes`` and the
        winner's ``confusion`` matrix, whose rows are the true labels. With two inputs it also gives
        ``points``, ``labels`` (indices into classes), ``grid_x``, ``grid_y`` and ``boundary/NAME`` (rows
        along y). The ``line`` problem gives ``x``, ``y`` and ``path/NAME``.
        """
        X, y = map(np.asarray, self.split.test)
        if not self.hold_out and not self.model.hidden:
            return {"x": X[:, 0], "y": y} | {
                f"path/{name}": self._path(tuned[name], seed, steps) for name in tuned
            }
        if not tuned or (self.classes is None and not self.regression):
            return {}
        predicted = self.run(next(iter(tuned.values())), seed, steps).predict(X)
        if self.classes is None:
            unscaled = self.split.preprocessing.unscaled if self.split.preprocessing else np.asarray
            return {"actual": unscaled(y[:_SHOWN_ROWS]), "predicted": unscaled(predicted[:_SHOWN_ROWS])}
        labels, count = self.classes.searchsorted(np.asarray(y)), len(self.classes)
        confusion = np.bincount(labels * count + self.classes.searchsorted(predicted), minlength=count**2)
        shown = {"classes": self.classes.astype(str), "confusion": confusion.reshape(count, count)}
        if X.shape[1] == 2:
            margin = 0.08 * np.ptp(X, axis=0)
            grid_x, grid_y = np.linspace(X.min(axis=0) - margin, X.max(axis=0) + margin, _GRID).T
            grid = np.stack(np.meshgrid(grid_x, grid_y), axis=-1).reshape(-1, 2)
            shown |= {
                "points": X[:_SHOWN_ROWS],
                "labels": labels[:_SHOWN_ROWS],
                "grid_x": grid_x,
                "grid_y": grid_y,
            }
            for name, optimizer in tuned.items():
                predicted_classes = self.classes.searchsorted(self.run(optimizer, seed, steps).predict(grid))
                shown[f"boundary/{name}"] = predicted_classes.astype(np.int16).reshape(_GRID, _GRID)
        return shown

    def _path(self, optimizer: Optimizer, seed: int, steps: int) -> Array:
        """The parameters at the start and after each of the first epochs."""
        path = [self.model.initial_params(self.trainer.layout, seed)]
        self.take_steps(
            optimizer,
            seed,
            min(planned_steps(optimizer, steps), 5000 * self.steps_per_epoch),
            limit=steps,
            callbacks=[lambda epoch: path.append(epoch.params)],
        )
        return np.array(path)
