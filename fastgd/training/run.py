"""One training run on checked data: set it up, and judge how it ended."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastgd._core import backends, threads
from fastgd._core.records import METRICS, Array, Data, Objective, Plan, Progress, Run
from fastgd._core.status import STATUSES, Status
from fastgd.models.networks import Model, full_loss
from fastgd.models.results import Checkpoint, TrainResult
from fastgd.models.schema import Schema
from fastgd.optimizers import Optimizer
from fastgd.training.divergence import constant_loss, has_diverged
from fastgd.training.epochs import Callback, run_epochs


class Task(NamedTuple):
    """A model with its data, checked once for any number of runs."""

    model: Model
    schema: Schema
    objective: Objective
    data: Data
    held_out: Data
    backend: str


def no_rows(like: Data) -> Data:
    return Data(like.X[:0], like.Y[:0], like.weights[:0])


def fit(
    task: Task,
    plan: Plan,
    optimizer: Optimizer,
    epochs: int,
    start: Array,
    earlier: TrainResult | None = None,
    callbacks: Sequence[Callback] = (),
    n_jobs: int = 1,
) -> TrainResult:
    """Train from the parameters ``start``, which it leaves as they are. It neither checks nor warns."""
    model, schema, objective, data, held_out, backend = task
    engine, steps = backends.load(backend), epochs * -(-len(data.X) // plan.batch)
    kind, monitor = type(optimizer).__qualname__, METRICS[plan.monitor] if plan.patience else ""
    resumed = earlier.checkpoint if earlier and earlier.checkpoint.optimizer == kind else None
    taken = resumed.steps if resumed else 0
    params = engine.aligned(len(start), schema.dtype)
    params[:] = start
    stepper = backends.Stepper(engine, optimizer, params, taken, min(steps, backends.MOST_STEPS_AT_ONCE))
    run = Run(objective, data, held_out, plan, stepper.update, params, start.copy(), threads.halt_flag())
    work = engine.workspace(objective.sizes, len(data.X), schema.dtype)

    def loss_at(params: Array, rows: Data = data) -> float:
        return full_loss(engine, objective, params, rows, work)[0]

    watched = held_out if len(held_out.X) else data
    progress = Progress(epoch=len(earlier.history["loss"]) if earlier else 0)
    if earlier and resumed:
        stepper.update.state[:] = resumed.state
        # A search for the best weights goes on only if it was cut short, and on the same rows.
        unfinished = monitor and resumed.monitor == monitor and earlier.status == Status.COMPLETED
        if unfinished and math.isclose(loss_at(params, watched), resumed.check, rel_tol=1e-6):
            params[:] = resumed.params
            progress = progress._replace(best=resumed.best, stale=resumed.stale)

    progress, taken, history = run_epochs(
        engine, run, work, stepper, progress, taken, steps, callbacks, n_jobs
    )

    final = run.best_params if plan.patience and progress.best < math.inf else params.copy()
    loss = loss_at(final)
    last_loss, check = (loss_at(params), loss_at(final, watched)) if plan.patience else (loss, math.nan)
    # A full batch has already measured the loss at the start.
    start_loss = history["loss"][0] if plan.batch == len(data.X) else math.nan
    start_loss = earlier.checkpoint.start_loss if earlier else start_loss
    diverged, start_loss = has_diverged(
        params, last_loss, start_loss, lambda: constant_loss(objective, data), lambda: loss_at(start.copy())
    )
    status = Status.DIVERGED if diverged else STATUSES[progress.status]
    search = (monitor, progress.best, progress.stale, check)
    checkpoint = Checkpoint(kind, stepper.update.state, params, taken, plan.seed, *search, start_loss)
    history = _joined(earlier.history, history) if earlier else history
    return TrainResult(model, status, loss, final, history, schema, checkpoint, backend)


def _joined(before: dict[str, Array], after: dict[str, Array]) -> dict[str, Array]:
    """Two histories end to end, with NaN where one of them lacks a metric."""
    return {
        name: np.concatenate([part.get(name, np.full(len(part["loss"]), np.nan)) for part in (before, after)])
        for name in METRICS
        if name in before or name in after
    }
