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
    Data,
    Progress,
    Run,
    judge_epoch,
    loss_scale,
)
from fastgd.reference.losses import batch_loss
from fastgd.reference.shuffling import shuffle
from fastgd.reference.sums import sum_of_squares
from fastgd.reference.updates import apply_update


def train_steps(run: Run, work: Any, progress: tuple, constants: Array, history: Array) -> tuple:
    """Take one step for each row of ``constants``, unless the run ends first; returns the new Progress."""
    return train_steps_with(batch_loss, apply_update, run, work, progress, constants, history)


def train_runs(
    run: Run,
    held_out: Data,
    work: Any,
    constants: Array,
    history: Array,
    seeds: Array,
    weights: Array,
    endings: Array,
) -> None:
    """A whole run for each seed. Its row of ``weights`` goes from its start to its end, and its row of
    ``endings`` gets the ENDING. ``history`` is only room."""

    def sums(rows: Data) -> tuple[float, float]:
        job = (0, len(rows.X), loss_scale(run.objective, len(rows.X)), False)
        return batch_loss(run.objective, run.params, rows, IN_ORDER, job, work, run.halt)

    for i, seed in enumerate(seeds.tolist()):
        run.params[:], run.update.state[:] = weights[i], 0
        seeded = run._replace(plan=run.plan._replace(seed=seed))
        end = Progress(*train_steps(seeded, work, Progress(), constants, history))
        weights[i] = run.params
        endings[i] = end.status, end.epoch, end.row, history[0, LOSS], sums(run.data)[0], *sums(held_out)


def train_steps_with(
    batch_loss: Callable[..., tuple[float, float]],
    apply_update: Callable[..., None],
    run: Run,
    work: Any,
    progress: tuple,
    constants: Array,
    history: Array,
) -> tuple:
    """``train_steps`` over any implementation of the loss and the update."""
    objective, data, validation, plan, update, params, best_params, halt = run
    epoch, row, loss_sum, hits, best, stale, status = progress
    rows, held_out, unfilled = len(data.X), len(validation.X), iter(history)
    before_step = plan.patience > 0 and plan.batch == rows and plan.monitor < VAL_LOSS
    for step in range(len(constants)):
        if row == 0 and plan.order.size:
            shuffle(plan.order, plan.seed, epoch)
        count = min(plan.batch, rows - row)
        job = (row, count, loss_scale(objective, count), True)
        loss, right = batch_loss(objective, params, data, plan.order, job, work, halt)
        if not math.isfinite(loss):
            next(unfilled)[0] = loss
            return epoch + 1, row, loss_sum, hits, best, stale, DIVERGED
        # A full batch's training metrics are those of the weights before its step.
        if before_step and (loss if plan.monitor == LOSS else -right / rows) < best:
            best_params[:] = params
        apply_update(update, params, work.gradient, constants, step)
        row, loss_sum, hits = row + count, loss_sum + loss * count, hits + right
        if row == rows:
            metrics = next(unfilled)
            metrics[:2] = loss if count == rows else loss_sum / rows, hits / rows
            epoch, row, loss_sum, hits = epoch + 1, 0, 0.0, 0.0
            if plan.tol >= 0 and (count < rows or sum_of_squares(work.gradient) <= plan.tol**2):
                job = (0, rows, loss_scale(objective, rows), True)
                batch_loss(objective, params, data, IN_ORDER, job, work, halt)
                if sum_of_squares(work.gradient) <= plan.tol**2:
                    status = CONVERGED
            if held_out:
                job = (0, held_out, loss_scale(objective, held_out), False)
                loss, right = batch_loss(
                    objective._replace(l2=0.0), params, validation, IN_ORDER, job, work, halt
                )
                metrics[2:] = loss, right / held_out
            if plan.patience:
                best, stale, is_best = judge_epoch(plan, metrics, best, stale)
                if is_best and not before_step:
                    best_params[:] = params
                if stale >= plan.patience and status == RUNNING:
                    status = STOPPED
        if status != RUNNING or halt[0]:
            break
    return epoch, row, loss_sum, hits, best, stale, status
