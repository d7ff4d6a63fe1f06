"""One run of a sweep: what it is, and what comes of it."""

from typing import NamedTuple

import numpy as np

from fastgd._core.records import Array
from fastgd.optimizers import Optimizer

TUNE, TEST = "tune", "test"
CURVE_COLUMNS = ("step", "loss", "val_loss", "accuracy", "val_accuracy")
SEEDS_AT_ONCE = 16  # tuning runs that differ only in their seed follow one another, and share their set-up
_CURVE_POINTS = 100


class Setting(NamedTuple):
    """What a sweep varies in an optimizer."""

    lr: float

    def applied(self, optimizer: Optimizer) -> Optimizer:
        return optimizer.with_lr(self.lr)


class Trial(NamedTuple):
    stage: str  # TUNE chooses the rate; TEST scores it with a fresh seed
    optimizer: str
    setting: Setting
    size: int
    seed: int


class Outcome(NamedTuple):
    status: str
    loss: float  # on the training rows, at the end
    val_loss: float
    val_score: float
    steps: int
    seconds: float
    # The rest is for TEST runs only.
    test_score: float = np.nan
    steps_to_target: float = np.nan  # infinite for a miss
    shares: Array | None = None  # how far each group of test rows pulls the score; they sum to zero
    curve: Array | None = None  # (points, CURVE_COLUMNS)


def thinned(history: dict[str, Array], steps_per_epoch: int) -> Array:
    """A curve of bounded length that reads well on linear and logarithmic axes."""
    epochs = len(history["loss"])
    spaced = np.concatenate(
        [space(1, epochs, min(epochs, _CURVE_POINTS)) for space in (np.linspace, np.geomspace)]
    )
    kept = np.unique(spaced.round().astype(np.intp))
    missing = np.full(epochs, np.nan)
    return np.column_stack(
        [kept * steps_per_epoch, *(history.get(name, missing)[kept - 1] for name in CURVE_COLUMNS[1:])]
    )


def epochs_to_reach(losses: Array, target: float, must_stay: bool) -> float:
    """The first epoch at or below ``target``, or of the final stretch there. A miss is infinite."""
    below = losses <= target
    if must_stay:
        below = np.logical_and.accumulate(below[::-1])[::-1]
    return float(below.argmax() + 1) if below.any() else np.inf
