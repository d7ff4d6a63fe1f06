"""The mini-batch training loop. It allocates nothing, and needs Python for nothing."""

import math
from typing import Any

import numpy as np

from fastgd._core import records
from fastgd._core.records import CONVERGED, DIVERGED, LOSS, RUNNING, STOPPED, VAL_LOSS, Array, Objective, Run
from fastgd._core.updates import AGAIN, MOVED, RATE, STAYED, Update
from fastgd.kernels import _jit
from fastgd.kernels._simd import (
    F64,
    Pointer,
    Value,
    Variable,
    flush_subnormals,
    repeat,
    restore_float_mode,
    routine,
    when,
    where,
)
from fastgd.kernels._vectors import copy, norm_squared
from fastgd.kernels.buffers import Workspace
from fastgd.kernels.losses import batch_sums
from fastgd.kernels.shuffling import permute
from fastgd.kernels.updates import has_probe, take_probe, take_step

_loss_scale, _judge_check = _jit.inlined(records.loss_scale), _jit.inlined(records.judge_check)
_MOVED = float(MOVED)  # a routine returns floats
_effective_rate = _jit.inlined(records.effective_rate)


@routine(results=6, in_place=True)
def _advance(
    update: Any, constants: Pointer, step: Value, batch: tuple, last: tuple, kept: tuple
) -> tuple[Value, ...]:
    """Take the gradients that a step asks for, and then the step, unless its first loss is not finite.

    batch: the arguments of ``batch_sums``.
    last: what this returned for the step before.
    kept: the best weights so far, their metric, and whether that is the loss. Better weights replace them.
    Returns the loss and correct count of the first gradient and of the last,
    the probe's last answer, and the gradients taken so far.
    """
    (_, params, data, _, (_, rows, _, _), work, halt), (best_params, best, by_loss) = batch, kept
    loss, hits, answer, taken = map(Variable, last[2:])

    def evaluate() -> None:
        loss.value, hits.value = batch_sums.emit(*batch)
        taken.value += 1

    with when((answer.value != STAYED) | (rows * data.X.width < data.X.size)):  # or the batch changed
        evaluate()
    first_loss, first_hits = loss.value, hits.value
    with when(abs(first_loss) < math.inf):
        with when(best > -math.inf), when(where(by_loss, first_loss, -first_hits / rows.to(F64)) < best):
            copy.emit(best_params, update.scored)
        answer.value = where(has_probe(update), answer.value.like(AGAIN), MOVED)
        for _ in repeat(lambda: (answer.value == AGAIN) & (halt[0] == 0)):
            (answer.value,) = take_probe.emit(update, params, work.gradient, loss.value, constants, step)
            with when(answer.value == AGAIN):
                evaluate()
        take_step.emit(update, params, work.gradient, constants, step)
    return first_loss, first_hits, loss.value, hits.value, answer.value, taken.value


@_jit.kernel
def train_steps(
    run: Run,
    update: Update,
    work: Workspace,
    progress: tuple,
    constants: Array,
    checks: Array,
    history: Array,
    end_rows: int,
    halt: Array,
) -> tuple:
    """Take one step for each row of ``constants``, unless the run ends first; returns the new Progress.

    After each of ``checks`` steps, the next row of ``history`` gets the METRICS. A loss that is not finite
    gets a row too, so ``history`` has one to spare. At the end, the first ``end_rows`` rows are scored.
    """
    objective, data, validation, batch, order, seed, stopping, params, best_params, rate_row = run
    position, _, seen, loss_sum, hits, best, stale, status, end_loss, rate, evaluations = progress
    rows, held_out, checked, tol = len(data.X), len(validation.X), 0, stopping.tol
    unpenalised = Objective(objective.layers, objective.formula, objective.factor, objective.mean, 0.0)
    in_order, per_epoch = order[:0], (rows + batch - 1) // batch
    float_mode = flush_subnormals()
    before_step = stopping.patience > 0 and batch == rows and stopping.monitor < VAL_LOSS
    last = 0.0, 0.0, 0.0, 0.0, _MOVED, np.float64(evaluations)
    row = position % per_epoch * batch
    # Each name that is assigned twice lengthens the compile.
    for step in range(len(constants)):
        if row == 0:
            permute(order, seed, position // per_epoch)
        count = batch if batch < rows - row else rows - row  # ``min`` takes a compile of its own
        job = (row, count, _loss_scale(objective, count), True)
        # A full batch's training metrics are those of the weights before its step.
        kept = best_params, best if before_step else -math.inf, stopping.monitor == LOSS
        last = _advance(
            update, constants, step, (objective, params, data, order, job, work, halt), last, kept
        )
        loss = last[0]
        if not math.isfinite(loss):
            history[checked, 0], status = loss, DIVERGED
            checked += 1
            break
        position, seen, loss_sum, hits = position + 1, seen + count, loss_sum + loss * count, hits + last[1]
        row = row + count if row + count < rows else 0
        if checked < len(checks) and checks[checked] == step + 1:
            metrics = history[checked]
            metrics[0], metrics[1] = loss if count == seen else loss_sum / seen, hits / seen
            seen, loss_sum, hits, checked = 0, 0.0, 0.0, checked + 1
            # A full batch has just shown whether the gradient can be small enough.
            if tol >= 0 and (count < rows or norm_squared(work.gradient) <= tol * tol):
                all_rows = (0, rows, _loss_scale(objective, rows), True)
                batch_sums(objective, update.scored, data, in_order, all_rows, work, halt)
                if norm_squared(work.gradient) <= tol * tol:
                    status = CONVERGED
            if held_out:
                scoring = (0, held_out, _loss_scale(objective, held_out), False)
                sums = batch_sums(unpenalised, update.scored, validation, in_order, scoring, work, halt)
                metrics[2], metrics[3] = sums[0], sums[1] / held_out
            last_rate, rate = rate, _effective_rate(constants[step, RATE], update.state, rate_row)
            if stopping.patience:
                best, stale, is_best = _judge_check(stopping, metrics, best, stale, rate > last_rate)
                if is_best and not before_step:
                    copy(best_params, update.scored)
                if stale >= stopping.patience and status == RUNNING:
                    status = STOPPED
        if last[5] > stopping.evaluations:
            status = STOPPED
        if status != RUNNING or halt[0]:
            break
    restore_float_mode(float_mode)
    if end_rows:  # here, since a call of ``batch_loss`` would compile all the vector code again
        ending = (0, end_rows, _loss_scale(objective, end_rows), False)
        end_loss = batch_sums(objective, update.scored, data, in_order, ending, work, halt)[0]
    return position, checked, seen, loss_sum, hits, best, stale, status, end_loss, rate, np.intp(last[5])
