"""Training with one run in each vector lane.

Every weight and activation is a vector, so no sum crosses lanes, no lane is wasted on padding, and a run's
result does not depend on the other lanes. Runs with the same seed share their batches.
"""

import math
from typing import Any, NamedTuple

from fastgd._core import records
from fastgd._core.records import (
    END_LOSS,
    FINITE_STEPS,
    HIT_SUM,
    LOSS_SUM,
    NOT_FINITE,
    ROW_SUM,
    Array,
    LaneRuns,
)
from fastgd._core.updates import Update
from fastgd.kernels import _jit
from fastgd.kernels._layers.tile import BACKWARD, BACKWARD_ADDING
from fastgd.kernels._layers.walk import backward, forward, outputs
from fastgd.kernels._products import gather
from fastgd.kernels._simd import (
    F64,
    Pointer,
    Value,
    Variable,
    at_most,
    flush_subnormals,
    loop,
    repeat,
    restore_float_mode,
    routine,
    when,
    where,
)
from fastgd.kernels._tile_loss import vector_sums
from fastgd.kernels.buffers import LaneWorkspace
from fastgd.kernels.shuffling import permute
from fastgd.kernels.updates import take_lane_step

_loss_scale = _jit.inlined(records.loss_scale)


class _Rows(NamedTuple):
    """Which rows of the data each lane reads."""

    orders: Any  # of each seed, within its split; empty to read in order
    seed_of_lane: Any
    split_of_lane: Any
    count: Any  # in one split


def _fetch(data: Any, rows: _Rows, first: Value, count: Value, work: Any) -> None:
    """The inputs and targets of ``count`` samples from position ``first``."""
    lanes, pairs, orders = work.units.lanes, ((work.units, data.X), (work.scratch, data.Y)), rows.orders

    picks, shuffled = work.picks, orders.size > 0
    shared = (orders.size <= orders.width) & (data.X.size == rows.count * data.X.width)
    with when(shared):
        for sample in loop(count):
            picks[sample] = first + sample
            with when(shuffled):
                picks[sample] = orders[first + sample]
        for target, source in pairs:
            for j in loop(source.width):
                for sample in loop(count):
                    cell = source[picks[sample] * source.width + j]
                    (target + (j * count + sample) * lanes).store(cell.spread(lanes))
    with when(~shared):
        with when(shuffled):
            gather.emit(picks, lanes, orders + first, orders.width, rows.seed_of_lane, (lanes, count))
        starts = rows.split_of_lane.load(lanes=lanes) * rows.count
        for sample in loop(count):
            place = picks + sample * lanes
            place.store(starts + where(shuffled, place.load(lanes=lanes), first + sample))
        for target, source in pairs:
            gather.emit(target, count * lanes, source, source.width, picks, (count * lanes, source.width))


@routine()
def _add_losses(kind: Value, Z: Pointer, width: Value, stride: Value, scale: Value, work: Any) -> None:
    """A routine of its own, so that the loss's constants stay in registers."""
    sums = vector_sums(kind, Z, work.scratch, width, stride, scale, lambda _: Z.zeros() + 1)
    for place, tile_sum in zip((work.totals, work.totals + Z.lanes), sums, strict=True):
        place.store(place.load(lanes=Z.lanes) + tile_sum.to(F64))


@routine()
def _lane_sums(
    objective: Any, params: Pointer, data: Any, rows: _Rows, batch: tuple, work: Any, halt: Pointer
) -> None:
    """Fill ``work.totals`` with each lane's total loss and correct count, and ``work.gradient`` if asked.

    ``batch`` is (first, count, scale, with_gradient).
    """
    (first, total, scale, with_gradient), layers, lanes, done = (
        batch,
        objective.layers,
        params.lanes,
        Variable(0),
    )
    for place in (work.totals, work.totals + lanes):
        place.store(params.zeros().to(F64))
    for _ in repeat(lambda: (done.value < total) & (halt[0] == 0)):
        count = at_most(total - done.value, work.tile)
        stride = count * lanes
        _fetch(data, rows, first + done.value, count, work)
        forward.emit(layers, params, count, work, True)
        _add_losses.emit(objective.formula, *outputs(layers, work.units, stride), stride, scale, work)
        with when(with_gradient):
            backward.emit(
                layers, params, (count, where(done.value > 0, BACKWARD_ADDING, BACKWARD)), work, True
            )
        done.value += count


@_jit.kernel
def train_lanes(
    runs: LaneRuns,
    update: Update,
    work: LaneWorkspace,
    position: int,
    constants: Array,
    checks: Array,
    history: Array,
    score_end: bool,
    halt: Array,
) -> None:
    """``train_steps`` for every lane, after ``position`` steps. ``history`` is (checks, METRICS, lanes).

    A lane whose loss stops being finite is marked in ``runs.sums``, and its history gets no more entries.
    """
    objective, data, validation, split_of_lane, batch, seeds, orders, seed_of_lane, params, sums = runs
    lanes, splits, checked = len(seed_of_lane), 1, 0
    for lane in range(lanes):
        splits = max(splits, split_of_lane[lane] + 1)
    rows, held_out = len(data.X) // splits, len(validation.X) // splits
    per_epoch, totals = (rows + batch - 1) // batch, work.totals
    shuffled = _Rows(orders, seed_of_lane, split_of_lane, rows)
    in_order = _Rows(orders[:0], seed_of_lane, split_of_lane, rows)
    validating = _Rows(orders[:0], seed_of_lane, split_of_lane, held_out)
    float_mode = flush_subnormals()
    for step in range(len(constants)):
        epoch, row = (position + step) // per_epoch, (position + step) % per_epoch * batch
        if row == 0:
            for i in range(len(seeds)):
                permute(orders[i], seeds[i], epoch)
        count = min(batch, rows - row)
        scale, diverged = _loss_scale(objective, count), 0.0
        _lane_sums(objective, params, data, shuffled, (row, count, scale, True), work, halt)
        take_lane_step(update, params, work.gradient, constants, step)
        for lane in range(lanes):
            sums[LOSS_SUM, lane] += totals[0, lane] * (scale * count)
            sums[HIT_SUM, lane] += totals[1, lane]
            sums[ROW_SUM, lane] += count
            sums[NOT_FINITE, lane] = sums[NOT_FINITE, lane] if math.isfinite(totals[0, lane]) else 1.0
            sums[FINITE_STEPS, lane] += 1 - sums[NOT_FINITE, lane]
            diverged += sums[NOT_FINITE, lane]
        if checked < len(checks) and checks[checked] == step + 1:
            scale = _loss_scale(objective, held_out)
            _lane_sums(
                objective, update.scored, validation, validating, (0, held_out, scale, False), work, halt
            )
            for lane in range(lanes):
                if not sums[NOT_FINITE, lane]:
                    history[checked, 0, lane] = sums[LOSS_SUM, lane] / sums[ROW_SUM, lane]
                    history[checked, 1, lane] = sums[HIT_SUM, lane] / sums[ROW_SUM, lane]
                    history[checked, 2, lane] = totals[0, lane] * scale
                    history[checked, 3, lane] = totals[1, lane] / held_out
                sums[LOSS_SUM, lane], sums[HIT_SUM, lane], sums[ROW_SUM, lane] = 0.0, 0.0, 0.0
            checked += 1
        if diverged == lanes or halt[0]:
            break
    if score_end:
        scale = _loss_scale(objective, rows)
        _lane_sums(objective, update.scored, data, in_order, (0, rows, scale, False), work, halt)
        for lane in range(lanes):
            sums[END_LOSS, lane] = totals[0, lane] * scale
    restore_float_mode(float_mode)
