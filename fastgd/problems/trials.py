"""One run of a sweep: what it is, and what comes of it."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from fastgd._core.records import Array
from fastgd.optimizers import Optimizer
from fastgd.optimizers.schedules import CosineDecay

# TUNE chooses the settings. With fresh seeds, TEST scores the best one, and RACE runs the quickest.
# Where there are several splits, TARGET sets the race's target on each.
TUNE, TARGET, TEST, RACE = "tune", "target", "test", "race"
CONSTANT, COSINE, OWN = "constant", "cosine", "own"
SCHEDULES = (CONSTANT, COSINE)


class Setting(NamedTuple):
    """What a sweep varies in an optimizer."""

    lr: float  # the peak, under a schedule
    schedule: str = CONSTANT  # OWN leaves the optimizer's as it is
    others: tuple[tuple[str, Any], ...] = ()

    def applied(self, optimizer: Optimizer, steps: int) -> Optimizer:
        optimizer = replace(optimizer, **dict(self.others)) if self.others else optimizer
        if self.schedule == COSINE:
            return replace(optimizer, lr=CosineDecay(self.lr, steps))
        return optimizer.with_lr(self.lr)

    def by_name(self) -> dict[str, Any]:
        return {"lr": self.lr, "schedule": self.schedule, "others": dict(self.others)}

    @classmethod
    def from_names(cls, named: dict[str, Any]) -> Self:
        return cls(named["lr"], named["schedule"], tuple(named["others"].items()))

    @property
    def others_text(self) -> str:
        return ", ".join(f"{name}={value:g}" for name, value in self.others)


class Trial(NamedTuple):
    stage: str
    optimizer: str
    setting: Setting
    size: int
    seed: int


class Scored(NamedTuple):
    """A model's score and loss on the test rows."""

    score: float = math.nan
    loss: float = math.nan
    # (2, groups): how far each group of test rows pulls the score, and the loss. Each row sums to zero.
    influences: Array = np.empty((2, 0))


class Outcome(NamedTuple):
    status: str
    loss: float  # on the training rows, at the end
    val_loss: float
    val_score: float
    steps: int
    seconds: float
    curve: Array  # the validation loss at each of the workload's checks
    history: Array = np.empty((0, 4))  # (checks, METRICS), for some fresh runs
    test: Scored = Scored()  # for TEST runs


def spaced_checks(steps: int, count: int) -> Array:
    """Up to ``count`` step numbers that end at ``steps``, each about the same factor above the last."""
    return np.unique(np.geomspace(max(1, steps / (4 * count)), steps, count).round().astype(np.intp))
