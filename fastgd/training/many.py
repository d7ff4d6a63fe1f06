"""Many runs on the same data, as a sweep needs them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastgd._core.records import METRICS, VAL_ACCURACY, VAL_LOSS, Array
from fastgd._core.status import Status
from fastgd.optimizers import Optimizer
from fastgd.training.run import run
from fastgd.training.trainer import Trainer


class Ending(NamedTuple):
    status: Status
    steps: int
    loss: float  # on the training rows
    val_loss: float
    val_accuracy: float
    params: Array
    # (checks, METRICS), NaN once the loss is not finite. Training figures are means since the check before.
    curve: Array


def _alone(
    trainer: Trainer, optimizer: Optimizer, seed: int, epochs: int, checks: Array, shown: int
) -> Ending:
    result, curve = run(trainer, optimizer, epochs, seed, checks=checks), np.full((len(checks), 4), np.nan)
    for name, values in result.history.items():
        curve[: len(values), METRICS.index(name)] = values
    curve[~np.isfinite(curve[:, 0])] = np.nan
    loss, accuracy = curve[-1, [VAL_LOSS, VAL_ACCURACY]].tolist()
    if np.isnan(loss) and len(trainer.validation.X):  # the run never came to its last check
        loss, accuracy = trainer.score(result.params, trainer.validation)
    return Ending(
        result.status, result.checkpoint.steps, result.loss, loss, accuracy, result.params, curve[:shown]
    )


def run_many(
    trainer: Trainer, runs: Sequence[tuple[Optimizer, int]], epochs: int, checks: Sequence[int] | Array = ()
) -> list[Ending]:
    """Train each optimizer from its seed. The validation rows are scored after each of ``checks`` steps."""
    with_last = np.union1d(checks, [epochs * trainer.steps_per_epoch]).astype(np.intp)
    return [_alone(trainer, optimizer, seed, epochs, with_last, len(checks)) for optimizer, seed in runs]
