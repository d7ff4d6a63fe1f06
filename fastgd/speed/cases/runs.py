"""Whole training runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastgd import Adam, Network, Optimizer, TrainResult, train, train_many
from fastgd._core.records import Array
from fastgd.models.base import Model
from fastgd.optimizers.base import Step, Values
from fastgd.speed.cases import data
from fastgd.speed.cases.case import Sides
from fastgd.training.many import Run, run_many
from fastgd.training.trainer import Trainer

SEED = 0


class OwnAdam(Optimizer):
    """Adam as a user would write it."""

    slots = 2

    def constants(self, step: Array) -> Values:
        return 1 / (1 - 0.9**step), 1 / (1 - 0.999**step)

    @staticmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        m, v = 0.9 * state[0] + 0.1 * g, 0.999 * state[1] + 0.001 * g * g
        return x - lr * m * constants[0] / (np.sqrt(v * constants[1]) + 1e-8), (m, v)


def movement(result: TrainResult) -> Array:
    """The change in each parameter. After a short run, the parameters themselves would agree trivially."""
    return result.params - result.model.initial_params(result.layout, SEED)


@dataclass(frozen=True)
class Training:
    model: Model
    data: Callable[[int], data.Pair]
    optimizer: Optimizer
    epochs: int
    batch_size: int | None

    def sides(self, rows: int) -> Sides:
        X, y = self.data(rows)
        run = partial(train, self.model, X, y, self.optimizer, self.epochs, self.batch_size, SEED, n_jobs=1)
        return Sides(
            run, partial(run, backend="numpy"), lambda result: (movement(result), result.history["loss"])
        )


CIRCLES = Training(Network(), data.circles, Adam(0.01), 50, 100)
# At a rate of 0.01 this run is unstable, so rounding alone would send the two sides apart.
DIGITS = Training(Network((64, 32), loss="cross_entropy"), data.digits, Adam(0.003), 20, 32)
CURVES = Training(Network((32, 16), loss="mse"), data.curves, Adam(0.01), 20, None)


def in_lanes(training: Training, rows: int) -> Sides:
    """Sixteen rates from one seed, validated after each epoch, as in a sweep."""
    X, y = training.data(rows)
    rates = training.optimizer.lr * np.geomspace(0.03, 1, 16)

    def side(backend: str) -> Callable[[], Any]:
        trainer = Trainer.of(
            training.model, X, y, batch_size=training.batch_size, validation=(X[::4], y[::4]), backend=backend
        )
        checks = trainer.steps_per_epoch * np.arange(1, training.epochs + 1)
        runs = [Run(trainer, training.optimizer.with_lr(rate), SEED) for rate in rates]
        return partial(run_many, runs, int(checks[-1]), checks)

    return Sides(
        side("numba"), side("numpy"), lambda endings: np.array([ending.curve[:, ::2] for ending in endings])
    )


def many_fits(fits: int) -> Sides:
    """Many small fits, each on a hundred rows of its own."""
    X, y = data.circles(100 * fits)
    run = partial(
        train_many, Network(), X.reshape(fits, 100, 2), y.reshape(fits, 100), Adam(0.01), 5, 25, n_jobs=1
    )
    return Sides(
        run,
        partial(run, backend="numpy"),
        lambda results: np.array([each.history["loss"] for each in results]),
    )
