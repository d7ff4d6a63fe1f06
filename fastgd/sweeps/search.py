"""Tuning for one run length, with the same budget for every optimizer."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.optimizers import Optimizer
from fastgd.optimizers.base import setting_at
from fastgd.problems.trials import CONSTANT, COSINE, OWN, SCHEDULES, Setting
from fastgd.sweeps import rates
from fastgd.sweeps.evolution import Evolution

LONGEST_WARMUP = 0.4  # of the run
FINALISTS, FINAL_DRAWS = 2, 4
_GENERATION = 16  # trials, which then fill the vector lanes
_RATE_WIDTHS = 0.2, 0.1  # of the first and the last generation, as shares of the range of rates


class Tuned(NamedTuple):
    ranking: list[Setting]  # those that did not diverge, best first
    centre: Array  # where the search for the next length begins


# It yields the runs that it needs, each a setting and a number for its seed, and is sent their validation
# losses, which are infinite for runs that diverged.
Tuner = Generator[list[tuple[Setting, int]], Array, Tuned]


@dataclass(frozen=True)
class Search:
    """The same for every optimizer of a sweep. What one tries depends on no other."""

    rates: tuple[float, ...] | None  # the user's own
    schedules: tuple[str, ...]
    trials: int
    held: str  # what the sweep varies, which is not tuned

    @classmethod
    def of(cls, learning_rates: Any, schedules: Any, trials: int, held: str) -> Self:
        listed = COSINE if schedules is None else schedules
        listed = listed if np.iterable(listed) and not isinstance(listed, str) else [listed]
        asked = {checks.one_of("each of schedules", name, SCHEDULES) for name in listed}
        if not asked:
            raise ValueError("schedules is empty")
        given = None if learning_rates is None else rates.given_rates(learning_rates)
        trials = max(trials, len(given or ()))
        return cls(given, tuple(name for name in SCHEDULES if name in asked), trials, held)

    def schedules_of(self, optimizer: Optimizer) -> tuple[str, ...]:
        if not isinstance(optimizer.lr, float):
            return (OWN,)
        return self.schedules if optimizer.wants_decay else (CONSTANT,)

    def tuner(self, optimizer: Optimizer, start: Array | None, draws: int, rng: np.random.Generator) -> Tuner:
        """Each generation has a seed of its own, and its better half moves the centre.

        One run is too noisy to choose by, so the centre itself is the choice, unless the last
        generation's best does as well with every one of ``draws`` more seeds.
        """
        space = _Space(self, optimizer)
        safe: list[Setting] = []
        evolution = Evolution(start, space.dimensions, len(self.rates or ()))
        generations = max(round(self.trials / _GENERATION), min(self.trials // 2, 2), 1)
        widths = np.geomspace(*_RATE_WIDTHS, generations)
        for number, width in enumerate(widths):
            points = evolution.ask(len(range(number, self.trials, generations)), width, rng)
            settings = list(map(space.setting, points.tolist()))
            losses = yield [(setting, number) for setting in settings]
            order = losses.argsort(kind="stable")[: np.isfinite(losses).sum()]
            evolution.tell(points[order], len(points))
            safe = [*(settings[i] for i in order), *safe]
        if not safe:
            return Tuned([], evolution.centre)
        finalists = list(dict.fromkeys([space.setting(evolution.centre.tolist()), *safe]))[:FINALISTS]
        again = yield [(each, generations + i) for i in range(draws) for each in finalists]
        table = np.reshape(again, (draws, -1))
        order = np.lexsort([(table / draws).sum(axis=0), ~(table <= table[:, :1]).all(axis=0)])
        kept = [finalists[i] for i in order if np.isfinite(table[:, i]).all()]
        return Tuned([*kept, *(each for each in safe if each not in finalists)], evolution.centre)


class _Space:
    """Settings as points of the unit cube: the rate, which may leave it, the schedule, the warm-up, and the
    optimizer's own settings that the user left at their defaults."""

    def __init__(self, search: Search, optimizer: Optimizer) -> None:
        self.rates, self.optimizer, self.schedules = search.rates, optimizer, search.schedules_of(optimizer)
        given = {*optimizer.settings(), search.held}
        self.free = [name for name in optimizer.ranges if name not in given]
        self.dimensions = 3 + len(self.free)
        self.warmup = LONGEST_WARMUP * (COSINE in search.schedules and OWN not in self.schedules)

    def setting(self, point: list[float]) -> Setting:
        on_schedule, on_warmup, *rest = [min(max(share, 0.0), 1.0) for share in point[1:]]
        lr = (
            _pick(self.rates, point[0])
            if self.rates
            else rates.along_default_range(point[0], self.optimizer.rate_scale)
        )
        others = [
            (name, setting_at(self.optimizer, name, share))
            for name, share in zip(self.free, rest, strict=True)
        ]
        # Squared, since most runs want a short warm-up.
        return Setting(
            lr, _pick(self.schedules, on_schedule), round(self.warmup * on_warmup**2, 3), tuple(others)
        )


def _pick(choices: Sequence[Any], share: float) -> Any:
    return choices[min(max(int(share * len(choices)), 0), len(choices) - 1)]


def most_typical(settings: Sequence[Setting]) -> Setting:
    """The one whose values lie nearest to the medians of theirs, by rank."""
    values = np.array(
        [[each.lr, each.schedule == COSINE, each.warmup, *dict(each.others).values()] for each in settings]
    )
    above_less_below = np.sign(values[:, None] - values).sum(axis=1)
    return settings[int(np.square(above_less_below).sum(axis=1).argmin())]
