"""Feed the training loop its steps, a stretch at a time, and collect the history."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from fastgd._core import threads
from fastgd._core.backends import MOST_STEPS_AT_ONCE, Stepper
from fastgd._core.records import (
    DIVERGED,
    METRICS,
    RUNNING,
    SQUARED,
    STOPPED,
    Array,
    Data,
    Objective,
    Progress,
    Run,
)
from fastgd.training import blocks


class Epoch(NamedTuple):
    """What a callback gets."""

    number: int  # counted from 1
    metrics: dict[str, float]  # this epoch's entries of the history
    params: Array  # a copy


Callback = Callable[[Epoch], bool | None]


def metric_names(objective: Objective, validation: Data) -> list[str]:
    return [
        name
        for name in METRICS
        if (len(validation.X) or "val" not in name) and (objective.loss != SQUARED or "accuracy" not in name)
    ]


def run_epochs(
    engine: Any,
    run: Run,
    work: Any,
    stepper: Stepper,
    progress: Progress,
    taken: int,
    steps: int,
    callbacks: Sequence[Callback],
    n_jobs: int,
) -> tuple[Progress, int, dict[str, Array]]:
    """Take up to ``steps`` more steps. Returns the progress, the steps taken in all, and the new history."""
    batch, names = run.plan.batch, metric_names(run.objective, run.validation)
    per_epoch, start, first_epoch = -(-len(run.data.X) // batch), taken, progress.epoch
    compiled = engine.__name__.endswith("kernels")
    stretches = []
    in_blocks = compiled and blocks.suits(run.objective, run.data, run.plan)
    with blocks.training_loop(engine, run, n_jobs) if in_blocks else nullcontext(engine.train_steps) as loop:
        while taken < start + steps and progress.status == RUNNING:
            to_pause = per_epoch - progress.row // batch if callbacks else start + steps - taken
            count, before = min(to_pause, MOST_STEPS_AT_ONCE), progress.epoch
            history = np.full((count // per_epoch + 2, len(METRICS)), np.nan)
            rows = count * (batch + 16) + (len(history) - 1) * (len(run.validation.X) + len(run.data.X))
            work_ahead = rows * (len(run.params) + 50) * (compiled and not in_blocks)
            job = (run, work, tuple(progress), stepper.constants(taken, count), history)
            progress = Progress(*threads.call(work_ahead, run.halt, loop, *job))
            finished = progress.epoch - (progress.status == DIVERGED) - first_epoch
            taken = start + finished * per_epoch + progress.row // batch
            if progress.epoch > before:
                stretches.append(history[: progress.epoch - before])
                if callbacks and progress.status != DIVERGED:
                    metrics = {name: float(history[0, METRICS.index(name)]) for name in names}
                    answers = [
                        callback(Epoch(progress.epoch, metrics, run.params.copy())) for callback in callbacks
                    ]
                    if progress.status == RUNNING and any(a is True or a is np.True_ for a in answers):
                        progress = progress._replace(status=STOPPED)
    columns = np.concatenate(stretches).T
    return progress, taken, {name: columns[METRICS.index(name)].copy() for name in names}
