"""Training in scikit-learn, as one call of ``fit``."""

import warnings
from collections.abc import Callable
from typing import Any

from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from bench.peers.job import Job


def trainer(job: Job) -> Callable[[], Any]:
    """A call that trains and returns the layers.

    ``fit`` takes no batch order, so it makes one pass over all our epochs laid end to end.
    """
    warnings.simplefilter("ignore", ConvergenceWarning)
    X, y, passes, batch_size = job.X, job.y, job.epochs, len(job.X)
    if job.batches is not None:
        X, y, passes, batch_size = X[job.batches.ravel()], y[job.batches.ravel()], 1, job.batches.shape[-1]
    model = (MLPRegressor if job.loss == "mse" else MLPClassifier)(
        hidden_layer_sizes=[len(b) for _, b in job.layers[:-1]],
        activation="tanh",
        alpha=0,
        batch_size=batch_size,
        learning_rate_init=job.lr,
        epsilon=1e-9,  # it is added before the bias correction, where it counts for up to 30 times more
        max_iter=passes,
        n_iter_no_change=10**9,
        shuffle=False,
        warm_start=True,
    )
    model.fit(job.X, job.y)  # only a fitted model can start from given weights

    def run() -> Any:
        model.coefs_ = [W.copy() for W, _ in job.layers]
        model.intercepts_ = [b.copy() for _, b in job.layers]
        model.fit(X, y)
        return list(zip(model.coefs_, model.intercepts_, strict=True))

    return run
