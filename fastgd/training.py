"""``train``: check the arguments, set up a run, and judge how it ended."""

import math
from collections.abc import Callable, Sequence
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
    _check_kinds(model, optimizer, callbacks, n_jobs)
    earlier = init if isinstance(init, TrainResult) else None
    schema = _schema(model, X, y, classes, earlier)
    objective = model.objective(schema, l2)
    data = schema.data(X, y, sample_weight, mean=objective.mean)
    held_out = _held_out(schema, objective, data, validation)
    seed = earlier.checkpoint.seed if earlier else checks.whole("seed", seed, least=0)
    monitor = monitor or ("loss" if validation is None else "val_loss")
    checks.one_of("monitor", monitor, metric_names(objective, held_out))
    plan = _plan(len(data.X), batch_size, shuffle, seed, tol, patience, min_improvement, monitor)
    steps = checks.whole("epochs", epochs) * -(-len(data.X) // plan.batch)
    if init is None:
        init = model.initial_params(objective.sizes, seed)
    start = arguments.parameters("init", earlier.params if earlier else init, objective.sizes, schema.dtype)

    kind, monitor = type(optimizer).__qualname__, monitor if patience else ""
    resumed = earlier.checkpoint if earlier and earlier.checkpoint.optimizer == kind else None
    taken = resumed.steps if resumed else 0
    params = engine.aligned(len(start), schema.dtype)
    params[:] = start
    stepper = backends.Stepper(engine, optimizer, params, taken, min(steps, backends.MOST_STEPS_AT_ONCE))
    run = Run(objective, data, held_out, plan, stepper.update, params, start.copy(), threads.halt_flag())
    work = engine.workspace(objective.sizes, plan.batch, schema.dtype)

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

    final = run.best_params if patience and progress.best < math.inf else params.copy()
    loss = loss_at(final)
    last_loss, check = (loss_at(params), loss_at(final, watched)) if patience else (loss, math.nan)
    # A full batch has already measured the loss at the start.
    start_loss = history["loss"][0] if plan.batch == len(data.X) else math.nan
    start_loss = earlier.checkpoint.start_loss if earlier else start_loss
    diverged, start_loss = _has_diverged(run, last_loss, start_loss, lambda: loss_at(start.copy()))
    status = Status.DIVERGED if diverged else STATUSES[progress.status]
    if status == Status.DIVERGED:
        warn_of_divergence(f"training diverged: the loss ended at {last_loss:.3g}")
    search = (monitor, progress.best, progress.stale, check)
    checkpoint = Checkpoint(kind, stepper.update.state, params, taken, seed, *search, start_loss)
    history = _joined(earlier.history, history) if earlier else history
    return TrainResult(model, status, loss, final, history, schema, checkpoint, backend)


def _check_kinds(model: Any, optimizer: Any, callbacks: Any, n_jobs: Any) -> None:
    if not isinstance(model, Model):
        raise ValueError(f"model must be a value such as fastgd.Linear() or fastgd.Network(); got {model!r}")
    backends.check_optimizer(optimizer)
    if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
        raise ValueError(f"callbacks must be a list of functions; got {callbacks!r}")
    threads.check_jobs(n_jobs)


def _plan(
    rows: int,
    batch_size: Any,
    shuffle: bool,
    seed: int,
    tol: Any,
    patience: Any,
    min_improvement: Any,
    monitor: str,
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
        return Data(data.X[:0], data.Y[:0], data.weights[:0])
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise ValueError("validation must be (X, y) or (X, y, sample_weight)")
    return schema.data(*validation, mean=objective.mean, prefix="validation ")


def _has_diverged(
    run: Run, loss: float, start_loss: float, measure_start: Callable[[], float]
) -> tuple[bool, float]:
    """Has the loss ended far above both its start and a constant prediction's? The cheapest tests come first.

    Also returns ``start_loss``, which stays NaN until it has had to be measured.
    """
    if not (math.isfinite(loss) and np.isfinite(run.params).all()):
        return True, start_loss
    level = loss / DIVERGENCE_FACTOR
    if level <= start_loss or level <= _constant_loss(run.objective, run.data):
        return False, start_loss
    start_loss = measure_start() if math.isnan(start_loss) else start_loss
    return not level <= start_loss, start_loss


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
    weight = float(data.weights.mean(dtype=np.float64)) if data.weights.size else 1.0
    return (squares if squares > 1e-28 * size else size or rows) * weight * loss_scale(objective, rows)


def _joined(before: dict[str, Array], after: dict[str, Array]) -> dict[str, Array]:
    """Two histories end to end, with NaN where one of them lacks a metric."""
    return {
        name: np.concatenate([part.get(name, np.full(len(part["loss"]), np.nan)) for part in (before, after)])
        for name in METRICS
        if name in before or name in after
    }
