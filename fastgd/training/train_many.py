"""``train_many``: many models of one kind, each on its own rows."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fastgd._core import checks, threads
from fastgd._core.losses import LOSSES
from fastgd._core.records import METRICS, Array, Data
from fastgd._core.status import Status, warn_of_divergence
from fastgd.models.base import Model, check_model
from fastgd.models.results import TrainResult
from fastgd.models.saving import Checkpoint
from fastgd.models.schema import Schema, clean_labels
from fastgd.models.transformer import Transformer
from fastgd.optimizers import compiles, fits_lanes
from fastgd.optimizers.entries import as_optimizer
from fastgd.training.many import Ending, Lanes, Run, suits_lanes
from fastgd.training.run import run
from fastgd.training.trainer import Trainer

_MOST_FILLINGS = 8  # how often one group may fill the lanes; its fits share their setup


def _by_fit(name: str, value: Any, fits: int | None = None) -> Any:
    is_sequence = isinstance(value, list | tuple | np.ndarray) and np.iterable(value) and len(value)
    if not (is_sequence and np.iterable(value[0])):
        raise ValueError(f"{name} must be an array or a list, with the rows of each fit; got {value!r:.60}")
    if fits not in (None, len(value)):
        raise ValueError(f"{name} has {len(value)} fits but X has {fits}")
    return value


def _for_each(fits: int, function: Callable[[int], Any]) -> list[Any]:
    made = []
    try:
        for fit in range(fits):
            made.append(function(fit))
    except ValueError as error:
        raise ValueError(f"in fit {len(made)}, {error}") from None
    return made


def _all_classes(model: Model, y: Any) -> Array | None:
    """The labels of all the fits together, since one fit's rows may lack some."""
    if (
        not LOSSES[model.loss].classifies
        or math.prod(np.shape(y[0])[1:]) > 1
        or isinstance(model, Transformer)
    ):
        return None
    labels = _for_each(len(y), lambda fit: clean_labels("y", y[fit]))
    are_numbers = [each.dtype.kind in "fiub" for each in labels]
    if len(set(are_numbers)) > 1:  # NumPy would join them all as text
        raise ValueError(
            f"y has numbers as labels in fit {are_numbers.index(True)} but text in fit "
            f"{are_numbers.index(False)}; use one type of label in every fit"
        )
    return np.unique(np.concatenate(labels))


def _split_up(schema: Schema, X: Any, y: Any) -> list[Data]:
    """Check the stacked X and y of all fits at once, and split them. Raise if each needs its own check.

    That is so if y is cast to float32, since only a fit's own rows show whether the cast loses too much.
    """
    are_arrays = type(X) is type(y) is np.ndarray and X.shape[:2] == y.shape[:2]
    if not (are_arrays and (schema.loss.classifies or y.itemsize <= schema.dtype.itemsize)):
        raise ValueError("these must be checked fit by fit")
    rows, Y, weights = schema.data(*(each.reshape(-1, *each.shape[2:]) for each in (X, y)))
    by_fit = (each.reshape(len(X), -1, each.shape[1]) for each in (rows, Y))
    return [Data(own_X, own_Y, weights) for own_X, own_Y in zip(*by_fit, strict=True)]


def _trainers(make: Callable[..., Trainer], X: Any, y: Any, held_out: list[Any]) -> list[Trainer]:
    def of_fit(fit: int) -> Trainer:
        return make(X[fit], y[fit], validation=[part[fit] for part in held_out] or None)

    with suppress(ValueError):  # checking fit by fit is slower, but names the fit that is at fault
        first = of_fit(0)
        validations = _split_up(first.schema, *held_out) if held_out else [first.validation] * len(X)
        pairs = zip(_split_up(first.schema, X, y), validations, strict=True)
        return [replace(first, data=data, validation=validation) for data, validation in pairs]
    return _for_each(len(X), of_fit)


