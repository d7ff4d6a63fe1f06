"""Training several runs side by side. Here a lane is just a column."""

from typing import Any

import numpy as np

from fastgd._core.records import (
    END_LOSS,
    GOOD_STEPS,
    IN_ORDER,
    LOSS_SUM,
    LOST,
    ROW_SUM,
    Array,
    Data,
    LaneRuns,
    loss_scale,
)
from fastgd._core.updates import Update
from fastgd.reference.buffers import Workspace
from fastgd.reference.losses import batch_loss
from fastgd.reference.shuffling import shuffle
from fastgd.reference.updates import apply_lane_update


@np.errstate(all="ignore")  # divergence is a status, not a warning
def train_lanes(
    runs: LaneRuns,
    update: Update,
    work: Any,
    position: int,
    constants: Array,
    checks: Array,
    history: Array,
    score_end: bool,
    halt: Array,
) -> None:
    """``train_steps`` for every lane, after ``position`` steps. ``history`` is (checks, METRICS, lanes)."""
    objective, data, validation, split_of_lane, batch, seeds, orders, seed_of_lane, params, sums = runs
    splits, lanes, unfilled = int(split_of_lane.max()) + 1, range(len(seed_of_lane)), iter(history)
    rows = len(data.X) // splits

    def of_lane(lane: int, weights: Array, source: Data, order: Array, part: tuple) -> tuple[float, float]:
        own = Workspace(np.empty(len(weights), weights.dtype))
        source = Data(*(np.split(array, splits)[split_of_lane[lane]] for array in source))
        result = batch_loss(objective, weights[:, lane].copy(), source, order, part, own, halt)
        work.gradient[:, lane] = own.gradient
        return result

    def scores(source: Data) -> Array:
        if not (count := len(source.X) // splits):
            return np.full((2, len(lanes)), np.nan)
        part = (0, count, loss_scale(objective, count), False)
        return np.transpose([of_lane(lane, update.scored, source, IN_ORDER, part) for lane in lanes]) / [
            [1],
            [count],
        ]

    for step in range(len(constants)):
        epoch, number = divmod(position + step, -(-rows // batch))
        if number == 0:
            for order, seed in zip(orders, seeds.tolist(), strict=True):
                shuffle(order, seed, epoch)
        count = min(batch, rows - number * batch)
        part = (number * batch, count, loss_scale(objective, count), True)
        loss, hits = np.transpose(
            [of_lane(lane, params, data, orders[seed_of_lane[lane]], part) for lane in lanes]
        )
        apply_lane_update(update, params, work.gradient, constants, step)
        sums[LOSS_SUM : ROW_SUM + 1] += np.broadcast_arrays(loss * count, hits, count)
        sums[LOST, ~np.isfinite(loss)] = 1
        sums[GOOD_STEPS] += 1 - sums[LOST]
        if step + 1 in checks:
            metrics = np.vstack([sums[LOSS_SUM:ROW_SUM] / sums[ROW_SUM], scores(validation)])
            np.copyto(next(unfilled), metrics, where=sums[LOST] == 0)
            sums[LOSS_SUM : ROW_SUM + 1] = 0
        if sums[LOST].all() or halt[0]:
            break
    if score_end:
        sums[END_LOSS] = scores(data)[0]
