"""A large full-batch least-squares fit, on several cores.

The blocks of rows and the order of their sum are fixed, so the number of threads changes no bit.
"""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastgd._core import threads
from fastgd._core.records import SQUARED, Array, Data, Objective, Plan, Run
from fastgd.reference.training import train_steps_with

_BLOCK_CELLS = 1 << 19
_LEAST_BLOCKS = 4  # with fewer, waking the threads costs more than it saves


def suits(objective: Objective, data: Data, plan: Plan) -> bool:
    least_squares = len(objective.sizes) == 2 and objective.loss == SQUARED
    return least_squares and plan.batch == len(data.X) and data.X.size >= _LEAST_BLOCKS * _BLOCK_CELLS


@contextmanager
def training_loop(engine: Any, run: Run, n_jobs: int) -> Iterator[Callable[..., tuple]]:
    """A stand-in for ``engine.train_steps`` that spreads each batch over threads."""
    block = max(512, _BLOCK_CELLS // run.data.X.shape[1])
    jobs = min(threads.count_jobs(n_jobs), -(-len(run.data.X) // block))
    rooms = [engine.workspace(run.objective.sizes, block, run.params.dtype) for _ in range(jobs)]

    def batch_loss(
        objective: Objective, params: Array, data: Data, order: Array, job: tuple, work: Any, halt: Array
    ) -> tuple[float, float]:
        _, rows, scale, with_gradient = job
        starts, unpenalised = range(0, rows, block), objective._replace(l2=0.0)
        losses, gradients = np.empty(len(starts)), np.empty((len(starts), len(params)), params.dtype)
        waiting = iter(enumerate(starts))

        def work_through(room: Any) -> None:
            for i, first in waiting:
                part = (first, min(block, rows - first), scale, with_gradient)
                losses[i], _ = engine.batch_loss(
                    unpenalised if i else objective, params, data, order, part, room, halt
                )
                gradients[i] = room.gradient
                if halt[0]:
                    return

        helpers = [pool.submit(work_through, room) for room in rooms[1:]]
        # With many outputs, even one block is too long to go without listening for Ctrl-C.
        threads.call(block * len(params), halt, work_through, rooms[0])
        for helper in helpers:
            helper.result()
        with np.errstate(all="ignore"):
            if with_gradient:
                work.gradient[:] = gradients.sum(axis=0, dtype=np.float64)
            return float(losses.sum()), 0.0

    with ThreadPoolExecutor(jobs) as pool:
        try:
            yield functools.partial(train_steps_with, batch_loss, engine.apply_update)
        except KeyboardInterrupt:
            run.halt[0] = 1  # or the pool would wait for the helpers to finish the batch
            raise
