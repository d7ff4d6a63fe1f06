"""The settings that a study recommends, and the runs that show them in detail."""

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

Scans = dict[tuple[str, bool, Setting], list[Outcome]]  # by name, whether all else is tuned, and setting

ERRATIC = 10  # a setting is erratic if one of its fresh runs ends at so many times their median loss
_REFINEMENTS = 6  # from half a decade to 2%
_TIMING_ROUNDS, _TIMING_SECONDS, _TIMINGS_AGREE = 5, 0.3, 1.1


class Choice(NamedTuple):
    setting: Setting
    steps: int
    optimizer: Optimizer  # at that setting
    runs: list[Outcome]  # in detail, by repeat


class Entrant(NamedTuple):
    """An optimizer that has a setting at which nothing diverged."""

    best: Choice  # for the longest run
    quick: Choice  # for the shortest that reaches the target
    first_run: Any  # the best setting with the first fresh seed, run as a user would run it
    seconds_per_step: float
    compiled: bool

    def pace_beside(self, other: "Entrant | None") -> float:
        """How many steps it takes in the time of the other's one. Python's time says nothing of a rule."""
        return (
            other.seconds_per_step / self.seconds_per_step
            if other and other.compiled == self.compiled
            else np.nan
        )


def _doubtful(study: Study) -> tuple[set[tuple[Cell, Setting]], set[tuple[Cell, Setting]]]:
    """The settings at which a run diverged, and those at which a fresh run ended far above the median."""
    unsafe, fresh = set(), defaultdict(list)
    for trial, outcome in study.runs.items():
        if outcome.status == Status.DIVERGED:
            unsafe.add(((trial.optimizer, trial.steps), trial.setting))
        elif trial.stage in (RACE, TEST):
            fresh[(trial.optimizer, trial.steps), trial.setting].append(outcome.val_loss)
    ends = study.scale.level(np.array([(median(each), max(each)) for each in fresh.values()]).reshape(-1, 2))
    return unsafe, set(itertools.compress(fresh, ends[:, 1] - ends[:, 0] > math.log(ERRATIC)))


def recommended(study: Study) -> dict[Cell, Setting]:
    """The most typical of the repeats' choices, without the erratic ones unless all are.

    A setting at which any run diverged gives way to the next of its repeat.
    """
    (unsafe, erratic), found = _doubtful(study), {}
    for cell, rankings in study.rankings.items():
        firsts = (next((each for each in ranked if (cell, each) not in unsafe), None) for ranked in rankings)
        if safe := [setting for setting in firsts if setting]:
            found[cell] = most_typical([each for each in safe if (cell, each) not in erratic] or safe)
    return found


def _choices(study: Study, cells: list[Cell]) -> dict[Cell, Choice]:
    """Of those that have a safe setting. Its runs may speak against it, and then the next is run."""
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


def _at_the_limits(study: Study, scans: Scans) -> Iterator[tuple[str, bool, Setting]]:
    """In each scan, the rate halfway between the highest that works and the next."""
    start = study.scale.level(study.starts).mean()
    for _, alike in itertools.groupby(sorted(scans), lambda key: key[:2]):
        keys = list(alike)
        levels = study.scale.level(np.array([study.mean_loss(scans[key]) for key in keys]))
        if levels.min() < start and (
            last := rates.working_range(levels, start, levels.argmin())[1]
        ) + 1 < len(keys):
            (name, tuned, below), (*_, above) = keys[last : last + 2]
            yield name, tuned, below._replace(lr=float(f"{(below.lr * above.lr) ** 0.5:.3g}"))


def _scans(study: Study, best: Mapping[str, Choice]) -> Scans:
    """Each optimizer along the rates: with the rest as it was chosen, and untuned at a constant rate."""
    plan, keys = study.plan, []
    for name in filter(plan.scans, plan.optimizers):
        chosen = best[name].setting if name in best else None
        grid = study.search.rates or rates.grid_around(chosen.lr if chosen else rates.COMMON_RATE)
        plain = CONSTANT if isinstance(plan.optimizers[name].lr, float) else OWN
        keys += [
            (name, False, Setting(lr, plain))
            for lr in study.search.rates or sorted({*grid, rates.COMMON_RATE})
        ]
        keys += [(name, True, chosen._replace(lr=lr)) for lr in sorted({*grid, chosen.lr})] if chosen else []
    scans = _scanned(study, keys)
    # Without noise from batches, a rate works up to a sharp limit, which is worth finding.
    for _ in range(
        _REFINEMENTS if study.repeats.first.steps_per_epoch == 1 and not study.search.rates else 0
    ):
        scans |= _scanned(study, list(_at_the_limits(study, scans)))
    return {key: scans[key] for key in sorted(scans)}


def _single_runs(study: Study, best: Mapping[str, Choice]) -> dict[str, tuple[Any, float]]:
    """Each one's result, and its seconds per gradient.

    They are timed in turns, until two rounds agree. A busy machine only slows a run, so the quickest counts.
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
    paces = (np.min(rounds, axis=0) / study.plan.steps).tolist()
    return {name: (results[name], pace) for name, pace in zip(best, paces, strict=True)}


def run_in_detail(study: Study) -> tuple[dict[str, Entrant], Scans]:
    """The entrants are in the sweep's order, without those that always diverged."""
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
