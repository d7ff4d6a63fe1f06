"""Assemble a sweep's result from its runs."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core.records import METRICS, Array
from fastgd._core.status import expecting_divergence
from fastgd._core.threads import one_blas_thread
from fastgd.optimizers import Optimizer
from fastgd.problems.fitting import Fitting
from fastgd.sweeps import baselines, pairs, results, twins
from fastgd.sweeps.machine import environment
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.race import Race
from fastgd.sweeps.results import Details, Setup, SweepResult
from fastgd.sweeps.runs import Runs
from fastgd.sweeps.scoring import Scoring
from fastgd.sweeps.tuning import SAME, Tuning, gap

Columns = dict[str, Any]  # arrays that broadcast to one shape


def _stacked(parts: Iterable[Columns], names: list[str]) -> pd.DataFrame:
    """A row for each cell of each part."""
    flat: dict[str, list[Array]] = {name: [] for name in names}
    for part in parts:
        arrays = [
            np.array(value, object if isinstance(value, str) else None) for value in map(part.get, names)
        ]
        for name, array in zip(names, np.broadcast_arrays(*arrays), strict=True):
            flat[name].append(array.ravel())
    return pd.DataFrame({name: np.concatenate(flat[name] or [np.empty(0)]) for name in names}, copy=False)


def _from_rows(rows: list[dict[str, Any]], names: list[str]) -> pd.DataFrame:
    columns = ([row.get(name, math.nan) for row in rows] for name in names)
    arrays = (np.array(column, None if rows else object) for column in columns)
    return pd.DataFrame(dict(zip(names, arrays, strict=True)), copy=False)


@dataclass(frozen=True, eq=False)
class AtSize:
    """All the runs at one size."""

    plan: SweepPlan
    size: int
    race: Race
    tunings: Mapping[str, Tuning]
    fresh: Mapping[str, list[Runs]]  # with those that set the targets, and of settings that were struck out
    scorings: Mapping[str, Scoring]  # without optimizers that always diverged

    @cached_property
    def pairs(self) -> list[dict[str, Any]]:
        return list(pairs.pair_rows(self.size, self.scorings))

    def _row(self, name: str) -> dict[str, Any]:
        tuning, on_grid = self.tunings[name], self.plan.search.trials is None
        every = [tuning.runs, *self.fresh[name]]
        row: dict[str, Any] = results.NO_SETTING | {
            "optimizer": name,
            "size": self.size,
            "training_rows": self.race.workload.training_rows,
            "runs": sum(len(runs.outcomes) for runs in every),
            "diverged": sum(int(runs.diverged.sum()) for runs in every),
            "collapsed": sum(int(runs.collapsed(self.race.workload.constant_loss).sum()) for runs in every),
            "edge": tuning.edge(tuning.best) if on_grid else "",
            "target_loss": self.race.target,
            "common_lr_score": tuning.common_score,
        }
        if name not in self.scorings:
            return row
        row |= self.scorings[name].row(self.plan.problem.metric, self.scorings.get(self.plan.baseline))
        row |= tuning.working_rates(on_grid)
        return row | {"range_edge": results.range_edge(row.get("lr_low"), row.get("lr_high"), tuning.grid)}

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """One for each optimizer, by test loss. Equals go by their steps."""
        best = min((each.loss.mean for each in self.scorings.values()), default=0.0)
        tolerance = SAME * gap(self.race.start, best) or 1.0

        def order(row: dict[str, Any]) -> tuple[float, float, str]:
            excess = np.floor((row.get("test_loss", math.nan) - best) / tolerance)
            return math.inf if np.isnan(excess) else excess, row["steps_to_target"], row["optimizer"]

        rows = sorted(map(self._row, self.tunings), key=lambda row: ("lr" not in row, *order(row)))
        apart = {
            frozenset((pair["a"], pair["b"]))
            for pair in self.pairs
            if pair["measure"] == "loss" and pair["outcome"] in ("a", "b")
        }
        tied = True
        for rank, row in enumerate(rows, 1):
            name = row["optimizer"]
            # Unsteady runs widen an interval, which must not earn a tie.
            tied = tied and name in self.scorings and {rows[0]["optimizer"], name} not in apart
            tied = tied and (
                rank == 1 or not self.scorings[name].best.collapsed(self.race.workload.constant_loss).any()
            )
            row |= {"rank": rank, "tied": tied}
        return rows

    @property
    def winner(self) -> Scoring | None:
        return self.scorings.get(self.rows[0]["optimizer"])

    @property
    def tuned(self) -> dict[str, Optimizer]:
        """Each optimizer at its best setting, best first."""
        ranked = (self.scorings.get(row["optimizer"]) for row in self.rows)
        return {each.best.block.optimizer: each.tuned(each.best) for each in ranked if each}

    def run_columns(self, runs: Runs) -> Columns:
        """By setting, and then by seed."""
        block = runs.block
        by_run = {name: runs[name] for name in ("loss", "val_loss", "val_score", "steps", "seconds")} | {
            "status": runs["status"].astype(object),
            "test_score": runs.test("score"),
            "test_loss": runs.test("loss"),
            "steps_to_target": self.race.steps(runs),
            "collapsed": runs.collapsed(self.race.workload.constant_loss),
        }
        return {name: values.T for name, values in by_run.items()} | {
            "optimizer": block.optimizer,
            "size": block.size,
            "stage": block.stage,
            "seed": np.array(block.seeds),
            "lr": [[setting.lr] for setting in block.settings],
            "schedule": np.array([[setting.schedule] for setting in block.settings], object),
            "settings": np.array([[setting.others_text] for setting in block.settings], object),
        }

    def curve_columns(self) -> Iterator[Columns]:
        checks = self.race.workload.checks
        for name, scoring in self.scorings.items():
            for setting, runs in (("best", scoring.best), ("quick", scoring.quick)):
                histories = np.array([run.history for run in runs.outcomes if len(run.history)])
                yield dict(zip(METRICS, np.moveaxis(histories, -1, 0), strict=True)) | {
                    "optimizer": name,
                    "size": self.size,
                    "setting": setting,
                    "seed": np.array(runs.block.seeds[: len(histories)])[:, None],
                    "step": checks.astype(float),
                    "seconds": checks * scoring.single.seconds_per_step,
                }

    def budget_columns(self) -> Iterator[Columns]:
        for name, tuning in self.tunings.items():
            lowest = np.minimum.accumulate(tuning.losses)
            leader = np.maximum.accumulate(np.where(tuning.losses == lowest, np.arange(len(lowest)), 0))
            yield {
                "optimizer": name,
                "size": self.size,
                "trials": np.arange(1, len(lowest) + 1),
                "val_loss": lowest,
                "val_score": np.where(np.isfinite(lowest), tuning.scores[leader], math.nan),
            }


def _setup(plan: SweepPlan, main: AtSize) -> Setup:
    problem, workload, seeds = plan.problem, main.race.workload, plan.seeds[main.size]
    snippet = ""
    if main.winner is not None:
        snippet = problem.snippet(workload, main.winner.tuned(main.winner.best), main.size, seeds.test[0])
        snippet += f"  # {main.winner.single.test.score:.4g}"
    known = "minimum" if main.race.least is not None else "baseline"
    return Setup(
        name=problem.name,
        description=problem.description,
        notes=list(plan.notes),
        metric=problem.metric,
        epochs=problem.epochs,
        steps=workload.steps,
        optimizers=list(plan.optimizers),
        sizes=list(plan.workloads),
        main_size=main.size,
        seeds=len(seeds.tuning),
        fresh_seeds=len(seeds.test),
        race_seeds=len(seeds.race),
        seed=problem.seed,
        deterministic=workload.deterministic,
        own_grid=plan.search.rates is not None,
        schedules=list(plan.search.schedules),
        trials=plan.search.trials,
        baseline=plan.baseline,
        target_source=known if plan.target_loss is None else "given",
        minimum=main.race.least,
        snippet=snippet,
        environment=environment(),
        splits=len(main.race.targets),
        training_rows=[each.training_rows for each in plan.workloads.values() if each.training_rows],
        **problem.model_setup(workload),
    )


def _details(plan: SweepPlan, sizes: Mapping[int, AtSize]) -> Details:
    main, workload = sizes[plan.main_size], plan.workloads[plan.main_size]
    fittings = {size: each for size, each in plan.workloads.items() if isinstance(each, Fitting)}
    facts, model = {}, None
    with expecting_divergence(), one_blas_thread():
        linear = [
            {"size": size} | baselines.linear_row(each, sizes[size].winner)
            for size, each in fittings.items()
            if each.hold_out
        ]
        if fitting := fittings.get(main.size):
            facts = dict(fitting.exact)
            if main.winner is not None:
                facts |= baselines.held_out_facts(fitting, main.winner) if fitting.hold_out else {}
                model = main.winner.single.result
        shown = workload.plot_data(main.tuned, plan.seeds[main.size].test[0]) if main.winner else {}
    return Details(pd.DataFrame(linear, columns=results.LINEAR_COLUMNS), facts, shown, model)


def _table(plan: SweepPlan, sizes: list[AtSize], name: str) -> pd.DataFrame:
    if name == "pairs":
        return _from_rows([row for at in sizes for row in at.pairs], results.PAIR_COLUMNS)
    if name == "curves":
        return _stacked((part for at in sizes for part in at.curve_columns()), results.CURVE_COLUMNS)
    if name == "budget":
        parts = (part for at in sizes if plan.search.trials for part in at.budget_columns())
        return _stacked(parts, results.BUDGET_COLUMNS)
    runs = [(at, tuning.runs) for at in sizes for tuning in at.tunings.values()]
    runs += [(at, found) for at in sizes for fresh in at.fresh.values() for found in fresh]
    return _stacked((at.run_columns(found) for at, found in runs), results.RUN_COLUMNS)


def assemble(plan: SweepPlan, sizes: Mapping[int, AtSize]) -> SweepResult:
    winners = {size: at.winner for size, at in sizes.items() if at.winner and at.winner.single.compiled}
    result = SweepResult(
        setup=_setup(plan, sizes[plan.main_size]),
        summary=_from_rows([row for at in sizes.values() for row in at.rows], results.SUMMARY_COLUMNS),
        tuned=sizes[plan.main_size].tuned,
        find_table=partial(_table, plan, list(sizes.values())),
        find_details=partial(_details, plan, sizes),
        measure_speedups=partial(twins.speedups, winners),
    )
    if plan.problem.metric.of_function:  # what a function reads may have changed by the time anyone asks
        result.details = result.find_details()
    return result
