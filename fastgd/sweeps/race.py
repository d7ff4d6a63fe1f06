"""The race: its target, and how soon a run gets there."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastgd._core.records import Array
from fastgd.problems.base import Workload
from fastgd.sweeps.runs import Runs

# Shares of the gap between the loss before learning and the lowest loss.
TARGET_SHARE = 0.03
TARGET_SHARE_OF_KNOWN = 0.001  # where the least possible loss is known
MISS_FACTOR = 2  # in a ratio, a miss counts as this many whole runs
_RELIABLY = 0.75  # the share of the baseline's runs that must get as low


def _watched(runs: Runs, workload: Workload) -> Array:
    """The curves. With no held-out rows, a run is only as low as it stays."""
    curves = np.where(runs.diverged[..., None], math.inf, runs["curve"])
    return curves if workload.hold_out else np.maximum.accumulate(curves[..., ::-1], axis=-1)[..., ::-1]


@dataclass(frozen=True)
class Race:
    """At one size. It comes from the problem, the user and the baseline's tuning runs alone."""

    workload: Workload
    start: float  # the validation loss before anything is learnt
    least: float | None  # the least possible loss, where it is known
    best: float  # the baseline's lowest mean final loss; infinite if it always diverged
    target: float  # NaN if there is none

    @classmethod
    def of(cls, workload: Workload, baseline: Runs, given: float | None) -> Self:
        (start, least), safe = workload.loss_range(), ~baseline.diverged.any(axis=0)
        best, target = math.inf, math.nan
        if safe.any():
            best = float((baseline["val_loss"][:, safe] / len(baseline.block.seeds)).sum(axis=0).min())
            lowest = np.fmin.reduce(_watched(baseline, workload)[:, safe], axis=-1)
            level = float(np.quantile(lowest, _RELIABLY, axis=0, method="higher").min())
            target = level + TARGET_SHARE * max(start - level, 0)
        if least is not None:
            target = least + TARGET_SHARE_OF_KNOWN * (start - least)
        return cls(workload, start, least, best, target if given is None else given)

    def steps(self, runs: Runs) -> Array:
        """To the target, interpolated between the checks on either side. A miss is infinite."""
        curves, checks = _watched(runs, self.workload), np.append(0, self.workload.checks)
        below = curves <= self.target
        first = below.argmax(axis=-1)
        after, before = (np.take_along_axis(curves, i[..., None], -1)[..., 0] for i in (first, first - 1))
        before = np.where(first > 0, before, self.start)
        with np.errstate(all="ignore"):
            share = np.where(
                before > self.target, np.nan_to_num((before - self.target) / (before - after), nan=1), 0
            )
        steps = np.maximum(np.ceil(checks[first] + share * np.diff(checks)[first]), 1)
        return np.where(below.any(axis=-1), steps, math.inf)

    def log_steps(self, steps: Array) -> Array:
        """What is averaged and compared. A miss is worse than any finish."""
        return np.log(np.minimum(steps, MISS_FACTOR * self.workload.steps))
