"""The luck of the rows can favour an optimizer, so the seeds are dealt over several splits."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from fastgd._core.records import Array
from fastgd.problems.base import Problem, Workload
from fastgd.problems.fitting import Fitting
from fastgd.problems.trials import TEST
from fastgd.sweeps.runs import Block

SPLITS, _FEWEST_SPLITS = 20, 5
_TARGET_SEEDS = 3  # on each split
_MOST_CELLS = 20_000_000  # in all the splits together, since each is a copy of the rows


@dataclass(frozen=True, eq=False)
class Resplit(Fitting):
    """The first split, which is the user's and is scored on the test rows, with the others behind it."""

    others: Sequence[Fitting] = ()
    dealt: Mapping[int, int] = field(default_factory=dict)  # each seed's split
    target_seeds: range = range(0)

    def split_of(self, stage: str, seed: int) -> int:
        return 0 if stage == TEST else self.dealt.get(seed, 0)

    def for_run(self, stage: str, seed: int) -> Fitting:
        return self.others[number - 1] if (number := self.split_of(stage, seed)) else self


def with_splits(problem: Problem, size: int, first: Workload, tuning: range, race: range) -> Workload:
    """A split for each tuning seed, as far as the memory goes."""
    if not isinstance(first, Fitting):
        return first
    count = min(SPLITS, len(tuning), _MOST_CELLS // sum(np.size(X) for X, _ in first.split[:3]))
    if count < _FEWEST_SPLITS or not (others := problem.other_splits(size, count - 1)):
        return first
    targets = range(race.stop, race.stop + _TARGET_SEEDS * count)
    return Resplit(
        **{each.name: getattr(first, each.name) for each in fields(first)},
        others=others,
        dealt={
            seed: i * count // len(seeds) for seeds in (tuning, race, targets) for i, seed in enumerate(seeds)
        },
        target_seeds=targets,
    )


def every_split(workload: Workload) -> list[Workload]:
    return [workload, *workload.others] if isinstance(workload, Resplit) else [workload]


def split_numbers(workload: Workload, block: Block) -> Array:
    """For each of the block's seeds. A split's seeds are consecutive."""
    if isinstance(workload, Resplit):
        return np.array([workload.split_of(block.stage, seed) for seed in block.seeds])
    return np.zeros(len(block.seeds), np.intp)


def score_weights(workload: Workload, block: Block) -> Array:
    """For each seed. R² is pooled over the splits: on a few rows that are alike, it can be any number."""
    return np.array([each.score_weight for each in every_split(workload)])[split_numbers(workload, block)]


def resamples(numbers: Array, count: int) -> tuple[Array, int]:
    """How often each seed is drawn in each of ``count`` bootstrap samples, and how many draws make one.

    A split's seeds are drawn together. The samples are always the same, so two optimizers' are paired.
    """
    units = numbers if numbers.any() else np.arange(len(numbers))
    draws = int(units.max()) + 1
    return _times_drawn(draws, count)[:, units], draws


@functools.lru_cache(4)
def _times_drawn(draws: int, count: int) -> Array:
    return np.random.default_rng(0).multinomial(draws, np.full(draws, 1 / draws), count)