def _groups(runs: list[Run]) -> Iterator[list[Run]]:
    """Split the fits into tasks for threads: a single fit, or enough to fill the lanes a few times."""
    by_shape, shares_lanes = defaultdict(list), fits_lanes(runs[0].optimizer)
    for each in runs:
        (X, _, _), trainer = each.trainer.data, each.trainer
        by_shape[X.shape, X.dtype, trainer.schema.outputs, len(trainer.validation.X)].append(each)
    for alike in by_shape.values():
        (trainer, optimizer, _), together = alike[0], 0
        if shares_lanes and suits_lanes(trainer, optimizer):
            width = Lanes(trainer, 1, np.empty(0, np.intp)).width
            together = round(len(alike) / width) * width  # idle lanes cost as much as busy ones
            at_once = width * min(_MOST_FILLINGS, 1 + len(alike) // (_MOST_FILLINGS * width))
            yield from (alike[:together][first : first + at_once] for first in range(0, together, at_once))
        yield from ([each] for each in alike[together:])


def _result(lanes: Lanes, lane: int, ending: Ending, fit: Run) -> TrainResult:
    trainer, optimizer, seed = fit
    if ending.status == Status.DIVERGED:  # a lane can't stop early, so repeat it as a single run
        return run(trainer, optimizer, lanes.steps, seed)
    history = {metric: ending.curve[:, METRICS.index(metric)].copy() for metric in trainer.metrics}
    counts = ending.steps, seed, "", math.inf, 0, math.nan, math.nan, ending.steps  # no early stopping
    state, params = lanes.state_and_params(lane)
    saved = Checkpoint(optimizer.state_name(), state, params, *counts)
    return TrainResult(
        trainer.model, ending.status, ending.loss, ending.params, history, trainer.schema, saved
    )


def _in_lanes(runs: list[Run], steps: int) -> Iterator[TrainResult]:
    per_epoch = runs[0].trainer.steps_per_epoch
    lanes = Lanes(runs[0].trainer, steps, np.append(np.arange(per_epoch, steps, per_epoch), steps))
    for first in range(0, len(runs), lanes.width):
        for lane, ending in enumerate(lanes.train(runs[first : first + lanes.width])):
            yield _result(lanes, lane, ending, runs[first + lane])


def _train_groups(groups: list[list[Run]], length: Callable[[Trainer], int], jobs: int) -> list[TrainResult]:
    def train_group(runs: list[Run], halt: Array) -> list[TrainResult]:
        (trainer, optimizer, seed), steps = runs[0], length(runs[0].trainer)
        with threads.watching(halt):
            return list(_in_lanes(runs, steps)) if len(runs) > 1 else [run(trainer, optimizer, steps, seed)]

    def train_all(halt: Array) -> list[list[TrainResult]]:
        with threads.pool(jobs) as pool:
            return list(pool.map(train_group, groups, itertools.repeat(halt)))

    return [result for results in threads.call(math.inf, train_all) for result in results]


def train_many(
    model: Model,
    X: Any,
    y: Any,
    optimizer: Any,
    epochs: int = 50,
    batch_size: int | None = None,
    seed: int = 0,
    shuffle: bool = True,
    *,
    validation: tuple[Any, Any] | None = None,
    steps: int | None = None,
    l2: float = 0.0,
    classes: Any = None,
    backend: str = "numba",
    n_jobs: int = -1,
) -> list[TrainResult]:
    """Fit one model to each ``X[i]`` and ``y[i]``: bootstrap samples, folds, or the rows of each sensor.

    Result i matches ``train(model, X[i], y[i], optimizer, seed=seed + i)`` up to rounding. Small models with
    the same number of rows train together, one in each vector lane.

    X: an array of shape (fits, rows, inputs), or a list whose entries may differ in their number of rows.
    validation: ``(X, y)``, again with an entry for each fit.
    classes: by default, every label that occurs in any fit.
    n_jobs: the number of threads. The results do not depend on it.

    >>> import fastgd
    >>> X, y = [[1, 2, 3], [1, 2, 3]], [[3, 5, 7], [0, -1, -2]]
    >>> results = fastgd.train_many(fastgd.Linear(), X, y, fastgd.Nesterov(0.05), epochs=300)
    >>> [result.params.round(3).tolist() for result in results]
    [[2.0, 1.0], [-1.0, 1.0]]
    """
    check_model(model)
    optimizer, fits = as_optimizer(optimizer), len(_by_fit("X", X))
    seed, jobs = checks.whole("seed", seed, least=0, most=2**63 - fits), threads.count_jobs(n_jobs)
    epochs, steps = checks.whole("epochs", epochs), steps if steps is None else checks.whole("steps", steps)
    if validation is not None and not (isinstance(validation, tuple | list) and len(validation) == 2):
        raise ValueError("validation must be (X, y), each with an entry for each fit")
    held_out = [
        _by_fit(f"validation {name}", part, fits) for name, part in zip("Xy", validation or (), strict=False)
    ]
    y = _by_fit("y", y, fits)
    classes = _all_classes(model, y) if classes is None else classes
    make = functools.partial(
        Trainer.of, model, batch_size=batch_size, shuffle=shuffle, l2=l2, classes=classes, backend=backend
    )
    runs = [Run(each, optimizer, seed + fit) for fit, each in enumerate(_trainers(make, X, y, held_out))]
    if backend != "numba" or not compiles(optimizer):  # Python steps hold the GIL, and share generators
        jobs = 1
    results = _train_groups(
        list(_groups(runs)), lambda trainer: steps or epochs * trainer.steps_per_epoch, jobs
    )
    if diverged := sum(result.status == Status.DIVERGED for result in results):
        warn_of_divergence(f"{diverged} of {fits} fits diverged")
    return sorted(results, key=lambda result: result.checkpoint.seed)
