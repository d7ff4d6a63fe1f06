"""Few validation rows favour an optimizer by luck, so a small table's seeds are dealt over several splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from fastgd._core.records import Array
from fastgd.optimizers import Optimizer
from fastgd.problems.base import Workload
from fastgd.problems.fitting import Fitting
from fastgd.problems.on_data import DataProblem
from fastgd.problems.trials import TEST, Outcome
from fastgd.sweeps.runs import Block

SPLITS = 10
FEW_VALIDATION_ROWS = 200


@dataclass(frozen=True, eq=False)
class Resplit(Fitting):
    """The first split, which is the user's and is scored on the test rows, with the others behind it."""

    others: Sequence[Fitting] = ()
    dealt: Mapping[int, int] = field(default_factory=dict)  # each seed's split

    @classmethod
    def of(cls, problem: DataProblem, size: int, first: Fitting, *seed_ranges: range) -> Self:
        return cls(
            **{each.name: getattr(first, each.name) for each in fields(first)},
            others=[problem.workload(size, number) for number in range(1, SPLITS)],
            dealt={seed: i * SPLITS // len(seeds) for seeds in seed_ranges for i, seed in enumerate(seeds)},
        )

    def split_of(self, stage: str, seed: int) -> int:
        return 0 if stage == TEST else self.dealt.get(seed, 0)

    def run_many(
        self, runs: Sequence[tuple[Optimizer, int]], stage: str, epochs: int | None = None
    ) -> list[Outcome]:
        positions: dict[int, list[int]] = {}
        for i, (_, seed) in enumerate(runs):
            positions.setdefault(self.split_of(stage, seed), []).append(i)
        found = {}
        for number, group in positions.items():
            run_many = self.others[number - 1].run_many if number else super().run_many
            for i, outcome in zip(group, run_many([runs[i] for i in group], stage, epochs), strict=True):
                # The curves that are drawn share one target, so they are the first split's.
                found[i] = outcome._replace(history=outcome.history[:0]) if number else outcome
        return [found[i] for i in range(len(runs))]


def every_split(workload: Workload) -> list[Workload]:
    return [workload, *workload.others] if isinstance(workload, Resplit) else [workload]


def split_numbers(workload: Workload, block: Block) -> Array:
    """For each of the block's seeds. A split's seeds are consecutive."""
    if isinstance(workload, Resplit):
        return np.array([workload.split_of(block.stage, seed) for seed in block.seeds])
    return np.zeros(len(block.seeds), np.intp)


def resamples(numbers: Array, count: int) -> tuple[Array, int]:
    """How often each seed is drawn in each of ``count`` bootstrap samples, and how many draws make one.

    A split's seeds are drawn together. The samples are always the same, so two optimizers' are paired.
    """
    units = numbers if numbers.any() else np.arange(len(numbers))
    draws = int(units.max()) + 1
    return np.random.default_rng(0).multinomial(draws, np.full(draws, 1 / draws), count)[:, units], draws
