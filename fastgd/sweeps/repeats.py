"""The independent repeats of a study: each has its own rows and its own seeds."""

from dataclasses import dataclass
from typing import Self

from fastgd.problems.base import Problem, Workload
from fastgd.problems.trials import RACE, SCAN, TEST, TUNE

MAX_REPEATS = 100_000
# A seed group is the seeds that evaluate a setting once. For a model it is one seed. For a function it is
# several, since results vary far more between starting points than between initial weights.
_STARTS_IN_A_GROUP = 4
# Each stage's seed groups within a repeat.
_GROUPS = {RACE: range(12), TEST: range(12, 14), SCAN: range(12, 13), TUNE: range(14, 2000)}
_SEEDS_OF_A_REPEAT = 10_000


@dataclass(frozen=True, eq=False)
class Repeats:
    """The repeats at one dataset size."""

    count: int
    fresh: int  # the number of seed groups that score a chosen setting
    splits: list[tuple[Workload, Workload]]  # see Problem.splits
    seed: int
    deterministic: bool  # every seed gives the same run
    seed_group_size: int

    @classmethod
    def of(cls, problem: Problem, size: int, count: int, fresh: int) -> Self:
        splits = problem.splits(size, count)
        deterministic = splits[0][1].deterministic
        group_size = _STARTS_IN_A_GROUP if problem.metric.of_function and not deterministic else 1
        return cls(count, fresh, splits, problem.seed, deterministic, group_size)

    @property
    def first(self) -> Workload:
        """The workload whose split is the one that ``problem.split()`` gives."""
        return self.workload(RACE, 0)

    def workload(self, stage: str, repeat: int) -> Workload:
        return self.splits[repeat % len(self.splits)][stage != TUNE]

    def _seeds(self, repeat: int, groups: range) -> range:
        first = (self.seed * MAX_REPEATS + repeat) * _SEEDS_OF_A_REPEAT
        return range(first + groups.start * self.seed_group_size, first + groups.stop * self.seed_group_size)

    def seeds(self, stage: str, repeat: int) -> range:
        """All the seeds of a stage in one repeat. Tuning uses only those that ``tuning_seeds`` picks."""
        most = 1 if self.deterministic else self.fresh if stage == RACE else None
        return self._seeds(repeat, _GROUPS[stage][:most])

    def tuning_seeds(self, repeat: int, steps: int, number: int) -> range:
        """The seed group with this ``number``. Each run length has different groups."""
        group = _GROUPS[TUNE][(50 * steps.bit_length() + number) % len(_GROUPS[TUNE])]
        return self._seeds(repeat, range(group, group + 1))
