"""The records of one run in a sweep: its setting, its trial and its outcome."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.records import METRICS, Array
from fastgd.optimizers import Optimizer
from fastgd.optimizers.schedules import CosineDecay, Warmup
from fastgd.training.budget import planned_steps

# The stages of a study. TUNE chooses a setting, on one split of the rows. The others use another split and
# fresh seeds: RACE scores that choice for the frontier, TEST runs a recommended setting with learning curves
# and test scores, and SCAN varies only the learning rate.
TUNE, RACE, TEST, SCAN = "tune", "race", "test", "scan"
CONSTANT, COSINE, OWN = "constant", "cosine", "own"
SCHEDULES = (CONSTANT, COSINE)
_CHECKS = 24


class Setting(NamedTuple):
    """The hyperparameters that a sweep tunes."""

    lr: float  # the peak, under a schedule
    schedule: str = CONSTANT  # OWN keeps the optimizer's own schedule
    warmup: float = 0.0  # a share of the run
    others: tuple[tuple[str, Any], ...] = ()

    def applied(self, optimizer: Optimizer, budget: int) -> Optimizer:
        """The optimizer at this setting, for a run of ``budget`` gradient evaluations."""
        if self.schedule == OWN:
            return optimizer.with_lr(self.lr).with_settings(**dict(self.others))
        steps = planned_steps(optimizer, budget)
        warmup_steps = int(self.warmup * steps)
        lr = CosineDecay(self.lr, steps - warmup_steps) if self.schedule == COSINE else self.lr
        return optimizer.with_settings(
            lr=Warmup(lr, warmup_steps) if warmup_steps else lr, **dict(self.others)
        )

    @property
    def others_text(self) -> str:
        return ", ".join([f"{name}={value:g}" for name, value in self.others])

    @property
    def columns(self) -> dict[str, Any]:
        """The setting as columns of a result's tables."""
        return {"lr": self.lr, "schedule": self.schedule, "warmup": self.warmup, "settings": self.others_text}


class Trial(NamedTuple):
    stage: str
    optimizer: str
    value: float  # the value on the sweep's axis, which by default is the dataset size
    steps: int  # the run length, in gradient evaluations
    repeat: int
    seed: int
    setting: Setting


class Outcome(NamedTuple):
    status: str
    loss: float  # on the training rows, at the end
    val_loss: float
    val_score: float
    seconds: float
    # Only runs of the TEST stage have the rest.
    test_loss: float = math.nan
    test_score: float = math.nan
    history: Array = np.empty((0, len(METRICS)))  # a row for each of ``spaced_checks``


class Scored(NamedTuple):
    """A model's score and loss on the test rows, each as pseudovalues whose mean is the estimate."""

    score: Array
    loss: Array


def spaced_checks(steps: int) -> Array:
    """Step numbers that end at ``steps``, each about the same factor above the last."""
    return np.unique(np.geomspace(max(1, steps / (4 * _CHECKS)), steps, _CHECKS).round().astype(np.intp))
