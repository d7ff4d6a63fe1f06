"""Train one model on one split, and score it."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.losses import LOSSES, SQUARED
from fastgd._core.metrics import Metric
from fastgd._core.records import Array, loss_scale
from fastgd._core.status import Status
from fastgd.models.networks import Model, outputs
from fastgd.models.results import TrainResult
from fastgd.optimizers import Optimizer
from fastgd.problems.base import Workload
from fastgd.problems.trials import Outcome, epochs_to_reach, thinned
from fastgd.tables.model import Preprocessing
from fastgd.training.many import Ending, run_many
from fastgd.training.run import Callback, run
from fastgd.training.trainer import Trainer

Rows = tuple[Any, Any]
_ROW_GROUPS = 256  # test rows are pooled into this many groups, so a stored run stays small
_SHOWN_ROWS, _GRID = 1000, 150


class Split(NamedTuple):
    """Each part is (X, y)."""

    train: Rows
    validation: Rows
    test: Rows
    preprocessing: Preprocessing | None = None


def _by_row(y: Array) -> Array:
    return np.asarray(y, np.float64).reshape(len(y), -1)


@dataclass(frozen=True, eq=False)
class Fitting(Workload):
    split: Split
    model: Model
    metric: Metric
    epochs: int
    batch_size: int | None
    classes: Array | None
    hold_out: bool  # if not, the three parts are the same rows

    @property
    def rows(self) -> int:
        return len(self.split.train[0])

    @property
    def test_rows(self) -> int:
        return len(self.split.test[0])

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.rows // (self.batch_size or self.rows))

    @property
    def deterministic(self) -> bool:
        return self.steps_per_epoch == 1 and not self.model.initial_params((1, 1), 0).any()

    @property
    def regression(self) -> bool:
        return not LOSSES[self.model.loss].classifies

    @cached_property
    def trainer(self) -> Trainer:
        return Trainer.of(
            self.model, *self.split.train, batch_size=self.batch_size, validation=self.split.validation,
            classes=self.classes,
        )  # fmt: skip

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, which would send the rows to a cluster twice."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __post_init__(self) -> None:
        """Refuse now what would otherwise fail after the work has begun."""
        y = self.trainer.schema.targets(self.split.test[1])
        if self.regression and (y == y[0]).all():
            raise ValueError(f"the target is the same in all {len(y)} test rows, so R² has no meaning")

    def scale(self, rows: int) -> float:
        """What turns a sum over this many rows into the loss."""
        return loss_scale(self.trainer.objective, rows)

    def run(
        self,
        optimizer: Optimizer,
        seed: int,
        epochs: int | None = None,
        backend: str | None = None,
        *,
        validate: bool = False,
        callbacks: Sequence[Callback] = (),
    ) -> TrainResult:
        """What ``train`` gives, without checking the data again: that would hold the GIL."""
        trainer = self.trainer
        held_out = trainer.validation._make(part[: None if validate else 0] for part in trainer.validation)
        trainer = replace(trainer, backend_name=backend or self.backend, validation=held_out)
        return run(trainer, optimizer, epochs or self.epochs, seed, callbacks=callbacks)

    def _outcome(self, ending: Ending, seconds: float) -> Outcome:
        status = ending.status if math.isfinite(ending.val_loss) else Status.DIVERGED
        score = ending.val_accuracy
        if self.regression and status != Status.DIVERGED:
            trainer, model = self.trainer, self.model
            Z = outputs(
                self.backend, ending.params, trainer.objective.sizes, trainer.validation.X, model.activation
            )
            score, _ = self.metric.scored(self.split.validation[1], trainer.schema.predict(Z))
        score = math.nan if status == Status.DIVERGED else score
        return Outcome(str(status), ending.loss, ending.val_loss, score, ending.steps, seconds)

    def _timed(self, optimizer: Optimizer, seed: int, **options: Any) -> tuple[TrainResult, Outcome]:
        began = time.perf_counter()
        result = self.run(optimizer, seed, **options)
        seconds = time.perf_counter() - began
        scores = self.trainer.score(result.params, self.trainer.validation)
        ending = Ending(
            result.status, result.checkpoint.steps, result.loss, *scores, result.params, np.empty(0)
        )
        return result, self._outcome(ending, seconds)

    def tune(self, optimizer: Optimizer, seeds: Sequence[int], epochs: int | None = None) -> list[Outcome]:
        began = time.perf_counter()
        endings = run_many(self.trainer, [(optimizer, seed) for seed in seeds], epochs or self.epochs)
        pace = (time.perf_counter() - began) / max(1, sum(ending.steps for ending in endings))
        return [self._outcome(ending, pace * ending.steps) for ending in endings]

    def test(self, optimizer: Optimizer, seed: int, target: float) -> Outcome:
        result, outcome = self._timed(optimizer, seed, validate=True)
        if outcome.status == Status.DIVERGED:
            return outcome._replace(steps_to_target=math.inf)
        score, shares = self.score(result.predict(self.split.test[0]))
        epochs = epochs_to_reach(result.history["val_loss"], target, must_stay=not self.hold_out)
        return outcome._replace(
            test_score=score,
            steps_to_target=epochs * self.steps_per_epoch,
            shares=shares if self.hold_out else None,
            curve=thinned(result.history, self.steps_per_epoch),
        )

    def score(self, predicted: Array) -> tuple[float, Array]:
        """Accuracy or R² on the test rows, and how far each group of them pulls it."""
        y = self.split.test[1]
        score, pulls = self.metric.scored(y, predicted)
        return score, np.bincount(np.arange(len(y)) % _ROW_GROUPS, pulls) / len(y)

    def loss_range(self) -> tuple[float, float | None]:
        least = None if self.hold_out else self.exact.get("exact_loss")
        return self.trainer.constant_loss(self.trainer.validation), least

    @cached_property
    def exact(self) -> dict[str, float]:
        """For least squares: the least training loss, the Hessian's condition number, and the
        rate above which full-batch SGD must diverge. Otherwise empty."""
        X, y = self.split.train
        if self.model.hidden or self.trainer.objective.formula != SQUARED:
            return {}
        A = np.column_stack([X, np.ones(len(X))])
        solution, _, rank, singular = np.linalg.lstsq(A, _by_row(y))
        return {
            "exact_loss": float(np.square(A @ solution - _by_row(y)).sum()) * self.scale(len(A)),
            "condition": float(singular[0] / singular[-1]) ** 2 if rank == A.shape[1] else math.inf,
            "critical_lr": 1 / float(self.scale(len(A)) * singular[0] ** 2),
        }

    def exhibits(self, tuned: Mapping[str, Optimizer], seed: int) -> dict[str, Array]:
        """Of the winner on test rows: ``actual`` and ``predicted``, or ``classes`` and ``confusion``
        (rows are true labels). With two inputs also ``points``, ``labels`` (positions in classes),
        ``grid_x``, ``grid_y`` and ``boundary/NAME`` (rows along y). For the line through six points,
        ``x``, ``y`` and ``path/NAME``."""
        X, y = map(np.asarray, self.split.test)
        if not self.hold_out and not self.model.hidden:
            return {"x": X[:, 0], "y": y} | {f"path/{name}": self._path(tuned[name], seed) for name in tuned}
        if not tuned or (self.classes is None and not self.regression):
            return {}
        predicted = self.run(next(iter(tuned.values())), seed).predict(X)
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
                guesses = self.classes.searchsorted(self.run(optimizer, seed).predict(grid))
                shown[f"boundary/{name}"] = guesses.astype(np.int16).reshape(_GRID, _GRID)
        return shown

    def _path(self, optimizer: Optimizer, seed: int) -> Array:
        """The parameters at the start and after each of the first epochs."""
        path = [self.model.initial_params(self.trainer.objective.sizes, seed)]
        self.run(optimizer, seed, min(self.epochs, 5000), callbacks=[lambda epoch: path.append(epoch.params)])
        return np.array(path)
