"""The independent repeats of a study: each has its own rows and its own seeds."""

from dataclasses import dataclass
from typing import Self

from fastgd.problems.base import Problem, Workload
from fastgd.problems.trials import RACE, SCAN, TEST, TUNE

MAX_REPEATS = 100_000
# A draw is a seed or, for a function, several: one start says far less than one set of initial weights.
_STARTS_IN_A_DRAW = 4
_DRAWS = {RACE: range(12), TEST: range(12, 14), SCAN: range(12, 13), TUNE: range(14, 2000)}  # of a repeat
_SEEDS_OF_A_REPEAT = 10_000


@dataclass(frozen=True, eq=False)
class Repeats:
    """At one size."""

    count: int
    fresh: int  # draws that score a choice
    splits: list[tuple[Workload, Workload]]  # see Problem.splits
    seed: int
    deterministic: bool  # every seed gives the same run
    seeds_in_a_draw: int

    @classmethod
    def of(cls, problem: Problem, size: int, count: int, fresh: int) -> Self:
        splits = problem.splits(size, count)
        alike = splits[0][1].deterministic
        return cls(
            count,
            fresh,
            splits,
            problem.seed,
            alike,
            _STARTS_IN_A_DRAW if problem.metric.of_function and not alike else 1,
        )

    @property
    def first(self) -> Workload:
        """The split that ``problem.split()`` gives."""
        return self.workload(RACE, 0)

    def workload(self, stage: str, repeat: int) -> Workload:
        return self.splits[repeat % len(self.splits)][stage != TUNE]

    def _seeds(self, repeat: int, draws: range) -> range:
        first = (self.seed * MAX_REPEATS + repeat) * _SEEDS_OF_A_REPEAT
        return range(first + draws.start * self.seeds_in_a_draw, first + draws.stop * self.seeds_in_a_draw)

    def seeds(self, stage: str, repeat: int) -> range:
        """Tuning takes only some of its own, by ``tuning_seeds``."""
        most = 1 if self.deterministic else self.fresh if stage == RACE else None
        return self._seeds(repeat, _DRAWS[stage][:most])

    def tuning_seeds(self, repeat: int, steps: int, number: int) -> range:
        """One draw. Each run length has its own."""
        draw = _DRAWS[TUNE][(50 * steps.bit_length() + number) % len(_DRAWS[TUNE])]
        return self._seeds(repeat, range(draw, draw + 1))
