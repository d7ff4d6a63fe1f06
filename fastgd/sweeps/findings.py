"""Run a sweep's studies, and assemble its result."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from fastgd._core.status import expecting_divergence
from fastgd._core.threads import one_blas_thread
from fastgd.problems.fitting import Fitting
from fastgd.problems.source import imports
from fastgd.problems.trials import TEST
from fastgd.sweeps import baselines, choices, pairs, results, scaling, summary, tables, twins
from fastgd.sweeps.machine import environment
from fastgd.sweeps.method import described
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.results import Details, Setup, SweepResult
from fastgd.sweeps.runner import Runner
from fastgd.sweeps.store import RunStore
from fastgd.sweeps.study import Study
from fastgd.sweeps.watching import Watcher


class FinishedStudy(NamedTuple):
    """A finished study, with its recommendations and its learning-rate scans."""

    study: Study
    entrants: dict[str, choices.Entrant]
    scans: choices.Scans


def run_studies(runner: Runner) -> dict[Any, FinishedStudy]:
    """Run the study at each value on the axis. The result is keyed by value."""
    studies = (Study(runner, value).run() for value in runner.plan.variants)
    return {study.value: FinishedStudy(study, *choices.run_in_detail(study)) for study in studies}


class _AtValue(NamedTuple):
    study: Study
    entrants: dict[str, choices.Entrant]  # best first
    tables: dict[str, pd.DataFrame]

    @property
    def leader(self) -> choices.Entrant | None:
        return next(iter(self.entrants.values()), None)


def _tabulated(study: Study, entrants: dict[str, choices.Entrant], scans: choices.Scans) -> _AtValue:
    runs, rates = tables.runs(study), pd.DataFrame(tables.rates(study, scans), columns=results.RATE_COLUMNS)
    rows, curves = summary.rows(study, entrants, runs, rates), list(tables.curves(study, entrants))
    found = {
        "summary": pd.DataFrame(rows, columns=results.SUMMARY_COLUMNS),
        "frontier": pd.DataFrame(tables.frontier(study, entrants), columns=results.FRONTIER_COLUMNS),
        "pairs": pd.DataFrame(pairs.pair_rows(study, list(entrants)), columns=results.PAIR_COLUMNS),
        "runs": runs,
        "curves": (pd.concat(curves) if curves else pd.DataFrame()).reindex(columns=results.CURVE_COLUMNS),
        "rates": rates,
        "budget": pd.DataFrame(tables.budget(study), columns=results.BUDGET_COLUMNS),
    }
    ranked = {name: entrants[name] for row in rows if (name := row["optimizer"]) in entrants}
    return _AtValue(
        study, ranked, {name: each.assign(size=study.size, value=study.value) for name, each in found.items()}
    )


def _setup(plan: SweepPlan, main: _AtValue) -> Setup:
    problem, repeats, scale, snippet = plan.problem, main.study.repeats, main.study.scale, ""
    workload, axis, ranked = repeats.first, plan.axis, main.tables["summary"].optimizer
    rows = {each.size: each.repeats.first.training_rows for each in plan.variants.values()}
    if leader := main.leader:
        first, optimizer, seed = leader.first_run, leader.best.optimizer, repeats.seeds(TEST, 0)[0]
        snippet = imports(optimizer) + problem.snippet(
            workload, optimizer, main.study.size, seed, first.steps
        )
        score = workload.tested(first.params).score.mean() if isinstance(workload, Fitting) else first.value
        snippet += f"  # {score:.4g}"
    return Setup(
        name=problem.name,
        description=problem.description,
        notes=list(plan.notes),
        metric=problem.metric,
        epochs=math.ceil(plan.steps / workload.steps_per_epoch),
        steps=plan.steps,
        optimizers=list(plan.optimizers),
        sizes=list(rows),
        main_size=main.study.size,
        axis=axis.name,
        values=axis.values,
        main_value=axis.main,
        subject=[*(name for name in ranked if axis.is_setting_of(plan.optimizers[name])), *ranked][0],
        seeds=repeats.count,
        seed=problem.seed,
        deterministic=workload.deterministic,
        baseline=plan.baseline,
        minimum=main.study.minimum,
        good_enough=scale.floor + scale.unit,
        snippet=snippet,
        updates=leader.first_run.steps if leader and leader.first_run.steps < plan.steps else 0,
        method=described(main.study),
        environment=environment(),
        training_rows=list(filter(None, rows.values())),
        **problem.model_setup(workload),
    )


def _details(plan: SweepPlan, values: Mapping[Any, _AtValue]) -> Details:
    main, repeats = values[plan.axis.main], plan.main.repeats
    linear = [
        {"size": at.study.size, "value": value}
        | baselines.linear_row(workload, at.leader and at.leader.first_run.params)
        for value, at in values.items()
        if isinstance(workload := at.study.repeats.first, Fitting)
        and workload.hold_out
        and not workload.predicts_tokens
    ]
    facts: dict[str, float] = {}
    workload, model, shown = repeats.first, None, {}
    if isinstance(workload, Fitting):
        facts, model = dict(workload.exact), main.leader and main.leader.first_run
        if model and workload.hold_out:
            facts |= baselines.held_out_facts(workload, model.params, main.tables["summary"].test_score[0])
    if tuned := {name: entrant.best.optimizer for name, entrant in main.entrants.items()}:
        shown = workload.plot_data(tuned, repeats.seeds(TEST, 0)[0], plan.steps)
    return Details(pd.DataFrame(linear, columns=results.LINEAR_COLUMNS), facts, shown, model)


def _joined(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the tables. Empty ones are skipped, as they would make every column's type ``object``."""
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def assemble(plan: SweepPlan, studied: Mapping[Any, FinishedStudy]) -> SweepResult:
    studies = {each.study: each.entrants for each in studied.values()}
    shared = scaling.shared_target(list(studies))
    values = {value: _tabulated(*each) for value, each in studied.items()}
    main = values[plan.axis.main]
    timed = next((name for name, entrant in main.entrants.items() if entrant.compiled), plan.baseline)
    by_size = {
        at.study.size: (at.study.repeats.first, entrant.best.setting)
        for at in (values.values() if plan.axis.name == results.SIZE else [main])
        if (entrant := at.entrants.get(timed)) and entrant.compiled
    }
    return SweepResult(
        setup=_setup(plan, main),
        **{name: _joined([at.tables[name] for at in values.values()]) for name in results.BY_VALUE},
        scaling=pd.DataFrame(scaling.rows(studies, shared), columns=results.SCALING_COLUMNS),
        critical_batch=pd.DataFrame(
            scaling.critical_batches(studies, shared), columns=results.CRITICAL_COLUMNS
        ),
        tuned={name: entrant.best.optimizer for name, entrant in main.entrants.items()},
        details=_details(plan, values),
        measure_speedups=partial(twins.speedups, timed, plan.main.optimizers[timed], plan.steps, by_size),
    )


def carry_out(plan: SweepPlan, store: RunStore | None, n_jobs: int, watcher: Watcher) -> SweepResult:
    """Make the runs that are not stored yet, and return the sweep's result."""
    with expecting_divergence(), one_blas_thread():
        runner = Runner(plan, store, n_jobs, watcher)
        runner.announce()
        return assemble(plan, run_studies(runner))
