"""Turn one of our training runs into a job for a peer."""

import numpy as np

from bench.peers.job import Job
from fastgd import reference
from fastgd.speed.cases.runs import SEED, Training


def job_for(
    training: Training, X: np.ndarray, y: np.ndarray, sizes: tuple[int, ...], seed: int = SEED
) -> Job:
    """The batches must come out equal, as JAX's scan needs."""
    layout = training.model.layout(sizes[0], sizes[-1])
    start = training.model.initial_params(layout, seed).astype(X.dtype)
    batches = None
    if training.batch_size:
        orders = np.empty((training.epochs, len(X)), np.intp)
        for epoch, order in enumerate(orders):
            reference.shuffle(order, seed, epoch)
        batches = orders.reshape(training.epochs, -1, training.batch_size)
    return Job(
        layout.dense_views(start), training.model.loss, training.optimizer.lr, X, y, training.epochs, batches
    )
