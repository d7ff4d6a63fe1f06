"""The hyperparameter search for one run length, with the same budget for every optimizer."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.optimizers import Optimizer
from fastgd.optimizers.base import is_decay, setting_at
from fastgd.problems.trials import CONSTANT, COSINE, OWN, SCHEDULES, Setting
from fastgd.stats.intervals import row_means
from fastgd.sweeps import rates
from fastgd.sweeps.arguments import as_list
from fastgd.sweeps.evolution import Evolution

LONGEST_WARMUP = 0.4  # as a share of the run
FINALISTS, FINAL_SEED_GROUPS = 2, 4
_GENERATION = 16  # trials, which then fill the vector lanes
# The spread of the first and the last generation, as shares of the range of learning rates.
_RATE_WIDTHS = 0.2, 0.1
_BACKOFFS = 0.04, 0.1, 0.2, 0.4  # also shares of that range: from 0.7 times the rate down to a fortieth
# Decay rates such as beta2 all act alike once their memory is as long as the run, so the high end of their
# range gets fewer trials.
_DECAY_POWER = 1.5


class SearchResult(NamedTuple):
    ranking: list[Setting]  # the settings that did not diverge, best first
    centre: Array  # where the search for the next length begins


# A tuner yields the runs that it needs, each as a setting and the number of a seed group. It is sent their
# validation losses, which are infinite for runs that diverged.
Tuner = Generator[list[tuple[Setting, int]], Array, SearchResult]


@dataclass(frozen=True)
class Search:
    """The search's options, which all optimizers share. Each optimizer's search is independent."""

    rates: tuple[float, ...] | None  # the learning rates that the user gave, if any
    schedules: tuple[str, ...]
    trials: int
    held: str  # the name of what the sweep varies, which is therefore not tuned

    @classmethod
    def of(cls, learning_rates: Any, schedules: Any, trials: int, held: str) -> Self:
        listed = as_list(COSINE if schedules is None else schedules)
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

    def tuner(
        self, optimizer: Optimizer, start: Array | None, seed_groups: int, rng: np.random.Generator
    ) -> Tuner:
        """Run the evolution strategy with a new seed for each generation, and then confirm its choice."""
        space = _Space(self, optimizer)
        safe: list[Setting] = []
        medians: list[float] = []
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
            medians += losses[order[len(order) // 2 :][:1]].tolist()
        if not safe:
            return SearchResult([], evolution.centre)
        seeds = range(generations, generations + seed_groups)
        return (yield from _confirmed(space, evolution.centre, safe, medians[0], seeds))


def _confirmed(space: "_Space", centre: Array, safe: list[Setting], median: float, seeds: range) -> Tuner:
    """Check the finalists on more ``seeds``, and rank the settings.

    One run is too noisy to choose by, so the search's centre wins, unless the last generation's best trial is
    at least as good on every seed.

    The best learning rate often lies just below divergence, where some runs do well by chance. So lower rates
    are tried too while the winner diverges, or does worse than the first generation's ``median``.
    """
    losses: dict[Setting, Array] = {}
    finalists = list(dict.fromkeys([space.setting(centre.tolist()), *safe]))[:FINALISTS]
    for backoff in (0, *_BACKOFFS):
        candidates = dict.fromkeys([*finalists, space.setting([centre[0] - backoff, *centre[1:].tolist()])])
        if asked := [each for each in candidates if each not in losses]:
            again = yield [(each, seed) for seed in seeds for each in asked]
            losses.update(zip(asked, np.reshape(again, (len(seeds), -1)).T, strict=True))
        means = {each: row_means(own) for each, own in losses.items()}
        # If the centre beats the median, only a setting that is as good on every seed replaces it.
        limits = losses[finalists[0]] if means[finalists[0]] <= median else np.inf
        ranked = sorted(losses, key=lambda each: (not (losses[each] <= limits).all(), means[each]))
        if means[ranked[0]] <= median:
            break
    kept = [each for each in ranked if np.isfinite(losses[each]).all()]
    return SearchResult([*kept, *(each for each in safe if each not in losses)], centre)


class _Space:
    """Maps points of the unit cube to settings.

    The coordinates are the learning rate (which may leave the cube), the schedule, the warm-up, and the
    hyperparameters that the user left at their defaults.
    """

    def __init__(self, search: Search, optimizer: Optimizer) -> None:
        self.rates, self.optimizer, self.schedules = search.rates, optimizer, search.schedules_of(optimizer)
        given = {*optimizer.settings(), search.held}
        self.free = {
            name: _DECAY_POWER if is_decay(optimizer, name) else 1
            for name in optimizer.ranges
            if name not in given
        }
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
            (name, setting_at(self.optimizer, name, share**power))
            for (name, power), share in zip(self.free.items(), rest, strict=True)
        ]
        # Squared, since most runs want a short warm-up.
        return Setting(
            lr, _pick(self.schedules, on_schedule), round(self.warmup * on_warmup**2, 3), tuple(others)
        )


def _pick(choices: Sequence[Any], share: float) -> Any:
    return choices[min(max(int(share * len(choices)), 0), len(choices) - 1)]


def most_typical(settings: Sequence[Setting]) -> Setting:
    """The setting whose hyperparameters are nearest, by rank, to the medians over all ``settings``."""
    values = np.array(
        [[each.lr, each.schedule == COSINE, each.warmup, *dict(each.others).values()] for each in settings]
    )
    above_less_below = np.sign(values[:, None] - values).sum(axis=1)
    return settings[int(np.square(above_less_below).sum(axis=1).argmin())]
