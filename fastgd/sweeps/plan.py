"""A sweep's arguments, checked, and the trials that follow from them."""

import hashlib
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastgd._core import checks
from fastgd.optimizers import Optimizer
from fastgd.problems.base import Problem, Workload
from fastgd.problems.source import source
from fastgd.problems.trials import SEEDS_AT_ONCE, TEST, TUNE, Setting, Trial
from fastgd.sweeps import naming, rates

MAX_RUNS = 2_000_000
_FEWEST_FRESH_SEEDS = 5  # fewer say next to nothing about how the seeds vary
_METHOD = 1  # raise this when a change gives a stored trial another outcome


@dataclass(frozen=True, eq=False)
class SweepPlan:
    problem: Problem
    optimizers: dict[str, Optimizer]
    grid: tuple[float, ...]
    own_grid: bool
    workloads: dict[int, Workload]  # by size, smallest first
    main_size: int
    seeds: range
    fresh_seeds: range

    def tuning_trials(self, size: int, grid: Iterable[float]) -> list[Trial]:
        # The optimizers take turns, so a busy machine slows them all alike.
        groups = [self.seeds[i : i + SEEDS_AT_ONCE] for i in range(0, len(self.seeds), SEEDS_AT_ONCE)]
        turns = itertools.product(groups, grid, self.optimizers)
        return [Trial(TUNE, name, Setting(lr), size, seed) for seeds, lr, name in turns for seed in seeds]

    def test_trials(self, size: int, tuned: Mapping[str, float]) -> list[Trial]:
        return [
            Trial(TEST, name, Setting(lr), size, seed)
            for seed in self.fresh_seeds
            for name, lr in tuned.items()
        ]

    def fingerprint(self) -> str:
        """The same for two sweeps only if they have the same data and settings."""
        settings = (_METHOD, self.grid, self.own_grid, tuple(self.workloads), self.seeds, self.fresh_seeds)
        digest = hashlib.sha256(repr(settings).encode())
        optimizers = (repr((name, source(value))).encode() for name, value in self.optimizers.items())
        for part in itertools.chain(self.problem.identity(), optimizers):
            digest.update(hashlib.sha256(part).digest())
        return digest.hexdigest()


def _sizes(problem: Problem, sizes: Any) -> Sequence[int]:
    sizes = problem.sizes if sizes is None else sizes
    listed = sizes if np.iterable(sizes) and not isinstance(sizes, str) else [sizes]
    ordered = sorted({checks.whole("each of sizes", size) for size in listed})
    if not ordered:
        raise ValueError("sizes is empty")
    for size in ordered:
        problem.check_size(size)
    return ordered


def make_plan(
    problem: Problem, optimizers: Any, learning_rates: Any, sizes: Any, seeds: int | None
) -> SweepPlan:
    named, sizes = naming.named_optimizers(optimizers), _sizes(problem, sizes)
    grid = rates.DEFAULT_RATES if learning_rates is None else rates.given_rates(learning_rates)
    count = problem.seeds if seeds is None else checks.whole("seeds", seeds)
    if (runs := len(named) * (len(grid) + 1) * len(sizes) * count) > MAX_RUNS:
        raise ValueError(
            f"this sweep has {runs:,} runs; the limit is {MAX_RUNS:,}. Use fewer seeds, rates or sizes"
        )
    workloads = {size: problem.workload(size) for size in sizes}
    deterministic = all(workload.deterministic for workload in workloads.values())
    count = 1 if deterministic and seeds is None else count
    # Scoring covers one rate, so twice the seeds cost little and sharpen the ties.
    fresh = count if deterministic else max(2 * count if seeds is None else count, _FEWEST_FRESH_SEEDS)
    main_size = problem.main_size if problem.main_size in sizes else sizes[-1]
    own_grid = learning_rates is not None
    return SweepPlan(
        problem, named, grid, own_grid, workloads, main_size, range(count), range(count, count + fresh)
    )
