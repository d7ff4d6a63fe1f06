"""Choose the settings that a study recommends, run them in detail, and scan their learning rates."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.status import Status
from fastgd.optimizers import Optimizer
from fastgd.problems.trials import CONSTANT, OWN, RACE, SCAN, TEST, Outcome, Setting
from fastgd.sweeps import rates
from fastgd.sweeps.search import most_typical
from fastgd.sweeps.study import Cell, Study

# Keyed by optimizer, whether the other hyperparameters are tuned, and setting.
Scans = dict[tuple[str, bool, Setting], list[Outcome]]

OUTLIER_RATIO = 10  # a run is an outlier if its loss is this many times the median at its setting
_REFINEMENTS = 6  # bisections, which narrow half a decade of learning rates to 2%
_TIMING_ROUNDS, _TIMING_SECONDS, _TIMINGS_AGREE = 5, 0.3, 1.1


class Choice(NamedTuple):
    """A recommended setting for one run length."""

    setting: Setting
    steps: int
    optimizer: Optimizer  # at that setting
    runs: list[Outcome]  # with learning curves and test scores, in order of repeat


class Entrant(NamedTuple):
    """The recommendations for one optimizer. An optimizer that diverged at every setting has none."""

    best: Choice  # for the longest run
    quick: Choice  # for the shortest run that reaches the target loss
    first_run: Any  # the result of ``train`` or ``minimize`` at the best setting, with the first fresh seed
    seconds_per_step: float
    compiled: bool

    def step_speedup_over(self, other: "Entrant | None") -> float:
        """The other's time per step divided by this one's. It is NaN if only one of them is compiled."""
        return (
            other.seconds_per_step / self.seconds_per_step
            if other and other.compiled == self.compiled
            else np.nan
        )


def _unreliable_settings(study: Study) -> tuple[set[tuple[Cell, Setting]], set[tuple[Cell, Setting]]]:
    """The settings at which a run diverged, and those at which a run with a fresh seed was an outlier."""
    unsafe, fresh = set(), defaultdict(list)
    for trial, outcome in study.runs.items():
        if outcome.status == Status.DIVERGED:
            unsafe.add(((trial.optimizer, trial.steps), trial.setting))
        elif trial.stage in (RACE, TEST):
            fresh[(trial.optimizer, trial.steps), trial.setting].append(outcome.val_loss)
    ends = study.scale.level(np.array([(median(each), max(each)) for each in fresh.values()]).reshape(-1, 2))
    return unsafe, set(itertools.compress(fresh, ends[:, 1] - ends[:, 0] > math.log(OUTLIER_RATIO)))


def recommended(study: Study) -> dict[Cell, Setting]:
    """For each optimizer and run length, the most typical of the repeats' best settings.

    A setting at which any run diverged is replaced by the next best of its repeat. Settings with an outlier
    are left out, unless all have one.
    """
    (unsafe, with_outlier), found = _unreliable_settings(study), {}
    for cell, rankings in study.rankings.items():
        firsts = (next((each for each in ranked if (cell, each) not in unsafe), None) for ranked in rankings)
        if safe := [setting for setting in firsts if setting]:
            found[cell] = most_typical([each for each in safe if (cell, each) not in with_outlier] or safe)
    return found


def _choices(study: Study, cells: list[Cell]) -> dict[Cell, Choice]:
    """Run the recommended settings in detail. If those runs rule a setting out, run its replacement."""
    safe, before = recommended(study), None
    while (settings := {cell: safe[cell] for cell in cells if cell in safe}) != before:
        found = study.outcomes([study.trials(TEST, *each) for each in settings.items()])
        safe, before = recommended(study), settings
    return {
        (name, steps): Choice(setting, steps, setting.applied(study.optimizers[name], steps), runs)
        for ((name, steps), setting), runs in zip(settings.items(), found, strict=True)
    }


def _scanned(study: Study, keys: list[tuple[str, bool, Setting]]) -> Scans:
    groups = [study.trials(SCAN, (name, study.plan.steps), setting) for name, _, setting in keys]
    return dict(zip(keys, study.outcomes(groups), strict=True))


def _bisection_points(study: Study, scans: Scans) -> Iterator[tuple[str, bool, Setting]]:
    """For each scan, the geometric mean of the highest learning rate that works and the next one tried."""
    start = study.scale.level(study.untrained_losses).mean()
    for _, alike in itertools.groupby(sorted(scans), lambda key: key[:2]):
        keys = list(alike)
        levels = study.scale.level(np.array([study.mean_loss(scans[key]) for key in keys]))
        if not levels.min() < start:
            continue
        last = rates.working_range(levels, start, levels.argmin())[1]
        if last + 1 < len(keys):
            (name, tuned, below), (*_, above) = keys[last : last + 2]
            yield name, tuned, below._replace(lr=float(f"{(below.lr * above.lr) ** 0.5:.3g}"))


def _scans(study: Study, best: Mapping[str, Choice]) -> Scans:
    """Run each optimizer on a grid of learning rates, once as tuned and once untuned with no decay."""
    plan, keys = study.plan, []
    for name in filter(plan.scans, plan.optimizers):
        chosen = best[name].setting if name in best else None
        grid = study.search.rates or rates.grid_around(chosen.lr if chosen else rates.COMMON_RATE)
        schedule = CONSTANT if isinstance(plan.optimizers[name].lr, float) else OWN
        keys += [
            (name, False, Setting(lr, schedule))
            for lr in study.search.rates or sorted({*grid, rates.COMMON_RATE})
        ]
        keys += [(name, True, chosen._replace(lr=lr)) for lr in sorted({*grid, chosen.lr})] if chosen else []
    scans = _scanned(study, keys)
    # Without minibatch noise, the learning rates that work end at a sharp limit, which bisection can find.
    if study.repeats.first.steps_per_epoch == 1 and not study.search.rates:
        for _ in range(_REFINEMENTS):
            scans |= _scanned(study, list(_bisection_points(study, scans)))
    return {key: scans[key] for key in sorted(scans)}


def _single_runs(study: Study, best: Mapping[str, Choice]) -> dict[str, tuple[Any, float]]:
    """For each optimizer, the result of one run and its seconds per gradient evaluation.

    The optimizers are timed in turn until two rounds agree. The fastest round counts, since other load on the
    machine can only slow a run down.
    """
    workload, seed = study.repeats.first, study.repeats.seeds(TEST, 0)[0]
    results = {name: workload.run(choice.optimizer, seed, choice.steps) for name, choice in best.items()}
    rounds: list[np.ndarray] = []
    first = time.perf_counter()
    while len(rounds) < _TIMING_ROUNDS and time.perf_counter() - first < _TIMING_SECONDS:
        rounds.append(np.empty(len(best)))
        for i, (name, choice) in enumerate(best.items()):
            began = time.perf_counter()
            workload.take_steps(choice.optimizer, seed, results[name].steps)
            rounds[-1][i] = time.perf_counter() - began
        if len(rounds) > 1 and (np.sort(rounds, axis=0)[1] < _TIMINGS_AGREE * np.min(rounds, axis=0)).all():
            break
    step_seconds = (np.min(rounds, axis=0) / study.plan.steps).tolist()
    return {name: (results[name], seconds) for name, seconds in zip(best, step_seconds, strict=True)}


def run_in_detail(study: Study) -> tuple[dict[str, Entrant], Scans]:
    """The entrants, in the sweep's order of optimizers, and the learning-rate scans."""
    longest, workload = study.plan.steps, study.repeats.first
    quick = {
        name: each.shortest_reaching(study.target.levels) or longest for name, each in study.frontiers.items()
    }
    choices = _choices(study, [(name, steps) for name in quick for steps in (longest, quick[name])])
    best = {name: choices[name, longest] for name in quick if (name, longest) in choices}
    entrants = {
        name: Entrant(
            best[name], choices.get((name, quick[name]), best[name]), *single,
            compiled=workload.compiles(best[name].optimizer),
        )
        for name, single in _single_runs(study, best).items()
    }  # fmt: skip
    return entrants, _scans(study, best)
