"""The final model: chosen by cross-validation, scored on the test rows, and then refitted on all rows."""

import math
import warnings
from collections.abc import Callable, Iterator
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
from fastgd.tabular.model import Preprocessing, TableModel
from fastgd.tabular.problem import TableProblem
from fastgd.tabular.splits import choose_splitter

_SHUFFLED_ROWS = 2000  # the most test rows for permutation importance
_SHUFFLING_WORK = 2e10  # the most rows times columns times parameters
_PICTURED_ROWS = 1000  # the most test rows whose predictions are stored for the report


def _known_and_test(problem: TableProblem) -> tuple[Array, Rows]:
    """The indices of the training and validation rows together, and the test rows."""
    *pools, test = problem.pools()
    return np.concatenate(pools), problem.test or problem.take(test)


def _scored(problem: TableProblem, actual: Array, predicted: Array) -> Array:
    """The score as pseudovalues, which give both its interval and paired tests."""
    if not problem.metric.is_proportion:  # so that the squares are finite at any magnitude
        actual, predicted = actual / (unit := np.abs(actual).max()), predicted / unit
    return pseudovalues(*problem.metric.scored(actual, predicted), problem.clusters)


def _test_score(problem: TableProblem, steps: Preprocessing, test: Rows, predicted: Array) -> Array:
    """The score of predictions of the scaled target. It is on the log scale if the target is modelled so."""
    if problem.metric.is_proportion or steps.conventions.log_target:
        return _scored(problem, steps.scaled(test[1]), predicted)
    return _scored(problem, test[1], steps.predictions(predicted))


def _with_interval(problem: TableProblem, score: Array) -> list[float]:
    return list(score_interval(score, problem.metric, len(score)))


def _importance(model: TableModel, X: Array, y: Array) -> dict[str, float]:
    """Permutation importance: how far the mean loss rises when one column is shuffled."""
    steps, schema = model.preprocessing.encoder.steps, model.result.schema
    count = int(np.clip(_SHUFFLING_WORK / len(steps) / len(model.params), 50, _SHUFFLED_ROWS))
    rows = np.random.default_rng(0).permutation(len(X))[:count]
    objective = model.result.model.objective(schema)
    column_of_input = np.repeat(np.arange(len(steps)), [step.width for step in steps])

    def minus_loss(_: Any, sources: Array, Y: Array) -> float:
        outputs = model.outputs(np.take_along_axis(X, sources[:, column_of_input], axis=0))
        return -objective.factor * float(row_losses(objective.formula, outputs, Y)[0].sum()) / len(Y)

    # Shuffle row indices instead of values, so that all the encoded inputs of a column move together.
    sources, Y = np.tile(rows[:, None], len(steps)), schema.targets(y[rows])
    found = permutation_importance(
        DummyRegressor(), sources, Y, scoring=minus_loss, n_repeats=1, random_state=0
    )
    rises = zip((step.name for step in steps), found.importances_mean.tolist(), strict=True)
    return dict(sorted(rises, key=lambda item: -item[1]))


def _alternative_scores(ensembler: Ensembler, design: Design) -> Iterator[Any]:
    """The same design's score with each ambiguous column in its alternative role."""
    problem = ensembler.problem
    for each in problem.ambiguities:
        splitter = choose_splitter(each.features, problem.y, problem.metric.is_proportion, *each.keys)
        other = replace(problem, X=each.features, splitter=splitter)
        known, test = _known_and_test(other)
        if math.isfinite((fitted := replace(ensembler, problem=other).fit(design, known)).loss):
            model, steps = fitted.model, fitted.model.preprocessing
            predicted = model.result.schema.predict(model.outputs(steps.encoded(test)[0]))
            score = _test_score(other, steps, test, predicted)
            yield each.name, each.roles, each.flags, _with_interval(other, score)


@np.errstate(all="ignore")
def _card(
    problem: TableProblem, scored: Fit, final: Fit, test: Rows, by_baselines: dict[str, Array], **fields: Any
) -> ModelCard:
    model, steps, schema = scored.model, scored.model.preprocessing, scored.model.result.schema
    X, y = steps.encoded(test)
    outputs, auc, fold_auc = model.outputs(X), math.nan, math.nan
    predicted = schema.predict(outputs)
    if schema.classes is not None and len(schema.classes) == 2:
        auc, Y = auc_test(outputs, schema.targets(y))[0], schema.targets(problem.y[final.rows])
        if ranks_classes(final.outputs, Y, problem.splitter.clusters(final.rows)):
            fold_auc = auc_test(final.outputs, Y)[0]
    ours = _test_score(problem, steps, test, predicted)
    others = {name: _test_score(problem, steps, test, each) for name, each in by_baselines.items()}
    own = steps.predictions(predicted)
    pictured = (y.astype(str), predicted.astype(str)) if schema.classes is not None else (test[1], own)
    own_units = {"model": _scored(problem, test[1], own)} if steps.conventions.log_target else {}
    return ModelCard(
        **fields,
        rows=len(final.rows),
        scored_rows=len(scored.rows),
        scores={name: _with_interval(problem, each) for name, each in ({"model": ours} | others).items()},
        significant={name: bool(compare({"model": ours, name: others[name]})[0].better) for name in others},
        own_units={name: _with_interval(problem, each) for name, each in own_units.items()},
        auc=auc,
        fold_auc=fold_auc,
        deciding_rows=0 if schema.loss.classifies else deciding_rows(test[1], own),
        never_right=[] if schema.classes is None else list(map(str, np.setdiff1d(y, y[y == predicted]))),
        importance=_importance(model, X, y),
        test_predictions=[each[:: math.ceil(len(y) / _PICTURED_ROWS)].tolist() for each in pictured],
    )


def _fit(ensembler: Ensembler, submit: Callable[..., Any]) -> tuple[TableModel, ModelCard] | None:
    problem, (known, test) = ensembler.problem, _known_and_test(ensembler.problem)
    by_baselines = submit(baselines.predictions, problem, known, test)
    fits = {design: ensembler.fit(design, known) for design in ensembler.designs(len(known))}
    losses = {design: each.loss for design, each in fits.items() if math.isfinite(each.loss)}
    if not losses:
        return None
    design = min(losses, key=losses.__getitem__)
    final = fits[design] if problem.test else ensembler.fit(design, np.arange(len(problem.y)))
    final = final if math.isfinite(final.loss) else fits[design]
    alternatives = list(_alternative_scores(ensembler, design))
    return final.model, _card(
        problem, fits[design], final, test, by_baselines.result(), other_ways=alternatives,
        design=str(design), losses={str(each): losses[each] for each in losses},
    )  # fmt: skip


def fit(problem: TableProblem, sweep: SweepResult, n_jobs: int) -> tuple[TableModel, ModelCard] | None:
    """Fit the final model with the sweep's winning optimizer. Returns None if every design diverges."""

    def fit_until(halt: Array) -> tuple[TableModel, ModelCard] | None:
        with threads.pool(threads.count_jobs(n_jobs)) as pool:

            def in_parallel(function: Callable[[Any], Any], items: Any) -> list[Any]:
                stoppable = threads.watching(halt)(function)  # Ctrl-C sets halt, which ends its training runs
                return list(pool.map(stoppable, items))

            return _fit(Ensembler(problem, sweep, in_parallel), pool.submit)

    # Warnings add nothing here: divergence, or a baseline that does not converge, shows in the score.
    with warnings.catch_warnings(action="ignore"), threads.one_blas_thread():
        return threads.call(math.inf, fit_until)
