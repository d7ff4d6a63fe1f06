"""Assemble a sweep's result from its outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core.status import expecting_divergence
from fastgd._core.threads import one_blas_thread
from fastgd.optimizers import Optimizer
from fastgd.problems.base import Workload
from fastgd.problems.fitting import Fitting
from fastgd.problems.source import source
from fastgd.problems.trials import CURVE_COLUMNS, TEST, Outcome, Setting, Trial
from fastgd.sweeps import twins
from fastgd.sweeps.analysis import Testing
from fastgd.sweeps.baselines import constant_facts, linear_row
from fastgd.sweeps.machine import environment
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.results import LINEAR_COLUMNS, RUN_COLUMNS, SUMMARY_COLUMNS, Details, Setup, SweepResult
from fastgd.tables.model import TableModel


def _runs(plan: SweepPlan, outcomes: Mapping[Trial, Outcome]) -> pd.DataFrame:
    """In one order, whatever order they finished in."""
    position = {name: i for i, name in enumerate(plan.optimizers)}
    trials = sorted(
        outcomes, key=lambda t: (t.stage == TEST, t.size, position[t.optimizer], t.setting, t.seed)
    )
    columns = dict(zip(Trial._fields, zip(*trials, strict=True), strict=True))
    columns |= zip(Setting._fields, zip(*columns["setting"], strict=True), strict=True)
    columns |= zip(Outcome._fields, zip(*map(outcomes.__getitem__, trials), strict=True), strict=True)
    return pd.DataFrame({name: list(columns[name]) for name in RUN_COLUMNS})


def _curves(tests: Mapping[int, Testing]) -> pd.DataFrame:
    kept = [
        (name, size, seed, run.curve, pace)
        for size, testing in tests.items()
        for name, pace in testing.tuning.seconds_per_step.items()
        for seed, run in zip(testing.seeds, testing.runs(name), strict=True)
        if run.curve is not None
    ]
    names, sizes, seeds, curves, paces = zip(*kept, strict=True) if kept else [()] * 5
    lengths = [len(curve) for curve in curves]
    points = np.concatenate([np.empty((0, len(CURVE_COLUMNS))), *curves])
    labels = {"optimizer": names, "size": sizes, "seed": seeds}
    return pd.DataFrame(
        {name: np.repeat(values, lengths) for name, values in labels.items()}
        | {"seconds": np.repeat(paces, lengths) * points[:, 0]}
        | dict(zip(CURVE_COLUMNS, points.T, strict=True))
    )


@dataclass(frozen=True, eq=False)
class _Findings:
    plan: SweepPlan
    tests: Mapping[int, Testing]

    def tuned(self, size: int) -> dict[str, Optimizer]:
        """Each optimizer that has a rate, at that rate, best first."""
        rows = [row for row in self.tests[size].rows if "lr" in row]
        return {row["optimizer"]: self.plan.optimizers[row["optimizer"]].with_lr(row["lr"]) for row in rows}

    def setup(self) -> Setup:
        plan, problem, size = self.plan, self.plan.problem, self.plan.main_size
        testing, workload = self.tests[size], plan.workloads[size]
        fitting = workload if isinstance(workload, Fitting) else None
        snippet = ""
        if (winner := testing.winner) is not None:
            snippet = problem.snippet(workload, self.tuned(size)[winner], size, plan.fresh_seeds[0])
            snippet += f"  # {testing.runs(winner)[0].test_score:.4g}"
        return Setup(
            name=problem.name,
            description=problem.description,
            notes=list(problem.notes),
            metric=problem.metric,
            model=source(fitting.model) if fitting else "",
            target=getattr(problem, "target", ""),
            epochs=problem.epochs,
            batch_size=fitting.batch_size if fitting else None,
            optimizers=list(plan.optimizers),
            sizes=list(plan.workloads),
            main_size=size,
            split=[len(part[1]) for part in fitting.split[:3]] if fitting and fitting.hold_out else [],
            seeds=len(plan.seeds),
            fresh_seeds=len(plan.fresh_seeds),
            deterministic=workload.deterministic,
            own_grid=plan.own_grid,
            minimum=testing.tuning.loss_range[1],
            snippet=snippet,
            environment=environment(),
        )

    def _model_and_facts(self, workload: Workload) -> tuple[Any, dict[str, float]]:
        size = self.plan.main_size
        if not isinstance(workload, Fitting):
            return None, {}
        if (winner := self.tests[size].winner) is None:
            return None, workload.exact
        result, steps = (
            workload.run(self.tuned(size)[winner], self.plan.fresh_seeds[0]),
            workload.split.preprocessing,
        )
        facts = workload.exact | constant_facts(workload, self.tests[size])
        if workload.regression and workload.hold_out and result.sizes[-1] == 1:
            y = workload.split.test[1]
            # From the mean R², so that it describes the same runs as the score.
            spread = np.var(steps.unscaled(y) if steps else y)
            facts["test_rmse"] = float(np.sqrt((1 - self.tests[size].rows[0]["test_score"]) * spread))
        return TableModel(result, steps) if steps else result, facts

    def details(self) -> Details:
        plan, workload = self.plan, self.plan.workloads[self.plan.main_size]
        with expecting_divergence(), one_blas_thread():
            fittings = {size: each for size, each in plan.workloads.items() if isinstance(each, Fitting)}
            linear = filter(
                None, (linear_row(fitting, self.tests[size]) for size, fitting in fittings.items())
            )
            model, facts = self._model_and_facts(workload)
            tuned = self.tuned(plan.main_size)
            exhibits = workload.exhibits(tuned, plan.fresh_seeds[0]) if tuned else {}
            return Details(pd.DataFrame(list(linear), columns=LINEAR_COLUMNS), facts, exhibits, model)

    def speedups(self) -> pd.DataFrame:
        return twins.speedups(
            {
                size: (
                    self.plan.workloads[size],
                    name,
                    self.plan.optimizers[name],
                    testing.tuning.tuned[name],
                )
                for size, testing in self.tests.items()
                if (name := testing.winner) is not None and self.plan.workloads[size].backend == "numba"
            }
        )


def assemble(plan: SweepPlan, outcomes: Mapping[Trial, Outcome], tests: Mapping[int, Testing]) -> SweepResult:
    findings = _Findings(plan, tests)
    summary = pd.DataFrame(
        [row for testing in tests.values() for row in testing.rows], columns=SUMMARY_COLUMNS
    )
    tables = _runs(plan, outcomes), summary, _curves(tests)
    result = SweepResult(findings.setup(), *tables, findings.details, findings.speedups)
    if plan.problem.metric.of_function:  # what a function reads may have changed by the time anyone asks
        result.details = findings.details()
    return result
