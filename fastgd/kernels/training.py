"""The mini-batch training loop. It allocates nothing, and needs Python for nothing."""

import math
from typing import Any

from fastgd._core import records
from fastgd._core.records import CONVERGED, DIVERGED, LOSS, RUNNING, STOPPED, VAL_LOSS, Array, Objective, Run
from fastgd._core.updates import AGAIN, RATE, STAYED, Update
from fastgd.kernels import _jit
from fastgd.kernels._simd import (
    Pointer,
    Value,
    Variable,
    flush_subnormals,
    repeat,
    restore_float_mode,
    routine,
    when,
)
from fastgd.kernels._vectors import copy, norm_squared
from fastgd.kernels.buffers import Workspace
from fastgd.kernels.losses import batch_sums
from fastgd.kernels.shuffling import permute
from fastgd.kernels.updates import take_probe, take_step

_loss_scale, _judge_check = _jit.inlined(records.loss_scale), _jit.inlined(records.judge_check)
_effective_rate = _jit.inlined(records.effective_rate)


@routine(results=4)
def _whole_step(update: Any, constants: Pointer, step: Value, sums: tuple, batch: tuple) -> tuple[Value, ...]:
    """Give any probe the gradients that it asks for, and then step. ``batch`` has ``batch_sums``'s arguments.

    Returns the last ``sums``, how many more gradients were taken, and the probe's last answer.
    """
    _, params, _, _, _, work, halt = batch
    loss, right, taken, answer = Variable(sums[0]), Variable(sums[1]), Variable(0.0), Variable(float(AGAIN))
    for _ in repeat(lambda: (answer.value == AGAIN) & (halt[0] == 0)):
        (answer.value,) = take_probe.emit(update, params, work.gradient, loss.value, constants, step)
        with when(answer.value == AGAIN):
            loss.value, right.value = batch_sums.emit(*batch)
            taken.value += 1
    take_step.emit(update, params, work.gradient, constants, step)
    return loss.value, right.value, taken.value, answer.value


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
    epoch, row = position // per_epoch, position % per_epoch * batch
    float_mode = flush_subnormals()
    before_step = stopping.patience > 0 and batch == rows and stopping.monitor < VAL_LOSS
    last_loss, last_right, stayed = 0.0, 0.0, False  # of the last gradient
    for step in range(len(constants)):
        if row == 0:
            permute(order, seed, epoch)
        count = batch if batch < rows - row else rows - row  # ``min`` takes a compile of its own
        part = (row, count, _loss_scale(objective, count), True)
        if not (stayed and batch == rows):
            last_loss, last_right = batch_sums(objective, params, data, order, part, work, halt)
            evaluations += 1
        loss, right = last_loss, last_right
        if not math.isfinite(loss):
            history[checked, 0], status = loss, DIVERGED
            checked += 1
            break
        # A full batch's training metrics are those of the weights before its step.
        if before_step and (loss if stopping.monitor == LOSS else -right / rows) < best:
            copy(best_params, update.scored)
        last_loss, last_right, more, answer = _whole_step(
            update, constants, step, (loss, right), (objective, params, data, order, part, work, halt)
        )
        evaluations, stayed = evaluations + int(more), answer == STAYED
        position, row, seen, loss_sum, hits = (
            position + 1,
            row + count,
            seen + count,
            loss_sum + loss * count,
            hits + right,
        )
        if row == rows:
            epoch, row = epoch + 1, 0
        if checked < len(checks) and checks[checked] == step + 1:
            metrics = history[checked]
            metrics[0], metrics[1] = loss if count == seen else loss_sum / seen, hits / seen
            seen, loss_sum, hits, checked = 0, 0.0, 0.0, checked + 1
            # A full batch has just shown whether the gradient can be small enough.
            if tol >= 0 and (count < rows or norm_squared(work.gradient) <= tol * tol):
                part, stayed = (0, rows, _loss_scale(objective, rows), True), False
                batch_sums(objective, update.scored, data, in_order, part, work, halt)
                if norm_squared(work.gradient) <= tol * tol:
                    status = CONVERGED
            if held_out:
                part = (0, held_out, _loss_scale(objective, held_out), False)
                loss, right = batch_sums(unpenalised, update.scored, validation, in_order, part, work, halt)
                metrics[2], metrics[3] = loss, right / held_out
            last_rate, rate = rate, _effective_rate(constants[step, RATE], update.state, rate_row)
            if stopping.patience:
                best, stale, is_best = _judge_check(stopping, metrics, best, stale, rate > last_rate)
                if is_best and not before_step:
                    copy(best_params, update.scored)
                if stale >= stopping.patience and status == RUNNING:
                    status = STOPPED
        if evaluations > stopping.evaluations:
            status = STOPPED
        if status != RUNNING or halt[0]:
            break
    restore_float_mode(float_mode)
    if end_rows:  # here, since a call of ``batch_loss`` would compile all the vector code again
        part = (0, end_rows, _loss_scale(objective, end_rows), False)
        end_loss, _ = batch_sums(objective, update.scored, data, in_order, part, work, halt)
    return position, checked, seen, loss_sum, hits, best, stale, status, end_loss, rate, evaluations
