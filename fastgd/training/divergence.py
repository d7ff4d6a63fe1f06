"""When a training run counts as diverged."""

import math
from collections.abc import Callable

import numpy as np

from fastgd._core.records import SQUARED, Array, Data, Objective, loss_scale
from fastgd._core.status import DIVERGENCE_FACTOR


def has_diverged(
    params: Array, loss: float, start_loss: float, constant: Callable[[], float], start: Callable[[], float]
) -> tuple[bool, float]:
    """Has the loss ended far above both its start and a constant prediction's? The cheapest tests come first.

    The two functions measure those losses. Also returns ``start_loss``, which stays NaN until it is needed.
    """
    if not (math.isfinite(loss) and np.isfinite(params).all()):
        return True, start_loss
    level = loss / DIVERGENCE_FACTOR
    if level <= start_loss or level <= constant():
        return False, start_loss
    start_loss = start() if math.isnan(start_loss) else start_loss
    return not level <= start_loss, start_loss


def constant_loss(objective: Objective, data: Data) -> float:
    """The loss of a prediction that ignores X."""
    if objective.loss != SQUARED:
        return math.log(max(2, objective.sizes[-1] if data.Y.shape[1] == 1 else 2))
    rows, step = len(data.Y), 1 << 16
    with np.errstate(over="ignore"):
        mean = data.Y.mean(axis=0, dtype=np.float64)
        squares = sum(float(np.square(data.Y[i : i + step] - mean).sum()) for i in range(0, rows, step))
        # A target that never varies would leave no room for rounding errors, so its size stands in.
        size = rows * float(mean @ mean)
    weight = float(data.weights.mean(dtype=np.float64)) if data.weights.size else 1.0
    return (squares if squares > 1e-28 * size else size or rows) * weight * loss_scale(objective, rows)
