"""One study: tune each optimizer for each run length, and score the choices with fresh seeds."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastgd._core.records import Array
from fastgd._core.status import Status
from fastgd.problems.trials import RACE, TUNE, Outcome, Setting, Trial
from fastgd.stats.frontier import Crossing, Frontier, LogScale, PerplexityScale, Target, halved, run_lengths
from fastgd.stats.intervals import row_means
from fastgd.sweeps.results import SLOWEST
from fastgd.sweeps.runner import Runner
from fastgd.sweeps.search import FINAL_SEED_GROUPS, Tuner

Cell = tuple[str, int]  # a point on a frontier: an optimizer's name and a run length

_RESOLUTION = 1e-3  # the log scale turns linear within this share of the gap from the start to the minimum


def final_loss(outcome: Outcome) -> float:
    return math.inf if outcome.status == Status.DIVERGED else outcome.val_loss


class Study:
    """Call ``run`` to do the work. An optimizer's results depend on no other optimizer but the baseline."""

    def __init__(self, runner: Runner, value: Any) -> None:
        self.runner, self.plan, self.value = runner, runner.plan, value
        _, self.size, self.optimizers, self.search, self.repeats = runner.plan.variants[value]
        self.minimum = self.repeats.first.loss_range()[1]  # the least possible loss, where it is known
        self.runs: dict[Trial, Outcome] = {}  # in the order asked for, whichever finished first
        self.rankings: dict[Cell, list[list[Setting]]] = {}  # for each repeat, its settings, best first
        self.fresh: dict[Cell, list[list[Outcome]]] = {}  # for each repeat, the runs of its best setting
        self.tuning_runs: dict[tuple[str, int, int], list[Outcome]] = {}  # by name, length and repeat
        self.frontiers: dict[str, Frontier] = {}
        self.crossings: dict[str, Crossing] = {}  # where each frontier reaches the target loss
        self._centres: dict[tuple[str, int], dict[int, Array]] = {}  # by name and repeat, then length

    def outcomes(self, groups: Sequence[Sequence[Trial]]) -> list[list[Outcome]]:
        """Run all the groups together."""
        trials = [trial for group in groups for trial in group]
        self.runs.update(zip(trials, self.runner.run(trials), strict=True))
        return [[self.runs[trial] for trial in group] for group in groups]

    def trials(
        self, stage: str, cell: Cell, setting: Setting, repeats: Iterable[int] | None = None
    ) -> list[Trial]:
        """A trial of this setting for each of the stage's seeds, by default in every repeat."""
        return [
            Trial(stage, cell[0], self.value, cell[1], repeat, seed, setting)
            for repeat in (range(self.repeats.count) if repeats is None else repeats)
            for seed in self.repeats.seeds(stage, repeat)
        ]

    def _tuner(self, name: str, steps: int, repeat: int) -> Tuner:
        """A search that starts where the search for the nearest run length ended."""
        centres = self._centres.setdefault((name, repeat), {})
        nearest = min(centres, key=lambda other: abs(math.log(other / steps)), default=0)
        rng = np.random.default_rng([self.repeats.seed, repeat, steps])
        seed_groups = 1 if self.repeats.deterministic else FINAL_SEED_GROUPS
        return self.search.tuner(self.optimizers[name], centres.get(nearest), seed_groups, rng)

    def _tuning_trials(self, key: tuple[str, int, int], asked: list[tuple[Setting, int]]) -> list[Trial]:
        name, steps, repeat = key
        seeds = {
            number: self.repeats.tuning_seeds(repeat, steps, number) for number in {each[1] for each in asked}
        }
        return [
            Trial(TUNE, name, self.value, steps, repeat, seed, setting)
            for setting, number in asked
            for seed in seeds[number]
        ]

    def tune(self, cells: Sequence[Cell]) -> None:
        """Advance all these searches together, so that their runs fill the vector lanes and the workers."""
        repeats = range(self.repeats.count)
        self.rankings |= {cell: [[] for _ in repeats] for cell in cells}
        tuners = {(*cell, repeat): self._tuner(*cell, repeat) for cell in cells for repeat in repeats}
        answers: dict[tuple[str, int, int], Any] = dict.fromkeys(tuners)
        while answers:
            asked = {}
            for key, losses in answers.items():
                try:
                    asked[key] = self._tuning_trials(key, tuners[key].send(losses))
                except StopIteration as end:
                    name, steps, repeat = key
                    self.rankings[name, steps][repeat], self._centres[name, repeat][steps] = end.value
            answers = {}
            for key, runs in zip(asked, self.outcomes(list(asked.values())), strict=True):
                self.tuning_runs.setdefault(key, []).extend(runs)
                answers[key] = self.by_seed_group(list(map(final_loss, runs))).clip(min=self.tie_loss)

    def by_seed_group(self, values: Sequence[float]) -> Array:
        """The mean over each seed group."""
        return row_means(np.reshape(values, (-1, self.repeats.seed_group_size)))

    def _measure(self, cells: Sequence[Cell]) -> None:
        for length in sorted({steps for _, steps in cells}):
            self.tune([cell for cell in cells if cell[1] == length])
        groups = [
            self.trials(RACE, cell, ranked[0], [repeat]) if ranked else []
            for cell in cells
            for repeat, ranked in enumerate(self.rankings[cell])
        ]
        found = iter(self.outcomes(groups))
        self.fresh |= {cell: [next(found) for _ in range(self.repeats.count)] for cell in cells}
        self.frontiers |= {name: self._frontier(name) for name in dict(cells)}

    @cached_property
    def untrained_losses(self) -> Array:
        """In each repeat, the validation loss before anything is learnt."""
        distinct = [scoring.loss_range()[0] for _, scoring in self.repeats.splits]
        return np.resize(distinct, self.repeats.count)

    @cached_property
    def scale(self) -> LogScale:
        """A model's loss is measured from zero, and a function's from its minimum or the lowest found."""
        start, least = float(self.untrained_losses.mean()), self.minimum
        if least is None and not self.plan.problem.metric.of_function:
            kind = PerplexityScale if self.repeats.first.predicts_tokens else LogScale
            return kind(0.0, self.repeats.first.resolution * start or 1.0)
        if least is None:
            own = (self.fresh[self.plan.baseline, steps] for steps in run_lengths(self.plan.steps))
            least = min([start, *(final_loss(run) for repeats in own for runs in repeats for run in runs)])
        return LogScale(least, _RESOLUTION * (start - least or abs(least) or 1.0))

    @property
    def tie_loss(self) -> float:
        """Losses below this count as ties, since overconfidence on the validation rows alone gets there."""
        return self.scale.unit if self.repeats.first.hold_out else -math.inf

    def compared_levels(self, name: str, steps: int) -> Array:
        """The frontier's levels at this length, with no credit for a loss below ``tie_loss``."""
        return self.frontiers[name].at(steps).clip(min=self.scale.level(self.tie_loss))

    def loss_at(self, level: float) -> float:
        """The loss at this level, clipped to the least possible loss, which an interval's end may pass."""
        unbounded = self.plan.problem.metric.of_function and self.minimum is None
        return float(self.scale.loss(level if unbounded else max(level, 0.0)))

    def level(self, runs: Sequence[Outcome], repeat: int) -> float:
        """The runs' mean level. A run that diverged, or an empty list, counts as the untrained loss."""
        losses = np.array([final_loss(run) for run in runs] or [math.inf])
        return float(
            self.scale.level(np.where(np.isfinite(losses), losses, self.untrained_losses[repeat])).mean()
        )

    def mean_loss(self, runs: Sequence[Outcome]) -> float:
        """The mean loss on the frontier's log scale, or infinity if any run diverged."""
        losses = np.array([final_loss(run) for run in runs])
        return self.loss_at(self.scale.level(losses).mean()) if np.isfinite(losses).all() else math.inf

    def _frontier(self, name: str) -> Frontier:
        lengths = sorted(steps for each, steps in self.fresh if each == name)
        levels = [
            [self.level(runs, i) for i, runs in enumerate(self.fresh[name, steps])] for steps in lengths
        ]
        return Frontier(lengths, np.transpose(levels))

    @cached_property
    def target(self) -> Target:
        """The user's target loss, or one from the baseline's frontier, or NaN if the baseline diverged."""
        plan = self.plan
        if plan.target_loss is not None:
            return Target(np.full(self.repeats.count, self.scale.level(plan.target_loss)))
        if any(any(self.rankings[plan.baseline, steps]) for steps in run_lengths(plan.steps)):
            return self.frontiers[plan.baseline].target()
        return Target(np.full(self.repeats.count, math.nan))

    @property
    def target_loss(self) -> float:
        return float(self.scale.loss(self.target.levels.mean()))

    @property
    def has_target(self) -> bool:
        return not np.isnan(self.target.levels).any()

    @property
    def can_rank_speed(self) -> bool:
        return self.has_target and not self.target.flat

    def _missing_lengths(self, crossings: Mapping[str, Crossing]) -> Iterator[Cell]:
        """The next run length that each optimizer needs for its frontier to bracket the target loss."""
        longest = self.plan.steps
        may_grow = longest < SLOWEST * round(crossings[self.plan.baseline].steps)
        for name, crossing in crossings.items():
            first, last = min(lengths := self.frontiers[name].lengths), max(lengths)
            if crossing.needs_shorter and first > 1:
                yield name, halved(first)
            if crossing.censored and may_grow and last == longest and any(self.rankings[name, last]):
                yield name, 2 * last

    def find_crossings(self, target: Array) -> dict[str, Crossing]:
        """Find where each frontier crosses the ``target`` levels, running extra lengths as needed."""
        while True:
            crossings = {name: each.crossing(target) for name, each in self.frontiers.items()}
            if np.isnan(target).any() or not (cells := list(self._missing_lengths(crossings))):
                return crossings
            self._measure(cells)

    def run(self) -> Self:
        self._measure(
            [(name, steps) for name in self.plan.optimizers for steps in run_lengths(self.plan.steps)]
        )
        self.crossings = self.find_crossings(self.target.levels)
        return self
