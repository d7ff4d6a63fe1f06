"""From the outcomes at one size to choices, and then to summary rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastgd._core.metrics import Metric
from fastgd._core.records import Array
from fastgd._core.status import Status
from fastgd.problems.trials import TEST, TUNE, Outcome, Setting, Trial
from fastgd.sweeps import intervals, rates
from fastgd.sweeps.intervals import Scores

# Shares of the gap between the loss before learning and the best loss.
TARGET_SHARE = 0.05
TARGET_SHARE_OF_KNOWN = 0.001  # where the least possible loss is known
WORKING_SHARE = 0.1
_SAME = 1e-9


@dataclass(frozen=True, eq=False)
class Tuning:
    """The tuning runs at one size. Nothing here has seen a test row."""

    size: int
    names: Sequence[str]
    grid: Sequence[float]
    seeds: range
    outcomes: Mapping[Trial, Outcome]
    loss_range: tuple[float, float | None]
    struck: frozenset[tuple[str, float]] = frozenset()  # (optimizer, rate) at which a fresh run diverged

    def runs(self, name: str, lr: float) -> list[Outcome]:
        return [self.outcomes[Trial(TUNE, name, Setting(lr), self.size, seed)] for seed in self.seeds]

    @cached_property
    def losses(self) -> dict[str, Array]:
        """The mean validation loss at each rate; infinite where any run diverged."""

        def mean(runs: list[Outcome]) -> float:
            return sum(
                math.inf if run.status == Status.DIVERGED else run.val_loss / len(runs) for run in runs
            )

        return {name: np.array([mean(self.runs(name, lr)) for lr in self.grid]) for name in self.names}

    @cached_property
    def best(self) -> float:
        return float(min(losses.min() for losses in self.losses.values()))

    @cached_property
    def gap(self) -> float:
        """How much there was to learn. Where nothing was, a little is left for noise."""
        return max(self.loss_range[0] - self.best, 0) or 0.1 * abs(self.best)

    def safe_losses(self, name: str) -> Array:
        return np.where([(name, lr) in self.struck for lr in self.grid], math.inf, self.losses[name])

    @cached_property
    def chosen(self) -> dict[str, int | None]:
        return {name: rates.choose(self.safe_losses(name), _SAME * self.gap) for name in self.names}

    def works(self, name: str) -> Array:
        """For each rate: it never diverged, and it ended near the best. Where the least possible loss
        is known, half its runs must end at the target."""
        losses = self.safe_losses(name)
        if self.loss_range[1] is None:
            return losses <= self.best + WORKING_SHARE * self.gap
        ends = np.array([[run.val_loss for run in self.runs(name, lr)] for lr in self.grid])
        return np.isfinite(losses) & ((ends <= self.target).mean(axis=1) >= 0.5)

    @property
    def tuned(self) -> dict[str, float]:
        return {name: self.grid[position] for name, position in self.chosen.items() if position is not None}

    def edge(self, name: str) -> str:
        return rates.edge(self.chosen[name], len(self.grid))

    @property
    def target(self) -> float:
        start, least = self.loss_range
        if least is not None:
            return least + TARGET_SHARE_OF_KNOWN * (start - least)
        return self.best + TARGET_SHARE * self.gap

    def mean_score(self, name: str, lr: float) -> float:
        return float(np.mean([run.val_score for run in self.runs(name, lr)])) if lr in self.grid else math.nan

    @cached_property
    def seconds_per_step(self) -> dict[str, float]:
        """From the tuning runs, which score only their last weights.

        A step costs the same at any rate, and a busy machine only ever slows it: hence the lower
        quartile of all the runs that did not diverge.
        """
        runs = {name: [run for lr in self.grid for run in self.runs(name, lr)] for name in self.tuned}
        paces = {
            name: [r.seconds / r.steps for r in runs[name] if r.status != Status.DIVERGED] for name in runs
        }
        return {name: float(np.quantile(paces[name], 0.25)) for name in paces}


@dataclass(frozen=True, eq=False)
class Testing:
    """The fresh-seed runs at one size, at each optimizer's chosen rate."""

    tuning: Tuning
    seeds: range
    metric: Metric
    test_rows: int

    def runs(self, name: str, lr: float | None = None) -> list[Outcome]:
        """At ``lr``, or else at the chosen rate if there is one."""
        tuning, lr = self.tuning, lr or self.tuning.tuned.get(name)
        return (
            [tuning.outcomes[Trial(TEST, name, Setting(lr), tuning.size, seed)] for seed in self.seeds]
            if lr
            else []
        )

    def failures(self) -> set[tuple[str, float]]:
        """The chosen rates at which a run has now diverged."""
        tuned = self.tuning.tuned.items()
        return {
            (name, lr) for name, lr in tuned if any(run.status == Status.DIVERGED for run in self.runs(name))
        }

    @property
    def tolerance(self) -> float:
        """Scores closer than this are the same."""
        return _SAME * self.tuning.gap if self.metric.of_function else 1e-6

    def scores(self, name: str) -> Scores:
        runs = self.runs(name)
        shares = [run.shares for run in runs if run.shares is not None]
        return Scores(
            np.array([run.test_score for run in runs]), np.mean(shares, axis=0) if shares else np.empty(0)
        )

    def _row(self, name: str) -> dict[str, Any]:
        tuning, runs, chosen = self.tuning, self.runs(name), self.tuning.chosen[name]
        everything = runs + [run for lr in tuning.grid for run in tuning.runs(name, lr)]
        everything += [run for other, lr in tuning.struck if other == name for run in self.runs(name, lr)]
        row: dict[str, Any] = {
            "optimizer": name,
            "size": tuning.size,
            "runs": len(everything),
            "diverged": sum(run.status == Status.DIVERGED for run in everything),
            "edge": tuning.edge(name),
            "target_loss": tuning.target,
            "steps_to_target": math.inf,
            "seconds_to_target": math.inf,
            "reached": 0.0,
            "decades": 0.0,
            "common_lr_score": tuning.mean_score(name, rates.COMMON_RATE),
        }
        if chosen is None:
            return row
        lr, scores, steps = tuning.grid[chosen], self.scores(name), [run.steps_to_target for run in runs]
        row["test_low"], row["test_high"] = intervals.interval(scores, self.metric, self.test_rows)
        if self.metric.of_function and (least := tuning.loss_range[1]) is not None:
            row["test_low"] = max(row["test_low"], min(least, scores.mean))
        if working := rates.working_range(tuning.works(name), chosen):
            low, high = (tuning.grid[end] for end in working)
            row |= {"lr_low": low, "lr_high": high, "decades": math.log10(high / low)}
        return row | {
            "lr": lr,
            "test_score": scores.mean,
            "loss": sum(run.loss / len(runs) for run in runs),
            "val_loss": float(tuning.losses[name][chosen]),
            "val_score": tuning.mean_score(name, lr),
            "steps_to_target": float(np.median(steps)),
            "seconds_to_target": float(np.median(steps)) * tuning.seconds_per_step[name],
            "reached": float(np.isfinite(steps).mean()),
        }

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """One for each optimizer, best first."""
        sign, tolerance = -1 if self.metric.higher_is_better else 1, self.tolerance or 1.0

        def standing(row: dict[str, Any]) -> tuple[Any, ...]:
            if "lr" not in row:
                return (math.inf, math.inf, math.inf)
            return np.round(sign * row["test_score"] / tolerance), row["steps_to_target"], row["val_loss"]

        rows, tuned = sorted(map(self._row, self.tuning.names), key=standing), self.tuning.tuned
        # The leader is known only afterwards, so any pair might have been compared.
        leader, pairs = self.scores(rows[0]["optimizer"]), math.comb(len(tuned), 2)
        for rank, row in enumerate(rows, 1):
            name = row["optimizer"]
            row["rank"] = rank
            row["tied"] = name in tuned and not intervals.differ(
                leader, self.scores(name), pairs, self.tolerance
            )
        return rows

    @property
    def winner(self) -> str | None:
        return self.rows[0]["optimizer"] if self.rows[0]["tied"] else None
