"""The mini-batch training loop."""

import math
from collections.abc import Callable
from typing import Any

from fastgd._core.records import (
    CONVERGED,
    DIVERGED,
    IN_ORDER,
    LOSS,
    RUNNING,
    STOPPED,
    VAL_LOSS,
    Array,
    Run,
    effective_rate,
    judge_check,
    loss_scale,
)
from fastgd._core.updates import RATE, Update
from fastgd.reference.losses import batch_loss
from fastgd.reference.shuffling import shuffle
from fastgd.reference.sums import sum_of_squares
from fastgd.reference.updates import Advance, Batch, advancing, apply_probe, apply_update


def train_steps_with(
    batch_loss: Callable[..., tuple[float, float]],
    advance: Advance,
    shuffle: Callable[..., None],
    run: Run,
    update: Update,
    work: Any,
    progress: tuple,
    constants: Array,
    checks: Array,
    history: Array,
    end_rows: int,
    halt: Array,
) -> tuple:
    """``train_steps`` over any implementation of the loss, the step and the shuffle."""
    objective, data, validation, batch, order, seed, stopping, params, best_params, rate_row = run
    position, _, seen, loss_sum, hits, best, stale, status, end_loss, rate, evaluations = progress
    rows, held_out, checked, tol = data.X.shape[0], validation.X.shape[0], 0, stopping.tol
    before_step = stopping.patience > 0 and batch == rows and stopping.monitor < VAL_LOSS
    last_right, per_epoch, due = 0.0, -(-rows // batch), [*checks.tolist(), 0]

    def evaluate() -> float:
        nonlocal last_right
        loss, last_right = batch_loss(objective, params, data, order, job, work, halt)
        return loss

    last, stayed = Batch(evaluate), False
    for step in range(len(constants)):
        epoch, number = divmod(position, per_epoch)
        if number == 0 and order.size:
            shuffle(order, seed, epoch)
        count = min(batch, rows - number * batch)
        job = (number * batch, count, loss_scale(objective, count), True)
        if not (stayed and batch == rows):
            last.evaluate()
        loss, right = last.loss, last_right
        if not math.isfinite(loss):
            history[checked, LOSS], checked, status = loss, checked + 1, DIVERGED
            break
        # A full batch's training metrics are those of the weights before its step.
        if before_step and (loss if stopping.monitor == LOSS else -right / rows) < best:
            best_params[:] = update.scored
        is_checked = due[checked] == step + 1
        last.is_scored = is_checked or before_step or step + 1 == len(constants)
        stayed = advance(update, params, work.gradient, constants, step, last)
        position, seen, loss_sum, hits = position + 1, seen + count, loss_sum + loss * count, hits + right
        if is_checked:
            metrics = history[checked]
            metrics[:2] = loss if count == seen else loss_sum / seen, hits / seen
            seen, loss_sum, hits, checked = 0, 0.0, 0.0, checked + 1
            if tol >= 0 and (count < rows or sum_of_squares(work.gradient) <= tol**2):
                part = (0, rows, loss_scale(objective, rows), True)
                batch_loss(objective, update.scored, data, IN_ORDER, part, work, halt)
                if sum_of_squares(work.gradient) <= tol**2:
                    status = CONVERGED
            if held_out:
                part, unpenalised = (
                    (0, held_out, loss_scale(objective, held_out), False),
                    objective._replace(l2=0.0),
                )
                loss, right = batch_loss(unpenalised, update.scored, validation, IN_ORDER, part, work, halt)
                metrics[2:] = loss, right / held_out
            last_rate, rate = rate, effective_rate(constants[step, RATE], update.state, rate_row)
            if stopping.patience:
                best, stale, is_best = judge_check(stopping, metrics, best, stale, rate > last_rate)
                if is_best and not before_step:
                    best_params[:] = update.scored
                if stale >= stopping.patience and status == RUNNING:
                    status = STOPPED
        if evaluations + last.evaluations > stopping.evaluations:
            status = STOPPED
        if status != RUNNING or halt[0]:
            break
    if end_rows:
        part = (0, end_rows, loss_scale(objective, end_rows), False)
        end_loss, _ = batch_loss(objective, update.scored, data, IN_ORDER, part, work, halt)
    return (
        position,
        checked,
        seen,
        loss_sum,
        hits,
        best,
        stale,
        status,
        end_loss,
        rate,
        evaluations + last.evaluations,
    )


def train_steps(
    run: Run,
    update: Update,
    work: Any,
    progress: tuple,
    constants: Array,
    checks: Array,
    history: Array,
    end_rows: int,
    halt: Array,
) -> tuple:
    """Take a step for each row of ``constants``, unless the run ends first, and return the new Progress."""
    advance = advancing(apply_probe, apply_update)
    return train_steps_with(
        batch_loss, advance, shuffle, run, update, work, progress, constants, checks, history, end_rows, halt
    )
