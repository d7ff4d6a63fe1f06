"""``train``: from what users pass to what ``fit`` takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgd._core import arguments, backends, checks, threads
from fastgd._core.records import (
    IN_ORDER,
    METRICS,
    Data,
    Objective,
    Plan,
)
from fastgd._core.status import Status, warn_of_divergence
from fastgd.models.networks import LOSSES, Model, check_model
from fastgd.models.results import TrainResult
from fastgd.models.schema import Schema
from fastgd.optimizers import Optimizer
from fastgd.training.epochs import Callback, metric_names
from fastgd.training.run import Task, fit, no_rows

_MOST_SHUFFLED_ROWS = 2**32 - 1


def train(
    model: Model,
    X: Any,
    y: Any,
    optimizer: Optimizer,
    epochs: int = 50,
    batch_size: int | None = None,
    seed: int = 0,
    shuffle: bool = True,
    init: Any = None,
    validation: tuple[Any, ...] | None = None,
    tol: float | None = None,
    backend: str = "numba",
    *,
    sample_weight: Any = None,
    l2: float = 0.0,
    patience: int | None = None,
    min_improvement: float = 0.0,
    monitor: str | None = None,
    callbacks: Sequence[Callback] = (),
    classes: Any = None,
    n_jobs: int = -1,
) -> TrainResult:
    """Fit ``model`` to the rows of X and y. Nothing is rescaled, and float32 X is computed in float32.

    batch_size: None is the full batch. A short last batch is averaged over its own rows.
    seed: fixes the initial weights and the batch order, on either backend and for any optimizer.
    init: a flat parameter vector, or an earlier result to go on from, with its seed, history and state.
    validation: ``(X, y)`` or ``(X, y, sample_weight)``, scored after each epoch.
    tol: stop as "converged" once the norm of the gradient over all rows is at most this.
    l2: adds ``l2 / 2`` times the squared weights, but not the biases, to the loss.
    patience: stop after this many epochs in which ``monitor`` has not improved by ``min_improvement``,
        and return the best weights. ``monitor`` is "val_loss" with validation rows, else "loss".
    callbacks: each gets an ``Epoch`` after every epoch, and may return True to stop.
    classes: all the labels, when y may lack some.
    n_jobs: threads for a large full-batch least-squares fit. The result does not depend on it.
    """
    _check_kinds(model, optimizer, callbacks, n_jobs)
    earlier = init if isinstance(init, TrainResult) else None
    schema = _schema(model, X, y, classes, earlier)
    objective = model.objective(schema, l2)
    data = schema.data(X, y, sample_weight, mean=objective.mean)
    held_out = _held_out(schema, objective, data, validation)
    seed = earlier.checkpoint.seed if earlier else checks.whole("seed", seed, least=0)
    monitor = monitor or ("loss" if validation is None else "val_loss")
    checks.one_of("monitor", monitor, metric_names(objective, held_out))
    plan = batch_plan(len(data.X), batch_size, shuffle, seed, tol, patience, min_improvement, monitor)
    if init is None:
        start = model.initial_params(objective.sizes, seed).astype(schema.dtype)
    else:
        given = earlier.params if earlier else init
        start = arguments.parameters("init", given, objective.sizes, schema.dtype)
    task = Task(model, schema, objective, data, held_out, backend)
    result = fit(task, plan, optimizer, checks.whole("epochs", epochs), start, earlier, callbacks, n_jobs)
    if result.status == Status.DIVERGED:
        warn_of_divergence(f"training diverged in {len(result.history['loss'])} epochs")
    return result


def _check_kinds(model: Any, optimizer: Any, callbacks: Any, n_jobs: Any) -> None:
    check_model(model)
    backends.check_optimizer(optimizer)
    if not isinstance(callbacks, list | tuple) or not all(map(callable, callbacks)):
        raise ValueError(f"callbacks must be a list of functions; got {callbacks!r}")
    threads.check_jobs(n_jobs)


def batch_plan(
    rows: int,
    batch_size: Any,
    shuffle: bool,
    seed: int,
    tol: Any = None,
    patience: Any = None,
    min_improvement: Any = 0.0,
    monitor: str = "loss",
) -> Plan:
    batch = rows if batch_size is None else min(rows, checks.whole("batch_size", batch_size))
    order = IN_ORDER
    if shuffle and batch < rows:
        order = np.empty(checks.whole("the number of rows", rows, most=_MOST_SHUFFLED_ROWS), np.intp)
    return Plan(
        batch,
        order,
        seed,
        -1.0 if tol is None else checks.real("tol", tol, least=0),
        0 if patience is None else checks.whole("patience", patience),
        checks.real("min_improvement", min_improvement, least=0),
        METRICS.index(monitor),
    )


def _schema(model: Model, X: Any, y: Any, classes: Any, earlier: TrainResult | None) -> Schema:
    if earlier is None:
        return Schema.of(LOSSES[model.loss], X, y, classes)
    if earlier.model != model:
        raise ValueError(
            f"init was trained as {earlier.model}, not as {model}; pass init.params to reuse weights"
        )
    return earlier.schema


def _held_out(schema: Schema, objective: Objective, data: Data, validation: Any) -> Data:
    if validation is None:
        return no_rows(data)
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise ValueError("validation must be (X, y) or (X, y, sample_weight)")
    return schema.data(*validation, mean=objective.mean, prefix="validation ")
