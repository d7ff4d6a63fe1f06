"""The model that a sweep of a user's rows ships: chosen, scored on rows it never saw, and fitted on all."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import threads
from fastgd._core.metrics import Metric
from fastgd._core.records import Array
from fastgd._core.status import expecting_divergence
from fastgd.optimizers import Optimizer
from fastgd.problems import trees
from fastgd.problems.ensemble import Ensembler, Fit
from fastgd.problems.fitting import Fitting, Rows
from fastgd.problems.on_data import DataProblem
from fastgd.reference.losses import row_losses
from fastgd.sweeps import baselines, intervals
from fastgd.sweeps.results import ModelCard, Shipped
from fastgd.tables.model import TableModel

_SHUFFLED_ROWS = 2000  # test rows that show how much each column matters; fewer for a very large model
_SHUFFLING_WORK = 2e10


@contextmanager
def _pool(n_jobs: int) -> Iterator[Callable[..., Future]]:
    """A ``submit`` whose training runs stop when the block is left, as on Ctrl-C."""
    halt = np.zeros(1, np.uint8)

    def watched(function: Callable[..., Any], *arguments: Any) -> Any:
        with threads.watching(halt):
            return function(*arguments)

    with threads.pool(threads.count_jobs(n_jobs)) as pool:
        try:
            yield lambda *call: pool.submit(watched, *call)
        finally:
            halt[0] = 1


def _result(future: Future) -> Any:
    while not wait([future], timeout=0.1).done:  # on Windows, an endless wait is deaf to Ctrl-C
        pass
    return future.result()


def _figures(metric: Metric, actual: Array, predicted: Array, clusters: Array | None) -> list[float]:
    """The score and its interval."""
    if not metric.is_proportion:  # so that the squares are finite at any magnitude
        unit = np.abs(actual).max()
        actual, predicted = actual / unit, predicted / unit
    score, influences = metric.scored(actual, predicted)
    pulls = (influences if clusters is None else np.bincount(clusters, influences)) / len(actual)
    return [
        score,
        *map(float, intervals.score_interval(intervals.Sample(np.array([score]), pulls), metric, len(pulls))),
    ]


def _importance(model: TableModel, fitting: Fitting, X: Array, y: Array) -> dict[str, float]:
    """How far the mean loss rises when one column is shuffled."""
    rng, steps = np.random.default_rng(0), model.preprocessing.encoder.steps
    count = int(np.clip(_SHUFFLING_WORK / len(steps) / len(model.params), 50, _SHUFFLED_ROWS))
    rows, objective = rng.permutation(len(X))[:count], fitting.trainer.objective
    X, Y = X[rows], model.result.schema.targets(y[rows])

    def loss() -> float:
        return objective.factor * float(row_losses(objective.formula, model.outputs(X), Y)[0].sum()) / len(Y)

    rises, start, intact = {}, 0, loss()
    for step in steps:
        inputs = X[:, start : (start := start + step.width)]
        original = inputs.copy()
        inputs[:] = rng.permutation(original)
        rises[step.name] = loss() - intact
        inputs[:] = original
    return dict(sorted(rises.items(), key=lambda item: -item[1]))


def _fold_auc(problem: DataProblem, fit: Fit) -> float:
    if problem.classes is None or len(problem.classes) != 2:
        return math.nan
    Y, clusters = fit.model.result.schema.targets(problem.y[fit.rows]), problem.splitter.clusters(fit.rows)
    return baselines.auc(fit.outputs, Y) if baselines.ranks_classes(fit.outputs, Y, clusters) else math.nan


def _tree_predictions(problem: DataProblem, known: Rows, test_X: Any, outputs: int) -> Array | None:
    """From the same rows, with native categories and gaps, and of the target on the same scale."""
    steps = problem.preprocessing(known)
    if not trees.can_fit(known[1], steps.encoder.width, outputs):
        return None
    X, test_X = trees.tree_inputs(steps.encoder, pd.DataFrame(known[0]), pd.DataFrame(test_X))
    return trees.tree_predictions(
        X, steps.scaled(known[1]), test_X, problem.metric.is_proportion, problem.seed
    )


@np.errstate(all="ignore")
def _card(
    problem: DataProblem,
    fitting: Fitting,
    model: TableModel,
    test: Rows,
    by_trees: Array | None,
    **fields: Any,
) -> ModelCard:
    steps, schema, metric = model.preprocessing, model.result.schema, problem.metric
    X, y = steps.encoder.transform(test[0]), steps.scaled(test[1])
    outputs = model.outputs(X)
    predicted, figures = (
        schema.predict(outputs),
        functools.partial(_figures, metric, clusters=fitting.clusters),
    )
    by_name = {"model": predicted} | ({} if by_trees is None else {"trees": by_trees})
    scores = {name: figures(y, each) for name, each in by_name.items()}
    own_units, never, deciding = {}, [], 0
    if steps.conventions.log_target:
        own_units = {name: figures(test[1], steps.unscaled(each)) for name, each in by_name.items()}
    if fitting.regression:
        deciding = baselines.deciding_rows(test[1], steps.unscaled(predicted))
    elif schema.classes is not None:
        never = [str(label) for label in np.setdiff1d(y, y[y == predicted])]
    two_classes = schema.classes is not None and len(schema.classes) == 2
    return ModelCard(
        **fields,
        scores=scores,
        own_units=own_units,
        auc=baselines.auc(outputs, fitting.test.Y) if two_classes else math.nan,
        deciding_rows=deciding,
        never_right=never,
        importance=_importance(model, fitting, X, y),
    )


def ship(
    problem: DataProblem, fitting: Fitting, optimizer: Optimizer, lr: float, budget: float, n_jobs: int
) -> Shipped | None:
    """``budget`` is the sweep's work. None if no design trains without diverging."""
    *pools, test_rows = problem.pools()
    known, test = np.concatenate(pools), problem.test or problem.take(test_rows)
    with expecting_divergence(), threads.one_blas_thread(), _pool(n_jobs) as submit:

        def in_parallel(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
            return [_result(future) for future in [submit(function, item) for item in items]]

        outputs = fitting.trainer.schema.outputs
        by_trees = submit(_tree_predictions, problem, problem.take(known), test[0], outputs)
        ensembler = Ensembler(problem, fitting, optimizer, lr, in_parallel)
        fits = {design: ensembler.fit(design, known) for design in ensembler.designs(len(known), budget)}
        losses = {design: fit.loss for design, fit in fits.items() if math.isfinite(fit.loss)}
        if not losses:
            return None
        design = min(losses, key=losses.__getitem__)
        scored = fits[design]
        final = ensembler.fit(design, np.arange(len(problem.y))) if len(test_rows) else scored
        final = final if math.isfinite(final.loss) else scored
        card = _card(
            problem, fitting, scored.model, test, _result(by_trees), design=str(design), rows=len(final.rows),
            scored_rows=len(known), losses={str(each): loss for each, loss in losses.items()},
            fold_auc=_fold_auc(problem, final),
        )  # fmt: skip
    return Shipped(final.model, card)
