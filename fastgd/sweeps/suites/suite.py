"""Run a suite: a tuned study of each problem, and then a study with one setting for all of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastgd._core.status import expecting_divergence
from fastgd._core.threads import one_blas_thread
from fastgd.problems.trials import TUNE, Setting, Trial
from fastgd.stats.comparison import Comparison
from fastgd.sweeps import findings, pairs
from fastgd.sweeps.findings import FinishedStudy
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.results import SLOWEST
from fastgd.sweeps.runner import Runner
from fastgd.sweeps.store import RunStore
from fastgd.sweeps.study import Cell, Study
from fastgd.sweeps.suites.results import SHARED, TUNED, SuiteResult, grid_of
from fastgd.sweeps.watching import Watcher


@dataclass
class _Total(Watcher):
    """Adds up the problems' plans, so that a watcher sees one long sweep."""

    watcher: Watcher
    runs: int = 0
    stored: int = 0
    work: float = 0.0
    jobs: int = 1

    def planned(self, runs: int, stored: int, work: float, jobs: int) -> None:
        self.runs += runs
        self.stored += stored
        self.work += work
        self.jobs = jobs

    def extended(self, runs: int, work: float) -> None:
        self.watcher.extended(runs, work)

    def advanced(self, runs: int, work: float) -> None:
        self.watcher.advanced(runs, work)


class _Untuned(Study):
    """A study at fixed settings, which takes its target loss from a tuned study."""

    def __init__(self, tuned: Study, settings: Mapping[str, Setting]) -> None:
        super().__init__(tuned.runner, tuned.value)
        self.settings, self.scale, self.target = settings, tuned.scale, tuned.target

    def tune(self, cells: Sequence[Cell]) -> None:
        for name, steps in cells:
            self.rankings[name, steps] = [
                [self.settings[name]] if name in self.settings else []
            ] * self.repeats.count


def _shared_settings(mains: Sequence[FinishedStudy]) -> dict[str, Setting]:
    """For each optimizer, the setting with the lowest total log-scale loss over all the problems.

    The candidates are its ``quick`` settings, one from each problem. Each runs on every problem's tuning
    split, for as many steps as the tuned optimizer needs there.
    """
    candidates: dict[str, dict[Setting, float]] = {}
    for main in mains:
        for name, entrant in main.entrants.items():
            candidates.setdefault(name, {})[entrant.quick.setting] = 0.0
    for study, entrants, _ in mains:
        keys = [
            (name, each, i)
            for name in entrants
            for each in candidates[name]
            for i in range(study.repeats.count)
        ]
        groups = [
            [
                Trial(TUNE, name, study.value, entrants[name].quick.steps, i, seed, each)
                for seed in study.repeats.seeds(TUNE, i)[: study.repeats.seed_group_size]
            ]
            for name, each, i in keys
        ]
        for (name, setting, repeat), runs in zip(keys, study.outcomes(groups), strict=True):
            candidates[name][setting] += study.level(runs, repeat) / study.repeats.count
    return {name: min(totals, key=totals.__getitem__) for name, totals in candidates.items()}


def _outcomes(comparisons: Sequence[Comparison], baseline: str) -> dict[str, str]:
    """A "win" or a "loss" for each optimizer that differs significantly from the baseline."""
    decided = [each for each in comparisons if each.better and baseline in (each.a, each.b)]
    return {
        each.b if each.a == baseline else each.a: "loss" if each.better == baseline else "win"
        for each in decided
    }


def _cells(
    study: Study, main: FinishedStudy, settings: Mapping[str, Setting], names: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """One problem's rows of the grid. An optimizer with no working setting counts as untrained."""
    longest, baseline, entrants = study.plan.steps, study.plan.baseline, main.entrants
    entered = [name for name in names if name in entrants]
    can_rank_speed = (
        main.study.can_rank_speed and baseline in entrants and not main.study.crossings[baseline].missed
    )
    by_steps = _outcomes(pairs.by_steps(study.crossings, entered), baseline) if can_rank_speed else {}
    by_loss = _outcomes(pairs.by_loss(study, entered, longest), baseline)
    untrained = study.scale.level(study.untrained_losses)
    levels = {name: study.frontiers[name].at(longest) if name in entrants else untrained for name in names}
    for name in names:
        default = (
            "draw" if (name in entrants) == (baseline in entrants) else "win" if name in entrants else "loss"
        )
        cell = {
            "optimizer": name, "flat": not can_rank_speed, "steps": math.inf,
            "speedup": 1 / SLOWEST if can_rank_speed else math.nan,
            "outcome": by_steps.get(name, default) if can_rank_speed else "draw",
            "loss_ratio": math.exp(np.mean(levels[name] - levels[baseline])),
            "loss_outcome": by_loss.get(name, default),
        }  # fmt: skip
        if name in entrants:
            crossing = study.crossings[name]
            speedup = study.crossings[baseline].steps / crossing.steps if can_rank_speed else math.nan
            cell |= settings[name].columns | {
                "steps": crossing.whole_steps,
                "speedup": speedup,
                "seconds_speedup": speedup * entrants[name].step_speedup_over(entrants.get(baseline)),
            }
        yield cell


def carry_out(
    plans: Mapping[str, SweepPlan], stores: Mapping[str, RunStore], n_jobs: int, watcher: Watcher
) -> SuiteResult:
    """Make the runs that are not stored yet, and return the suite's result."""
    names = list(dict.fromkeys(name for plan in plans.values() for name in plan.optimizers))
    total, sweeps, mains, cells = _Total(watcher), {}, {}, []
    with expecting_divergence(), one_blas_thread():
        runners = {
            problem: Runner(plan, stores.get(problem), n_jobs, total) for problem, plan in plans.items()
        }
        for runner in runners.values():
            runner.announce()
        watcher.planned(total.runs, total.stored, total.work, total.jobs)
        for problem, plan in plans.items():
            sizes = findings.run_studies(runners[problem])
            sweeps[problem], mains[problem] = findings.assemble(plan, sizes), sizes[plan.axis.main]
        shared = _shared_settings(list(mains.values()))
        for problem, main in mains.items():
            quick = {name: entrant.quick.setting for name, entrant in main.entrants.items()}
            untuned = _Untuned(main.study, {name: shared[name] for name in quick}).run()
            for tuning, study, settings in ((TUNED, main.study, quick), (SHARED, untuned, shared)):
                cells += [
                    {"tuning": tuning, "problem": problem} | cell
                    for cell in _cells(study, main, settings, names)
                ]
    runs = sum(len(runner.outcomes) for runner in runners.values())
    return SuiteResult(sweeps, grid_of(cells), next(iter(plans.values())).baseline, runs)
