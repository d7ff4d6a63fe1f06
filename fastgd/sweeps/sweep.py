"""A sweep's stages: choose each optimizer's settings on validation rows, then run those with fresh seeds."""

import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fastgd._core.status import expecting_divergence
from fastgd._core.threads import one_blas_thread
from fastgd.problems.trials import RACE, TEST, Setting
from fastgd.sweeps import findings, rates
from fastgd.sweeps.plan import MAX_RUNS, SweepPlan
from fastgd.sweeps.race import Race, target_blocks
from fastgd.sweeps.results import SweepResult
from fastgd.sweeps.runner import Runner, Watcher
from fastgd.sweeps.runs import Block, Runs
from fastgd.sweeps.scoring import Scoring, SingleRun
from fastgd.sweeps.store import RunStore
from fastgd.sweeps.tuning import Tuning

Key = tuple[int, str]  # a size, and an optimizer's name
_TIMING_ROUNDS, _TIMING_SECONDS, _TIMINGS_AGREE = 5, 0.3, 1.1


def carry_out(plan: SweepPlan, store: RunStore | None, n_jobs: int, watcher: Watcher) -> SweepResult:
    """Run what the store lacks."""
    with expecting_divergence(), one_blas_thread():
        runner = Runner(plan, store, n_jobs, watcher)
        runner.announce()
        return findings.assemble(plan, run_stages(runner))


def run_stages(runner: Runner) -> dict[int, findings.AtSize]:
    """Tune for the end, set the target, tune for the race, and run the chosen settings afresh."""
    plan = runner.plan
    starts = {size: workload.loss_range()[0] for size, workload in plan.workloads.items()}
    first = runner.run(runner.first_blocks)
    tunings = _grown(plan, runner, {_key(runs): Tuning(runs, starts[runs.block.size]) for runs in first})
    baselines = {size: tunings[size, plan.baseline].runs for size in plan.workloads}
    found = runner.run(
        [block for size, runs in baselines.items() for block in target_blocks(plan.workloads[size], runs)]
    )
    on_splits = {size: [runs for runs in found if runs.block.size == size] for size in plan.workloads}
    races = {
        size: Race.of(workload, baselines[size], plan.target_loss, on_splits[size])
        for size, workload in plan.workloads.items()
    }
    tunings = _grown(plan, runner, {key: replace(old, race=races[key[0]]) for key, old in tunings.items()})
    tunings, fresh = _with_fresh_seeds(plan, runner, tunings)
    for size, runs in on_splits.items():
        fresh[size, plan.baseline] += runs
    return {size: _at_size(plan, size, races[size], tunings, fresh) for size in plan.workloads}


def _key(runs: Runs) -> Key:
    return runs.block.size, runs.block.optimizer


def _grown(plan: SweepPlan, runner: Runner, tunings: dict[Key, Tuning]) -> dict[Key, Tuning]:
    """An optimizer's default grid grows for as long as a rate that it chose lies at the edge."""
    while plan.search.grows and len(runner.outcomes) < MAX_RUNS:
        blocks = []
        for (_, name), tuning in tunings.items():
            if more := rates.extension(tuning.grid, {tuning.edge(tuning.best), tuning.edge(tuning.quick)}):
                settings = plan.search.grid(plan.optimizers[name], tuning.grid + more)
                blocks.append(tuning.runs.block._replace(settings=settings))
        if not blocks:
            break
        tunings = tunings | {
            _key(runs): replace(tunings[_key(runs)], runs=runs) for runs in runner.run(blocks)
        }
    return tunings


def _with_fresh_seeds(
    plan: SweepPlan, runner: Runner, tunings: dict[Key, Tuning]
) -> tuple[dict[Key, Tuning], dict[Key, list[Runs]]]:
    """Run the chosen settings. One that diverges now is struck out, and the next best gets its turn."""
    fresh: dict[Key, dict[tuple[str, Setting], Runs]] = {key: {} for key in tunings}
    while True:
        blocks = [
            Block(stage, name, size, [tuning.settings[position]], seeds)
            for (size, name), tuning in tunings.items()
            for stage, position, seeds in (
                (TEST, tuning.best, plan.seeds[size].test),
                (RACE, tuning.quick, plan.seeds[size].race),
            )
            if position is not None and (stage, tuning.settings[position]) not in fresh[size, name]
        ]
        if not blocks:
            return tunings, {key: list(found.values()) for key, found in fresh.items()}
        for runs in runner.run(blocks):
            key, (setting,) = _key(runs), runs.block.settings
            fresh[key][runs.block.stage, setting] = runs
            if runs.diverged.any():
                tunings = tunings | {key: replace(tunings[key], struck=tunings[key].struck | {setting})}


def _single_runs(plan: SweepPlan, size: int, best: Mapping[str, Setting]) -> dict[str, SingleRun]:
    """Timed in turns, until two rounds agree. A busy machine only slows a run, so the quickest counts."""
    workload, seed = plan.workloads[size], plan.seeds[size].test[0]
    tuned = {name: setting.applied(plan.optimizers[name], workload.steps) for name, setting in best.items()}
    for optimizer in tuned.values():
        workload.run(optimizer, seed, epochs=1)  # to compile it
    rounds: list[np.ndarray] = []
    results, first = {}, time.perf_counter()
    while len(rounds) < _TIMING_ROUNDS and time.perf_counter() - first < _TIMING_SECONDS:
        rounds.append(np.empty(len(tuned)))
        for i, (name, optimizer) in enumerate(tuned.items()):
            began = time.perf_counter()
            results[name] = workload.run(optimizer, seed)
            rounds[-1][i] = time.perf_counter() - began
        if len(rounds) > 1 and (np.sort(rounds, axis=0)[1] < _TIMINGS_AGREE * np.min(rounds, axis=0)).all():
            break
    seconds = dict(zip(tuned, np.min(rounds, axis=0).tolist(), strict=True))
    return {
        name: SingleRun(
            result=results[name],
            test=workload.tested(results[name]),
            seconds_per_step=seconds[name] / workload.steps,
            compiled=workload.backend_for(optimizer) == "numba",
        )
        for name, optimizer in tuned.items()
    }


def _at_size(
    plan: SweepPlan, size: int, race: Race, tunings: Mapping[Key, Tuning], fresh: Mapping[Key, list[Runs]]
) -> findings.AtSize:
    own = {name: tunings[size, name] for name in plan.optimizers}
    best = {name: tuning.settings[tuning.best] for name, tuning in own.items() if tuning.best is not None}
    scorings = {}
    for name, single in _single_runs(plan, size, best).items():
        tuning, found = own[name], {(r.block.stage, r.block.settings[0]): r for r in fresh[size, name]}
        assert tuning.quick is not None
        chosen = found[TEST, best[name]], found[RACE, tuning.settings[tuning.quick]]
        scorings[name] = Scoring(plan.optimizers[name], tuning, race, *chosen, single)
    return findings.AtSize(plan, size, race, own, {name: fresh[size, name] for name in own}, scorings)
