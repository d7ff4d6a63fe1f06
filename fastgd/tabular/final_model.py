"""The model for a user's rows: chosen, scored on rows that it never saw, and then fitted on all."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.inspection import permutation_importance

from fastgd._core import threads
from fastgd._core.records import Array
from fastgd.problems.fitting import Rows
from fastgd.reference.losses import row_losses
from fastgd.stats.comparison import compare
from fastgd.stats.intervals import pseudovalues, score_interval
from fastgd.sweeps.baselines import auc_test, ranks_classes
from fastgd.sweeps.results import SweepResult
from fastgd.tabular import baselines
from fastgd.tabular.card import ModelCard, deciding_rows
from fastgd.tabular.ensemble import Design, Ensembler, Fit
from fastgd.tabular.model import TableModel
from fastgd.tabular.problem import TableProblem
from fastgd.tabular.splits import choose_splitter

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


def _known_and_test(problem: TableProblem) -> tuple[Array, Rows]:
    *pools, test = problem.pools()
    return np.concatenate(pools), problem.test or problem.take(test)


def _scored(problem: TableProblem, actual: Array, predicted: Array) -> Array:
    """The score, as pseudovalues."""
    if not problem.metric.is_proportion:  # so that the squares are finite at any magnitude
        actual, predicted = actual / (unit := np.abs(actual).max()), predicted / unit
    return pseudovalues(*problem.metric.scored(actual, predicted), problem.clusters)


def _test_score(problem: TableProblem, model: TableModel, test: Rows) -> Array:
    """On the log scale, if that is the target's."""
    steps, (X, y) = model.preprocessing, model.preprocessing.encoded(test)
    predicted = model.result.schema.predict(model.outputs(X))
    if problem.metric.is_proportion or steps.conventions.log_target:
        return _scored(problem, y, predicted)
    return _scored(problem, test[1], steps.predictions(predicted))


def _figures(problem: TableProblem, score: Array) -> list[float]:
    return list(score_interval(score, problem.metric, len(score)))


def _importance(model: TableModel, X: Array, y: Array) -> dict[str, float]:
    """How far the mean loss rises when one column is shuffled."""
    steps, schema = model.preprocessing.encoder.steps, model.result.schema
    count = int(np.clip(_SHUFFLING_WORK / len(steps) / len(model.params), 50, _SHUFFLED_ROWS))
    rows = np.random.default_rng(0).permutation(len(X))[:count]
    objective = model.result.model.objective(schema)
    column_of_input = np.repeat(np.arange(len(steps)), [step.width for step in steps])

    def minus_loss(_: Any, sources: Array, Y: Array) -> float:
        outputs = model.outputs(np.take_along_axis(X, sources[:, column_of_input], axis=0))
        return -objective.factor * float(row_losses(objective.formula, outputs, Y)[0].sum()) / len(Y)

    # Each cell holds its row's number, so that a column's inputs are shuffled together, and encoded once.
    sources, Y = np.tile(rows[:, None], len(steps)), schema.targets(y[rows])
    found = permutation_importance(
        DummyRegressor(), sources, Y, scoring=minus_loss, n_repeats=1, random_state=0
    )
    rises = zip((step.name for step in steps), found.importances_mean.tolist(), strict=True)
    return dict(sorted(rises, key=lambda item: -item[1]))


def _baselines(problem: TableProblem, known: Array, test: Rows) -> dict[str, Array]:
    """From the same rows as the model, and of the target on the same scale."""
    rows, classifies = problem.take(known), problem.metric.is_proportion
    steps = problem.preprocessing(rows)
    if not baselines.can_fit(
        rows[1], steps.encoder.width, 1 if problem.classes is None else len(problem.classes)
    ):
        return {}
    (X, y), (test_X, test_y) = steps.encoded(rows), steps.encoded(test)
    predicted = {"trees": baselines.by_trees(steps.encoder, rows[0], y, test[0], classifies, problem.seed)}
    if len(np.unique(y)) > 1:
        folds = problem.splitter.folds(known, problem.seed)
        predicted = {"linear": baselines.by_linear_model(X, y, test_X, classifies, folds)} | predicted
    return {name: _scored(problem, test_y, each) for name, each in predicted.items()}


def _other_ways(ensembler: Ensembler, design: Design) -> Iterator[Any]:
    """The same design's score with each ambiguous column in its other role."""
    problem = ensembler.problem
    for each in problem.ambiguities:
        splitter = choose_splitter(each.features, problem.y, problem.metric.is_proportion, *each.keys)
        other = replace(problem, X=each.features, splitter=splitter)
        known, test = _known_and_test(other)
        if math.isfinite((fitted := replace(ensembler, problem=other).fit(design, known)).loss):
            yield each.name, each.roles, each.flags, _figures(other, _test_score(other, fitted.model, test))


@np.errstate(all="ignore")
def _card(
    problem: TableProblem, scored: Fit, final: Fit, test: Rows, others: dict[str, Array], **fields: Any
) -> ModelCard:
    model, steps, schema = scored.model, scored.model.preprocessing, scored.model.result.schema
    X, y = steps.encoded(test)
    outputs, ours = model.outputs(X), _test_score(problem, model, test)
    predicted, auc, fold_auc = schema.predict(outputs), math.nan, math.nan
    if schema.classes is not None and len(schema.classes) == 2:
        auc, Y = auc_test(outputs, schema.targets(y))[0], schema.targets(problem.y[final.rows])
        if ranks_classes(final.outputs, Y, problem.splitter.clusters(final.rows)):
            fold_auc = auc_test(final.outputs, Y)[0]
    own = steps.predictions(predicted)
    return ModelCard(
        **fields,
        rows=len(final.rows),
        scored_rows=len(scored.rows),
        scores={name: _figures(problem, each) for name, each in ({"model": ours} | others).items()},
        significant={
            name: bool(compare({"model": ours, name: each})[0].better) for name, each in others.items()
        },
        own_units={"model": _figures(problem, _scored(problem, test[1], own))}
        if steps.conventions.log_target
        else {},
        auc=auc,
        fold_auc=fold_auc,
        deciding_rows=0 if schema.loss.classifies else deciding_rows(test[1], own),
        never_right=[] if schema.classes is None else list(map(str, np.setdiff1d(y, y[y == predicted]))),
        importance=_importance(model, X, y),
    )


def fit(problem: TableProblem, sweep: SweepResult, n_jobs: int) -> tuple[TableModel, ModelCard] | None:
    """With the sweep's winner. None if no design trains without diverging."""
    known, test = _known_and_test(problem)
    # A fit that diverges, or a baseline that does not converge, shows in its score.
    with warnings.catch_warnings(action="ignore"), threads.one_blas_thread(), _pool(n_jobs) as submit:

        def in_parallel(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
            return [_result(future) for future in [submit(function, item) for item in items]]

        others, ensembler = submit(_baselines, problem, known, test), Ensembler(problem, sweep, in_parallel)
        fits = {design: ensembler.fit(design, known) for design in ensembler.designs(len(known))}
        losses = {design: each.loss for design, each in fits.items() if math.isfinite(each.loss)}
        if not losses:
            return None
        design = min(losses, key=losses.__getitem__)
        final = fits[design] if problem.test else ensembler.fit(design, np.arange(len(problem.y)))
        final = final if math.isfinite(final.loss) else fits[design]
        return final.model, _card(
            problem, fits[design], final, test, other_ways=list(_other_ways(ensembler, design)),
            others=_result(others), design=str(design), losses={str(each): losses[each] for each in losses},
        )  # fmt: skip
