"""Short runs from several seeds in one compiled call, which leaves the GIL to other threads."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastgd._core import backends, threads
from fastgd._core.records import DIVERGED, ENDING, METRICS, Array, Plan, Run
from fastgd._core.status import Status
from fastgd.models.networks import full_loss
from fastgd.optimizers import Optimizer
from fastgd.training import blocks
from fastgd.training.divergence import constant_loss, has_diverged
from fastgd.training.run import Task, no_rows


class Ending(NamedTuple):
    status: Status
    steps: int
    loss: float
    val_loss: float
    val_accuracy: float


def are_short(task: Task, plan: Plan, epochs: int) -> bool:
    steps = epochs * -(-len(task.data.X) // plan.batch)
    return steps <= backends.MOST_STEPS_AT_ONCE and not blocks.suits(task.objective, task.data, plan)


def fit_short_runs(
    task: Task, plan: Plan, optimizer: Optimizer, epochs: int, seeds: Sequence[int], starts: Sequence[Array]
) -> list[Ending]:
    """How ``fit`` would end for each seed and its start. The held-out rows are scored once, at the end."""
    _, schema, objective, data, held_out, backend = task
    engine, per_epoch = backends.load(backend), -(-len(data.X) // plan.batch)
    params = engine.aligned(len(starts[0]), schema.dtype)
    stepper = backends.Stepper(engine, optimizer, params, 0, epochs * per_epoch)
    run = Run(objective, data, no_rows(data), plan, stepper.update, params, params, threads.halt_flag())
    work = engine.workspace(objective.sizes, len(data.X), schema.dtype)
    finals, endings = np.array(starts), np.empty((len(seeds), len(ENDING)))
    tables = stepper.constants(0, epochs * per_epoch), np.empty((epochs, len(METRICS)))
    rows = len(seeds) * ((epochs + 1) * per_epoch * (plan.batch + 16) + len(held_out.X))
    job = (run, held_out, work, *tables, np.array(seeds, np.int64), finals, endings)
    threads.call(rows * (len(params) + 50), run.halt, engine.train_runs, *job)

    constant = functools.cache(lambda: constant_loss(objective, data))

    def judged(start: Array, final: Array, ending: list[float]) -> Ending:
        code, epoch, row, first_loss, loss, val_loss, val_hits = ending
        start_loss = first_loss if per_epoch == 1 else math.nan
        diverged, _ = has_diverged(
            final, loss, start_loss, constant, lambda: full_loss(engine, objective, start, data, work)[0]
        )
        status = Status.DIVERGED if diverged or code == DIVERGED else Status.COMPLETED
        steps = int(epoch - (code == DIVERGED)) * per_epoch + int(row) // plan.batch
        return Ending(status, steps, loss, val_loss, val_hits / len(held_out.X))

    return list(map(judged, starts, finals, endings.tolist()))
