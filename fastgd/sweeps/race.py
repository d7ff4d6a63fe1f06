"""The race: its target, and how soon a run gets there."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fastgd._core.records import Array
from fastgd.problems.base import Workload
from fastgd.problems.trials import TARGET
from fastgd.sweeps.runs import Block, Runs
from fastgd.sweeps.splits import Resplit, every_split, split_numbers

# Shares of the gap between the loss before learning and the lowest loss.
TARGET_SHARE = 0.03
TARGET_SHARE_OF_KNOWN = 0.001  # where the least possible loss is known
MISS_FACTOR = 2  # in a mean, a miss counts as this many whole runs
_RELIABLY = 0.75  # the share of the baseline's runs that must get as low
_GOOD_SETTINGS, _RESAMPLES = 4, 100


def _watched(runs: Runs, workload: Workload) -> Array:
    """The curves. With no held-out rows, a run is only as low as it stays."""
    curves = np.where(runs.diverged[..., None], math.inf, runs["curve"])
    return curves if workload.hold_out else np.maximum.accumulate(curves[..., ::-1], axis=-1)[..., ::-1]


def _lowest(runs: Runs, workload: Workload) -> Array:
    return np.fmin.reduce(_watched(runs, workload), axis=-1)


def _level(losses: Array) -> Array:
    """What fresh runs reliably get below at the best setting. The last axes are runs and settings."""
    # Weibull's quantile is the one that this share of fresh runs gets below, however few the runs are.
    return np.quantile(losses, _RELIABLY, axis=-2, method="weibull").min(axis=-1)


def _level_error(losses: Array) -> float:
    """The standard error of ``_level``."""
    good = losses[:, np.median(losses, axis=0).argsort()[:_GOOD_SETTINGS]]
    redrawn = np.random.default_rng(0).integers(len(good), size=(_RESAMPLES, len(good)))
    low, high = np.quantile(_level(good[redrawn]), [0.16, 0.84])  # a function's squares may overflow
    return float(high - low) / 2


def _levels(lowest: Array) -> tuple[Array, Array]:
    """``_level`` for each split, from a row of runs on each; and how far runs stray, pooled over them all."""
    # Only the best run is sure to show a split's hardness, since any other may have stalled.
    best, second = np.sort(lowest, axis=1)[:, :2].T
    best_of_others = np.where(lowest == best[:, None], second[:, None], best[:, None])
    strays = (lowest - best_of_others).reshape(-1, 1)
    return best + np.median(best_of_others.mean(axis=1) - best) + _level(strays), strays


def target_blocks(workload: Workload, baseline: Runs) -> list[Block]:
    """One tuning run on a split can't tell the split's hardness from the seed's luck. These runs can."""
    safe = ~baseline.diverged.any(axis=0)
    if not isinstance(workload, Resplit) or not safe.any():
        return []
    means = np.where(safe, _lowest(baseline, workload).mean(axis=0), math.inf)
    setting = baseline.block.settings[int(means.argmin())]
    return [baseline.block._replace(stage=TARGET, settings=[setting], seeds=workload.target_seeds)]


def usually_finish(steps: Array) -> Array:
    """Whether more than half of the seeds get to the target."""
    return np.isfinite(steps).mean(axis=0) > 0.5


@dataclass(frozen=True, eq=False)
class Race:
    """At one size. It comes from the problem, the user and the baseline's runs alone."""

    workload: Workload
    starts: Array  # on each split, the validation loss before anything is learnt
    least: float | None  # the least possible loss, where it is known
    best: float  # the baseline's lowest mean final loss; infinite if it always diverged
    targets: Array  # on each split; NaN if there is none
    basis: Array  # the losses whose ``_level`` moves all the targets; empty if luck has no part in them

    @classmethod
    def of(cls, workload: Workload, baseline: Runs, given: float | None, on_splits: list[Runs]) -> Self:
        """``on_splits`` are the runs of ``target_blocks``."""
        starts = np.array([each.loss_range()[0] for each in every_split(workload)])
        least, safe = workload.loss_range()[1], ~baseline.diverged.any(axis=0)
        means = (baseline["val_loss"][:, safe] / len(baseline.block.seeds)).sum(axis=0)
        best = float(means.min(initial=math.inf))
        basis = np.empty(0)
        if least is not None:
            targets = least + TARGET_SHARE_OF_KNOWN * (starts - least)
        else:
            levels: Array | float
            if on_splits:
                lowest = _lowest(on_splits[0], workload).reshape(len(starts), -1)
                levels, basis = _levels(np.minimum(lowest, starts[:, None]))
            else:
                basis = _lowest(baseline, workload)[:, safe]
                levels = _level(basis) if basis.size else math.nan
            targets = levels + TARGET_SHARE * np.maximum(starts - levels, 0)
        if given is not None:  # it is a loss on the first split's rows, and others are harder or easier
            targets, basis = given + np.nan_to_num(targets - targets[0]), np.empty(0)
        return cls(workload, starts, least, best, targets, basis)

    @cached_property
    def target_error(self) -> float:
        """The standard error of all the targets together, from the baseline's luck."""
        return _level_error(self.basis) if self.basis.size else 0.0

    @property
    def start(self) -> float:
        return float(self.starts.mean())

    @property
    def target(self) -> float:
        """On the first split."""
        return float(self.targets[0])

    def steps(self, runs: Runs) -> Array:
        """To the target, interpolated between the checks on either side. A miss is infinite."""
        curves, checks = _watched(runs, self.workload), np.append(0, self.workload.checks)
        numbers = split_numbers(self.workload, runs.block)[:, None]
        start, target = self.starts[numbers], self.targets[numbers]
        below = curves <= target[..., None]
        first = below.argmax(axis=-1)
        after, before = (np.take_along_axis(curves, i[..., None], -1)[..., 0] for i in (first, first - 1))
        before = np.where(first > 0, before, start)
        with np.errstate(all="ignore"):
            share = np.where(before > target, np.nan_to_num((before - target) / (before - after), nan=1), 0)
        steps = np.maximum(np.ceil(checks[first] + share * np.diff(checks)[first]), 1)
        return np.where(below.any(axis=-1), steps, math.inf)

    def drift(self, runs: Runs) -> float:
        """How far the typical log steps move when the targets are off by their standard error."""
        counts = np.ones(len(runs.block.seeds))
        easier, harder = (
            self.typical(replace(self, targets=self.targets + error).steps(runs).ravel(), counts)
            for error in (self.target_error, -self.target_error)
        )
        return float(harder - easier) / 2

    def log_steps(self, steps: Array) -> Array:
        """What is averaged. A miss is worse than any finish."""
        return np.log(np.minimum(steps, MISS_FACTOR * self.workload.steps))

    def typical(self, steps: Array, counts: Array) -> Array:
        """The mean of the log steps, with each seed counted so often; a miss, unless most of them finish.

        So a few lucky finishes never put an optimizer that usually misses ahead of one that usually finishes.
        """
        total = counts.sum(axis=-1)
        mean = (counts * self.log_steps(steps)).sum(axis=-1) / total
        finished = (counts * np.isfinite(steps)).sum(axis=-1)
        return np.where(2 * finished > total, mean, math.log(MISS_FACTOR * self.workload.steps))
