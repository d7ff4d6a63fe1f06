"""The mini-batch training loop. It allocates nothing, and needs Python for nothing."""

import math

from fastgd._core import records
from fastgd._core.records import (
    CONVERGED,
    DIVERGED,
    LOSS,
    RUNNING,
    STOPPED,
    VAL_LOSS,
    Array,
    Data,
    Objective,
    Plan,
    Run,
)
from fastgd.kernels import _jit
from fastgd.kernels._lanes import clear, copy, norm_squared
from fastgd.kernels._simd import flush_subnormals, restore_float_mode
from fastgd.kernels.buffers import Workspace
from fastgd.kernels.losses import batch_sums
from fastgd.kernels.shuffling import permute
from fastgd.kernels.updates import take_step

_loss_scale, _judge_epoch = _jit.inlined(records.loss_scale), _jit.inlined(records.judge_epoch)


@_jit.kernel
def train_steps(run: Run, work: Workspace, progress: tuple, constants: Array, history: Array) -> tuple:
    """Take one step for each row of ``constants``, unless the run ends first; returns the new Progress.

    Each epoch that finishes fills the next row of ``history`` with the METRICS.
    """
    objective, data, validation, plan, update, params, best_params, halt = run
    epoch, row, loss_sum, hits, best, stale, status = progress
    rows, held_out, finished = len(data.X), len(validation.X), 0
    unpenalised = Objective(
        objective.sizes, objective.activation, objective.loss, objective.factor, objective.mean, 0.0
    )
    in_order = plan.order[:0]
    float_mode = flush_subnormals()
    before_step = plan.patience > 0 and plan.batch == rows and plan.monitor < VAL_LOSS
    for step in range(len(constants)):
        if row == 0:
            permute(plan.order, plan.seed, epoch)
        count = min(plan.batch, rows - row)
        job = (row, count, _loss_scale(objective, count), True)
        loss, right = batch_sums(objective, params, data, plan.order, job, work, halt)
        if not math.isfinite(loss):
            history[finished, 0], status = loss, DIVERGED
            epoch += 1
            break
        # A full batch's training metrics are those of the weights before its step.
        if before_step and (loss if plan.monitor == LOSS else -right / rows) < best:
            copy(best_params, params)
        take_step(update, params, work.gradient, constants, step)
        row, loss_sum, hits = row + count, loss_sum + loss * count, hits + right
        if row == rows:
            metrics = history[finished]
            metrics[0], metrics[1] = loss if count == rows else loss_sum / rows, hits / rows
            epoch, row, loss_sum, hits, finished = epoch + 1, 0, 0.0, 0.0, finished + 1
            # A full batch has just shown whether the gradient can be small enough.
            if plan.tol >= 0 and (count < rows or norm_squared(work.gradient) <= plan.tol * plan.tol):
                job = (0, rows, _loss_scale(objective, rows), True)
                batch_sums(objective, params, data, in_order, job, work, halt)
                if norm_squared(work.gradient) <= plan.tol * plan.tol:
                    status = CONVERGED
            if held_out:
                job = (0, held_out, _loss_scale(objective, held_out), False)
                loss, right = batch_sums(unpenalised, params, validation, in_order, job, work, halt)
                metrics[2], metrics[3] = loss, right / held_out
            if plan.patience:
                best, stale, is_best = _judge_epoch(plan, metrics, best, stale)
                if is_best and not before_step:
                    copy(best_params, params)
                if stale >= plan.patience and status == RUNNING:
                    status = STOPPED
        if status != RUNNING or halt[0]:
            break
    restore_float_mode(float_mode)
    return epoch, row, loss_sum, hits, best, stale, status


_train_steps = _jit.inlined(train_steps.py_func)  # a call would compile the vector code twice


@_jit.kernel
def train_runs(
    run: Run,
    held_out: Data,
    work: Workspace,
    constants: Array,
    history: Array,
    seeds: Array,
    weights: Array,
    endings: Array,
) -> None:
    """A whole run for each seed. Its row of ``weights`` goes from its start to its end, and its row of
    ``endings`` gets the ENDING. ``history`` is only room."""
    objective, data, validation, plan, update, params, best_params, halt = run
    in_order, rows, scored = plan.order[:0], len(data.X), len(held_out.X)
    for i in range(len(seeds)):
        copy(params, weights[i])
        clear(update.state)
        seeded = Plan(
            plan.batch, plan.order, seeds[i], plan.tol, plan.patience, plan.min_improvement, plan.monitor
        )
        epoch, row, _, _, _, _, status = _train_steps(
            Run(objective, data, validation, seeded, update, params, best_params, halt),
            work,
            (0, 0, 0.0, 0.0, math.inf, 0, RUNNING),
            constants,
            history,
        )
        copy(weights[i], params)
        ending = endings[i]
        ending[0], ending[1], ending[2], ending[3] = status, epoch, row, history[0, LOSS]
        job = (0, rows, _loss_scale(objective, rows), False)
        ending[4], _ = batch_sums(objective, params, data, in_order, job, work, halt)
        job = (0, scored, _loss_scale(objective, scored), False)
        ending[5], ending[6] = batch_sums(objective, params, held_out, in_order, job, work, halt)
