"""``train``: check what users pass, then start or resume a run."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastgd._core import arguments, checks, threads
from fastgd._core.records import METRICS, Stopping
from fastgd._core.status import Status, warn_of_divergence
from fastgd._core.text import counted
from fastgd.models.base import Model, check_model
from fastgd.models.results import TrainResult
from fastgd.models.saving import Checkpoint
from fastgd.optimizers import Optimizer
from fastgd.optimizers.entries import as_optimizer
from fastgd.training.rates import warn_if_schedule_ended
from fastgd.training.run import Callback, resume, run
from fastgd.training.trainer import Trainer


def _warn_if_state_is_lost(optimizer: Optimizer, saved: Checkpoint) -> None:
    if optimizer.external and saved.optimizer == optimizer.state_name() and saved.external is None:
        message = f"a saved model does not hold the state of {saved.optimizer}, so that state is reset"
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def train(
    model: Model,
    X: Any,
    y: Any,
    optimizer: Any,
    epochs: int = 50,
    batch_size: int | None = None,
    seed: int = 0,
    shuffle: bool = True,
    init: Any = None,
    validation: tuple[Any, ...] | None = None,
    tol: float | None = None,
    backend: str = "numba",
    *,
    steps: int | None = None,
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

    optimizer: an instance such as ``Adam(0.01)``, a PyTorch optimizer class, or an optax transformation.
    steps: the length of the run in batches, instead of ``epochs``. The last epoch may be cut short.
    batch_size: None is the full batch. A short last batch is averaged over its own rows.
    seed: fixes the initial weights and the batch order, on either backend and for any optimizer.
    init: a flat parameter vector, or an earlier result to resume, with its seed, history and state.
    validation: ``(X, y)`` or ``(X, y, sample_weight)``, evaluated after each epoch.
    tol: stop as "converged" once the norm of the gradient over all rows is at most this.
    l2: adds ``l2 / 2`` times the sum of the squared weights to the loss. Biases and gains are exempt.
    patience: stop after this many epochs in which ``monitor`` has not improved by ``min_improvement``,
        and return the best weights. An epoch in which the learning rate rose is not counted.
    monitor: a name in the history. The default is "val_loss" with validation rows, and otherwise "loss".
    callbacks: functions that are given an ``Epoch`` after every epoch, and may return True to stop.
    classes: all the labels, if some may be missing from y.
    n_jobs: threads for a large full-batch least-squares fit. The result does not depend on their number.

    >>> import fastgd
    >>> result = fastgd.train(fastgd.Linear(), [1, 2, 3], [3, 5, 7], fastgd.Nesterov(0.05), epochs=300)
    >>> result.params.round(3), result.predict([10]).round(2)
    (array([2., 1.]), array([21.]))
    """
    check_model(model)
    optimizer = as_optimizer(optimizer)
    if not isinstance(callbacks, list | tuple) or not all(map(callable, callbacks)):
        raise ValueError(f"callbacks must be a list of functions; got {callbacks!r}")
    earlier = init if isinstance(init, TrainResult) else None
    if earlier and earlier.model != model:
        raise ValueError(
            f"init was trained as {earlier.model}, not as {model}; pass init.params to reuse weights"
        )
    trainer = Trainer.of(
        model, X, y, batch_size=batch_size, shuffle=shuffle, validation=validation,
        sample_weight=sample_weight, l2=l2, classes=classes, backend=backend,
        n_jobs=threads.check_jobs(n_jobs), schema=earlier.schema if earlier else None,
    )  # fmt: skip
    monitor = monitor or ("loss" if validation is None else "val_loss")
    stopping = Stopping(
        checks.tolerance(tol),
        0 if patience is None else checks.whole("patience", patience),
        checks.real("min_improvement", min_improvement, least=0),
        METRICS.index(checks.one_of("monitor", monitor, trainer.metrics)),
    )
    whole_epochs = checks.whole("epochs", epochs) * trainer.steps_per_epoch
    steps = whole_epochs if steps is None else checks.whole("steps", steps)
    given = earlier.params if earlier else init
    if given is not None:
        given = arguments.parameters("init", given, trainer.layout, trainer.schema.dtype)
    if earlier:
        _warn_if_state_is_lost(optimizer, earlier.checkpoint)
        result = resume(trainer, optimizer, steps, earlier, None, stopping, callbacks)
        epochs_run = len(result.history["loss"]) - len(earlier.history["loss"])
        taken = min(epochs_run * trainer.steps_per_epoch, steps)
        warn_if_schedule_ended(optimizer, result.checkpoint, taken, stacklevel=2)
    else:
        seed = checks.whole("seed", seed, least=0)
        result = run(trainer, optimizer, steps, seed, given, stopping, callbacks)
    if result.status == Status.DIVERGED:
        warn_of_divergence(
            f"training diverged in {counted(len(result.history['loss']), 'epoch')}", result.checkpoint.state
        )
    if trainer.scored is not trainer.data:
        params = result.params.copy()  # the user may change result.params before the loss is read
        return replace(result, loss=lambda: trainer.score(params, trainer.data)[0])  # type: ignore[arg-type]
    return result
