"""From one optimizer's tuning runs at one size to its two chosen settings. Nothing here sees a test row."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastgd._core.records import Array
from fastgd.problems.trials import COSINE, Setting
from fastgd.sweeps import rates
from fastgd.sweeps.race import Race, usually_finish
from fastgd.sweeps.runs import Runs
from fastgd.sweeps.splits import resamples, score_weights, split_numbers

WORKING_SHARE = 0.1  # of the gap
SAME = 1e-9  # losses within this share of the gap are equal
_RESAMPLES, _RETUNINGS = 200, 25


def gap(start: float, best: float) -> float:
    """How much there was to learn. Where nothing was, a little is left for noise."""
    return max(start - best, 0) or 0.1 * abs(best)


def _choice_variance(values: Array, chosen: int, numbers: Array) -> float:
    """The mean square by which the chosen setting differs from what other tuning seeds and splits choose.

    The settings' true means are unknown, so each bootstrap sample stands for them in turn.
    """
    counts, usable = resamples(numbers, _RESAMPLES)[0], np.isfinite(values).all(axis=0)
    with np.errstate(over="ignore", invalid="ignore"):
        excess = values[:, usable] - values[:, [chosen]]
        truths = counts / counts.sum(axis=1, keepdims=True) @ excess
        luck = truths[:_RETUNINGS] - excess.mean(axis=0)
        choices = (truths[:, None] + luck).argmin(axis=-1)
        return float(np.square(np.take_along_axis(truths, choices, 1).mean(axis=1)).mean())


@dataclass(frozen=True, eq=False)
class Tuning:
    runs: Runs
    start: float  # the validation loss before anything is learnt
    race: Race | None = None  # None until the baseline has been tuned
    struck: frozenset[Setting] = frozenset()  # at which a fresh run diverged

    @property
    def settings(self) -> list[Setting]:
        return list(self.runs.block.settings)

    @cached_property
    def grid(self) -> list[float]:
        return sorted({setting.lr for setting in self.settings})

    @cached_property
    def _safe(self) -> Array:
        struck = [setting in self.struck for setting in self.settings]
        return np.logical_not(np.any(self.runs.diverged | struck, axis=0))

    @cached_property
    def _final_losses(self) -> Array:
        return np.where(self._safe, self.runs["val_loss"], math.inf)

    @cached_property
    def losses(self) -> Array:
        """The mean final validation loss of each setting; infinite where any run diverged."""
        return (self._final_losses / len(self._final_losses)).sum(axis=0)

    @cached_property
    def scores(self) -> Array:
        assert self.race is not None
        weights = score_weights(self.race.workload, self.runs.block)
        return weights[weights > 0] @ self.runs["val_score"][weights > 0] / (weights.sum() or math.nan)

    @cached_property
    def best(self) -> int | None:
        """The position of the setting that ends lowest."""
        return rates.choose(self.losses, SAME * gap(self.start, self.losses.min()))

    @cached_property
    def steps(self) -> Array:
        assert self.race is not None
        return self.race.steps(self.runs)

    @cached_property
    def _log_steps(self) -> Array:
        assert self.race is not None
        # A setting that usually misses comes after any that usually finishes, however quick its few finishes.
        finishing = self._safe & usually_finish(self.steps)
        return np.where(
            finishing if finishing.any() else self._safe, self.race.log_steps(self.steps), math.inf
        )

    @cached_property
    def quick(self) -> int | None:
        """The position of the setting that reaches the target soonest. Equals go by their final loss."""
        if self.race is None or self.best is None or not np.isfinite(self.steps[:, self._safe]).any():
            return self.best
        return int(np.lexsort([self.losses, self._log_steps.mean(axis=0)])[0])

    def edge(self, position: int | None) -> str:
        return "low" if position is None else rates.edge(self.settings[position].lr, self.grid)

    @cached_property
    def choice_variances(self) -> dict[str, float]:
        assert self.race is not None and self.best is not None and self.quick is not None
        numbers = split_numbers(self.race.workload, self.runs.block)
        return {
            "loss": _choice_variance(self._final_losses, self.best, numbers),
            "steps": _choice_variance(self._log_steps, self.quick, numbers),
        }

    @property
    def common_score(self) -> float:
        """At the constant rate at which optimizers are usually compared."""
        scores = (
            score
            for (lr, schedule, others), score in zip(self.settings, self.scores, strict=True)
            if lr == rates.COMMON_RATE and schedule != COSINE and not others
        )
        return float(next(scores, math.nan))

    def working_rates(self, on_grid: bool) -> dict[str, Any]:
        """The range of rates, under the best schedule, that never diverged and ended near the baseline.

        Where the least possible loss is known, half their runs must end at the target.
        """
        race, best = self.race, self.best
        assert race is not None and best is not None
        if race.least is None:
            level = race.best if math.isfinite(race.best) else self.losses[best]
            works = self.losses <= level + WORKING_SHARE * gap(self.start, level)
        else:
            works = (self._final_losses <= race.target).mean(axis=0) >= 0.5
        alike = [i for i, each in enumerate(self.settings) if each.schedule == self.settings[best].schedule]
        if not on_grid:  # other settings vary too, so a trial that fails says little of its rate
            alike = sorted((i for i in alike if works[i] or i == best), key=self.settings.__getitem__)
        if not (ends := rates.working_range(works[alike], alike.index(best))):
            return {}
        low, high = (self.settings[alike[end]].lr for end in ends)
        return {"lr_low": low, "lr_high": high, "decades": math.log10(high / low)}
