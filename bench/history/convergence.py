"""Steps to a target loss, so that a commit which learns more slowly shows like one that runs more slowly."""

import statistics

import numpy as np

from fastgd import Network, train
from fastgd.optimizers import OPTIMIZERS
from fastgd.speed.cases import data

from ._versions import skip_other_cases, version_of

version = version_of(__file__)

_ROWS, _BATCH, _EPOCHS, _SEEDS, _TARGET = 1100, 100, 200, 5, 0.2
_STEPS = 1000
# A rate at which each one gets there; the rest take 0.01.
_RATES = {
    "sgd": 0.3,
    "momentum": 0.1,
    "nesterov": 0.1,
    "emamomentum": 1.0,
    "adagrad": 0.1,
    "adadelta": 3.0,
    "prodigy": 1.0,
    "schedulefreeadamw": 0.1,
}


def _steps(name: str, seed: int) -> int:
    optimizer = OPTIMIZERS[name](_RATES.get(name, 0.01))
    result = train(Network(), *data.circles(_ROWS, np.float64), optimizer, _EPOCHS, _BATCH, seed)
    reached = np.flatnonzero(result.history["loss"] <= _TARGET)
    # asv reads NaN as "skipped", so a miss counts as twice the budget.
    return (int(reached[0]) + 1 if reached.size else 2 * _EPOCHS) * (_ROWS // _BATCH)


class Convergence:
    params = tuple(OPTIMIZERS)
    param_names = ("optimizer",)
    unit = "steps"
    timeout = 180

    def setup(self, name: str) -> None:
        skip_other_cases()

    def track_steps_to_target(self, name: str) -> float:
        """A mean, so that one seed's miss shows."""
        return statistics.fmean(_steps(name, seed) for seed in range(_SEEDS))


class ConvergenceBySizeAndRate:
    """Every size gets the same steps. The rates are multiples of the one that suits the optimizer."""

    params = (("sgd", "nesterov", "adam"), (500, 5000, 50_000), (0.1, 1, 3))
    param_names = ("optimizer", "rows", "rate")
    unit = "loss"
    timeout = 180

    def setup(self, name: str, rows: int, factor: float) -> None:
        skip_other_cases()

    def track_final_loss(self, name: str, rows: int, factor: float) -> float:
        optimizer, epochs = OPTIMIZERS[name](factor * _RATES.get(name, 0.01)), _STEPS * _BATCH // rows
        runs = (
            train(Network(), *data.circles(rows, np.float64), optimizer, epochs, _BATCH, seed)
            for seed in range(_SEEDS)
        )
        return statistics.geometric_mean(each.loss for each in runs)
