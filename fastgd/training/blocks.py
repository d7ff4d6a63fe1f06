"""Split a large full-batch least-squares fit over several cores.

The blocks of rows and the order of their sum are fixed, so the number of threads can't change the result.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastgd._core import threads
from fastgd._core.losses import SQUARED
from fastgd._core.records import Array, Data, Objective
from fastgd.training.trainer import Trainer

_BLOCK_CELLS = 1 << 19
_LEAST_BLOCKS = 4  # with fewer, waking the threads costs more than it saves


def suits(trainer: Trainer) -> bool:
    least_squares = not trainer.model.hidden and trainer.objective.formula == SQUARED
    large = trainer.data.X.size >= _LEAST_BLOCKS * _BLOCK_CELLS
    return large and least_squares and trainer.steps_per_epoch == 1 and trainer.backend_name == "numba"


@contextmanager
def spread_loss(trainer: Trainer) -> Iterator[Callable[..., tuple]]:
    """Yield a replacement for the backend's ``batch_loss`` that splits each batch over threads."""
    backend, block = trainer.backend, max(512, _BLOCK_CELLS // trainer.schema.inputs)
    jobs = min(threads.count_jobs(trainer.n_jobs), -(-len(trainer.data.X) // block))
    workspaces = [
        backend.workspace(trainer.objective.layers, block, trainer.schema.dtype) for _ in range(jobs)
    ]

    def batch_loss(
        objective: Objective, params: Array, data: Data, order: Array, job: tuple, work: Any, halt: Array
    ) -> tuple[float, float]:
        _, rows, scale, with_gradient = job
        starts, unpenalised = range(0, rows, block), objective._replace(l2=0.0)
        losses, gradients = np.empty(len(starts)), np.empty((len(starts), len(params)), params.dtype)
        waiting = iter(enumerate(starts))

        def work_through(own: Any) -> None:
            for i, first in waiting:
                part = (first, min(block, rows - first), scale, with_gradient)
                losses[i], _ = backend.batch_loss(
                    unpenalised if i else objective, params, data, order, part, own, halt
                )
                gradients[i] = own.gradient

        helpers = [pool.submit(work_through, own) for own in workspaces[1:]]
        work_through(workspaces[0])
        for helper in helpers:
            helper.result()
        with np.errstate(all="ignore"):
            if with_gradient:
                work.gradient[:] = gradients.sum(axis=0, dtype=np.float64)
            return float(losses.sum()), 0.0

    with threads.pool(jobs) as pool:
        yield batch_loss
