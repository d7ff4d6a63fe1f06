"""``sweep``: choose each optimizer's rate on validation rows, then score it afresh on test rows."""

from dataclasses import replace
from typing import Any

import joblib

from fastgd._core.status import expecting_divergence
from fastgd._core.threads import one_blas_thread
from fastgd.problems.trials import TEST
from fastgd.sweeps import findings, rates
from fastgd.sweeps.analysis import Testing, Tuning
from fastgd.sweeps.plan import MAX_RUNS, SweepPlan
from fastgd.sweeps.results import SweepResult
from fastgd.sweeps.runner import Runner, Watcher
from fastgd.sweeps.store import RunStore


def carry_out(plan: SweepPlan, store: RunStore | None, n_jobs: int, watcher: Watcher) -> SweepResult:
    with expecting_divergence(), one_blas_thread():
        runner = Runner(plan.workloads, plan.optimizers, store, n_jobs, watcher)
        tests = _test(plan, runner, _tune(plan, runner))
    return findings.assemble(plan, runner.outcomes, tests)


def _announce(plan: SweepPlan, runner: Runner, tuning_trials: list[Any]) -> None:
    pending, stored = runner.pending(tuning_trials), len(runner.outcomes)
    scoring = len(plan.optimizers) * len(plan.fresh_seeds)
    scored = [trial for trial in runner.outcomes if trial.stage == TEST]
    runs = stored + len(pending) + scoring * len(plan.workloads) - len(scored)
    work = runner.work(pending) + scoring * sum(runner.seconds.values()) - runner.work(scored)
    runner.watcher.planned(runs, stored, max(work, 0), joblib.effective_n_jobs(runner.n_jobs))


def _tune(plan: SweepPlan, runner: Runner) -> dict[int, Tuning]:
    """Run the grid. Where it must grow, it grows for every optimizer, so all keep the same budget."""
    grids = {size: list(plan.grid) for size in plan.workloads}
    loss_ranges = {size: workload.loss_range() for size, workload in plan.workloads.items()}
    trials = [trial for size in grids for trial in plan.tuning_trials(size, plan.grid)]
    _announce(plan, runner, trials)
    while True:
        runner.run(trials)
        tunings = {
            size: Tuning(size, list(plan.optimizers), grid, plan.seeds, runner.outcomes, loss_ranges[size])
            for size, grid in grids.items()
        }
        trials, planned = [], sum(map(len, grids.values())) * len(plan.optimizers) * len(plan.seeds)
        fixed = plan.own_grid or planned > MAX_RUNS
        for size, tuning in tunings.items():
            more = [] if fixed else rates.extension(grids[size], set(map(tuning.edge, plan.optimizers)))
            grids[size] = sorted(grids[size] + more)
            trials += plan.tuning_trials(size, more)
        if not trials:
            return tunings
        runner.announce_more(trials)


def _test(plan: SweepPlan, runner: Runner, tunings: dict[int, Tuning]) -> dict[int, Testing]:
    """Run the chosen rates afresh. One that diverges now is struck out, and the next best gets its turn."""
    targets = {size: tuning.target for size, tuning in tunings.items()}
    while True:
        trials = [trial for size, tuning in tunings.items() for trial in plan.test_trials(size, tuning.tuned)]
        if any(tuning.struck for tuning in tunings.values()):  # the first round was in the plan
            runner.announce_more(trials)
        runner.run(trials, targets, plan.fresh_seeds[0])
        tests = {
            size: Testing(tuning, plan.fresh_seeds, plan.problem.metric, plan.workloads[size].test_rows)
            for size, tuning in tunings.items()
        }
        failures = {size: testing.failures() for size, testing in tests.items()}
        if not any(failures.values()):
            return tests
        tunings = {size: replace(old, struck=old.struck | failures[size]) for size, old in tunings.items()}
