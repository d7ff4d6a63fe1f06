"""Run a sweep's studies, and assemble its result."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from fastgd._core.status import expecting_divergence
from fastgd._core.threads import one_blas_thread
from fastgd.problems.fitting import Fitting
from fastgd.problems.trials import TEST
from fastgd.sweeps import baselines, choices, pairs, results, summary, tables, twins
from fastgd.sweeps.machine import environment
from fastgd.sweeps.method import described
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.results import Details, Setup, SweepResult
from fastgd.sweeps.runner import Runner, Watcher
from fastgd.sweeps.store import RunStore
from fastgd.sweeps.study import Study


class AtSize(NamedTuple):
    study: Study
    entrants: dict[str, choices.Entrant]  # best first
    tables: dict[str, pd.DataFrame]

    @property
    def leader(self) -> choices.Entrant | None:
        return next(iter(self.entrants.values()), None)


def at_size(runner: Runner, size: int) -> AtSize:
    """This does the runs."""
    study = Study(runner, size).run()
    entrants, scans = choices.run_in_detail(study)
    runs, rates = tables.runs(study), pd.DataFrame(tables.rates(study, scans), columns=results.RATE_COLUMNS)
    rows, curves = summary.rows(study, entrants, runs, rates), list(tables.curves(study, entrants))
    found = {
        "summary": pd.DataFrame(rows, columns=results.SUMMARY_COLUMNS),
        "frontier": pd.DataFrame(tables.frontier(study, entrants), columns=results.FRONTIER_COLUMNS),
        "pairs": pd.DataFrame(pairs.pair_rows(study, list(entrants)), columns=results.PAIR_COLUMNS),
        "runs": runs,
        "curves": pd.concat(curves) if curves else pd.DataFrame(columns=results.CURVE_COLUMNS),
        "rates": rates,
        "budget": pd.DataFrame(tables.budget(study), columns=results.BUDGET_COLUMNS),
    }
    return AtSize(
        study, {name: entrants[name] for row in rows if (name := row["optimizer"]) in entrants}, found
    )


def _setup(plan: SweepPlan, main: AtSize) -> Setup:
    problem, repeats, scale, snippet = plan.problem, main.study.repeats, main.study.scale, ""
    workload = repeats.first
    if leader := main.leader:
        snippet = problem.snippet(
            workload, leader.best.optimizer, plan.main_size, repeats.seeds(TEST, 0)[0], plan.steps
        )
        first = leader.first_run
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
        sizes=list(plan.repeats),
        main_size=plan.main_size,
        seeds=repeats.count,
        seed=problem.seed,
        deterministic=workload.deterministic,
        baseline=plan.baseline,
        minimum=main.study.least,
        good_enough=scale.floor + scale.unit,
        snippet=snippet,
        method=described(main.study),
        environment=environment(),
        training_rows=[rows for each in plan.repeats.values() if (rows := each.first.training_rows)],
        **problem.model_setup(workload),
    )


def _details(plan: SweepPlan, sizes: Mapping[int, AtSize]) -> Details:
    main, repeats = sizes[plan.main_size], plan.repeats[plan.main_size]
    linear = [
        {"size": size} | baselines.linear_row(workload, at.leader and at.leader.first_run.params)
        for size, at in sizes.items()
        if isinstance(workload := plan.repeats[size].first, Fitting) and workload.hold_out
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
    """An empty part would make every column's type ``object``."""
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def assemble(plan: SweepPlan, sizes: Mapping[int, AtSize]) -> SweepResult:
    main = sizes[plan.main_size]
    timed = next((name for name, entrant in main.entrants.items() if entrant.compiled), plan.baseline)
    by_size: dict[int, Any] = {
        size: (at.study.repeats.first, entrant.best.setting)
        for size, at in sizes.items()
        if (entrant := at.entrants.get(timed)) and entrant.compiled
    }
    return SweepResult(
        setup=_setup(plan, main),
        **{name: _joined([at.tables[name] for at in sizes.values()]) for name in results.TABLES},
        tuned={name: entrant.best.optimizer for name, entrant in main.entrants.items()},
        details=_details(plan, sizes),
        measure_speedups=partial(twins.speedups, timed, plan.optimizers[timed], plan.steps, by_size),
    )


def carry_out(plan: SweepPlan, store: RunStore | None, n_jobs: int, watcher: Watcher) -> SweepResult:
    """Run what the store lacks."""
    with expecting_divergence(), one_blas_thread():
        runner = Runner(plan, store, n_jobs, watcher)
        runner.announce()
        return assemble(plan, {size: at_size(runner, size) for size in plan.repeats})
