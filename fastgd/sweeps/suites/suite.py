"""A suite's stages: sweep each problem, then race each optimizer again at one setting for all of them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastgd._core.status import expecting_divergence
from fastgd._core.threads import one_blas_thread
from fastgd.problems.trials import RACE, Setting
from fastgd.sweeps import findings
from fastgd.sweeps.findings import AtSize
from fastgd.sweeps.pairs import STEPS_MARGIN
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.runner import Runner, Watcher
from fastgd.sweeps.runs import Block
from fastgd.sweeps.scoring import Scoring
from fastgd.sweeps.store import RunStore
from fastgd.sweeps.suites.ranking import score_of
from fastgd.sweeps.suites.results import SHARED, TUNED, SuiteResult, grid_of
from fastgd.sweeps.sweep import run_stages
from fastgd.sweeps.tuning import Tuning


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


def shared_setting(tunings: list[Tuning]) -> Setting:
    """The setting that scores best in one optimizer's tuning runs. Equals go by their final losses.

    Its rivals are the same optimizer's other settings, so a new optimizer changes no other's choice.
    """
    scores, places = [], []
    for tuning in tunings:
        fewest = np.median(tuning.steps, axis=0).min()
        earned = score_of(tuning.steps / fewest) if math.isfinite(fewest) else np.isfinite(tuning.steps)
        scores.append(dict(zip(tuning.settings, earned.mean(axis=0), strict=True)))
        places.append(dict(zip(tuning.settings, tuning.losses.argsort().argsort(), strict=True)))
    return min(
        tunings[0].settings,
        key=lambda setting: (
            -sum(each.get(setting, 0) for each in scores),
            sum(each.get(setting, len(each)) for each in places),
        ),
    )


def _at_shared(runner: Runner, main: AtSize, settings: Mapping[str, Setting]) -> dict[str, Scoring]:
    seeds = runner.plan.seeds[main.size].race
    found = runner.run([Block(RACE, name, main.size, [settings[name]], seeds) for name in main.scorings])
    return {
        name: replace(main.scorings[name], quick=runs)
        for name, runs in zip(main.scorings, found, strict=True)
    }


def _outcome(speedup: float, low: float, high: float) -> str:
    if low > 1 and speedup > STEPS_MARGIN:
        return "win"
    return "loss" if high < 1 and speedup < 1 / STEPS_MARGIN else "draw"


def _cells(main: AtSize, scorings: Mapping[str, Scoring], names: list[str]) -> Iterator[dict[str, Any]]:
    """One problem's part of the grid. An optimizer with no scoring always diverged, or can't run here."""
    plan = main.plan
    rows = {
        name: each.row(plan.problem.metric, scorings.get(plan.baseline)) for name, each in scorings.items()
    }
    steps = {name: rows[name]["steps_to_target"] if name in rows else math.inf for name in names}
    for name in names:
        row, pair = rows.get(name, {}), np.array([steps[plan.baseline], steps[name]])
        # A sweep gives no ratio for one with no scoring, but leaving it out would flatter that one.
        plain = math.exp(np.subtract(*main.race.log_steps(pair)))
        speedup, low, high = (row.get(key, plain) for key in ("speedup", "speedup_low", "speedup_high"))
        comparable = plan.baseline in rows and name in rows
        pace = _pace(scorings[plan.baseline], scorings[name]) if comparable else math.nan
        yield {
            "optimizer": name,
            "lr": row.get("quick_lr", math.nan),
            "schedule": row.get("quick_schedule"),
            "settings": row.get("quick_settings"),
            "steps": steps[name],
            "speedup": speedup,
            "seconds_speedup": speedup * pace,
            "outcome": _outcome(speedup, low, high),
        }


def _pace(baseline: Scoring, other: Scoring) -> float:
    """How many steps the other takes in the time of the baseline's one."""
    if baseline.single.compiled != other.single.compiled:
        return math.nan
    return baseline.single.seconds_per_step / other.single.seconds_per_step


def carry_out(
    plans: Mapping[str, SweepPlan], stores: Mapping[str, RunStore], n_jobs: int, watcher: Watcher
) -> SuiteResult:
    """Run what the stores lack. A problem with no store is run whole."""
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
            sizes = run_stages(runners[problem])
            sweeps[problem], mains[problem] = findings.assemble(plan, sizes), sizes[plan.main_size]
        settings = {
            name: shared_setting([main.tunings[name] for main in mains.values() if name in main.tunings])
            for name in names
        }
        for problem, main in mains.items():
            shared = _at_shared(runners[problem], main, settings)
            for tuning, scorings in ((TUNED, main.scorings), (SHARED, shared)):
                cells += [
                    {"tuning": tuning, "problem": problem} | cell for cell in _cells(main, scorings, names)
                ]
    runs = sum(len(runner.outcomes) for runner in runners.values())
    return SuiteResult(sweeps, grid_of(cells), next(iter(plans.values())).baseline, runs)
