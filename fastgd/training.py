"""``train``: check the arguments, set up a run, and judge how it ended."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgd import arguments, backends, checks, threads
from fastgd.epochs import Callback, metric_names, run_epochs
from fastgd.models import LOSSES, Model, full_loss
from fastgd.optimizers import Optimizer
from fastgd.records import (
    IN_ORDER,
    METRICS,
    SQUARED,
    Array,
    Data,
    Objective,
    Plan,
    Progress,
    Run,
    loss_scale,
)
from fastgd.result import Checkpoint, TrainResult
from fastgd.schema import Schema
from fastgd.status import DIVERGENCE_FACTOR, STATUSES, Status, warn_of_divergence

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
    engine = backends.load(backend)
    backends.check_optimizer(optimizer)
    threads.check_jobs(n_jobs)
    if not isinstance(model, Model):
        raise ValueError(f"model must be a value such as fastgd.Linear() or fastgd.Network(); got {model!r}")
    if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
        raise ValueError(f"callbacks must be a list of functions; got {callbacks!r}")
    earlier = init if isinstance(init, TrainResult) else None
    schema = _schema(model, X, y, classes, earlier)
    objective = model.objective(schema, l2)
    data = schema.data(X, y, sample_weight, mean=objective.mean)
    held_out = _held_out(schema, objective, data, validation)

    rows, epochs = len(data.X), checks.whole("epochs", epochs)
    batch = rows if batch_size is None else min(rows, checks.whole("batch_size", batch_size))
    seed = earlier.checkpoint.seed if earlier else checks.whole("seed", seed, least=0)
    names = metric_names(objective, held_out)
    monitor = checks.one_of("monitor", monitor or ("loss" if validation is None else "val_loss"), names)
    shuffled = shuffle and batch < rows
    plan = Plan(
        batch,
        np.empty(checks.whole("the number of rows", rows, most=_MOST_SHUFFLED_ROWS), np.intp)
        if shuffled
        else IN_ORDER,
        seed,
        -1.0 if tol is None else checks.real("tol", tol, least=0),
        0 if patience is None else checks.whole("patience", patience),
        checks.real("min_improvement", min_improvement, least=0),
        METRICS.index(monitor),
    )
    start = (
        model.initial_params(objective.sizes, seed) if init is None else earlier.params if earlier else init
    )
    start = arguments.parameters("init", start, objective.sizes, schema.dtype)
    params, best_params = engine.aligned(len(start), schema.dtype), start.copy()
    params[:] = start
    work = engine.workspace(objective.sizes, batch, schema.dtype)

    def loss_at(params: Array, monitored: bool = False) -> float:
        return full_loss(
            engine, objective, params, held_out if monitored and len(held_out.X) else data, work
        )[0]

    kind, monitor = type(optimizer).__qualname__, monitor if patience else ""
    resumed = earlier.checkpoint if earlier and earlier.checkpoint.optimizer == kind else None
    taken, steps = resumed.steps if resumed else 0, epochs * -(-rows // batch)
    stepper = backends.Stepper(engine, optimizer, params, taken, min(steps, backends.MOST_STEPS_AT_ONCE))
    progress = Progress(epoch=len(earlier.history["loss"]) if earlier else 0)
    if earlier and resumed:
        stepper.update.state[:] = resumed.state
        unfinished = monitor and resumed.monitor == monitor and earlier.status == Status.COMPLETED
        if unfinished and math.isclose(loss_at(params, monitored=True), resumed.check, rel_tol=1e-6):
            params[:] = resumed.params
            progress = progress._replace(best=resumed.best, stale=resumed.stale)

    run = Run(objective, data, held_out, plan, stepper.update, params, best_params, threads.halt_flag())
    progress, taken, history = run_epochs(
        engine, run, work, stepper, progress, taken, steps, callbacks, n_jobs
    )

    final = best_params if patience and progress.best < math.inf else params.copy()
    status, loss = STATUSES[progress.status], loss_at(final)
    last_loss = loss_at(params) if patience else loss
    # The cheapest tests come first: a full batch has already measured the loss at the start.
    start_loss = (
        earlier.checkpoint.start_loss if earlier else history["loss"][0] if batch == rows else math.nan
    )
    level = last_loss / DIVERGENCE_FACTOR
    if not (level <= start_loss or level <= _constant_loss(objective, data)):
        start_loss = loss_at(start.copy()) if math.isnan(start_loss) else start_loss
        status = status if level <= start_loss else Status.DIVERGED
    if not (math.isfinite(last_loss) and np.isfinite(params).all()):
        status = Status.DIVERGED
    if status == Status.DIVERGED:
        warn_of_divergence(f"training diverged: the loss ended at {last_loss:.3g}")
    check = loss_at(final, monitored=True) if patience else math.nan
    checkpoint = Checkpoint(
        kind,
        stepper.update.state,
        params,
        taken,
        seed,
        monitor,
        progress.best,
        progress.stale,
        check,
        start_loss,
    )
    history = _joined(earlier.history, history) if earlier else history
    return TrainResult(model, status, loss, final, history, schema, checkpoint, backend)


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
        return Data(data.X[:0], data.Y[:0], data.weights[:0])
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise ValueError("validation must be (X, y) or (X, y, sample_weight)")
    return schema.data(*validation, mean=objective.mean, prefix="validation ")


def _constant_loss(objective: Objective, data: Data) -> float:
    """The loss of a prediction that ignores X."""
    if objective.loss != SQUARED:
        return math.log(max(2, objective.sizes[-1] if data.Y.shape[1] == 1 else 2))
    rows, step = len(data.Y), 1 << 16
    with np.errstate(over="ignore"):
        mean = data.Y.mean(axis=0, dtype=np.float64)
        squares = sum(float(np.square(data.Y[i : i + step] - mean).sum()) for i in range(0, rows, step))
        # A target that never varies would leave no room for rounding errors, so its size stands in.
        size = rows * float(mean @ mean)
    return (squares if squares > 1e-28 * size else size or rows) * loss_scale(objective, rows)


def _joined(before: dict[str, Array], after: dict[str, Array]) -> dict[str, Array]:
    """Two histories end to end, with NaN where one of them lacks a metric."""
    return {
        name: np.concatenate([part.get(name, np.full(len(part["loss"]), np.nan)) for part in (before, after)])
        for name in METRICS
        if name in before or name in after
    }
