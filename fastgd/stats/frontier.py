"""The frontier: the final loss of a tuned run, as a function of the run length."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.records import Array
from fastgd.stats.intervals import interval, leave_one_out, mean_and_error

GAIN = 0.1  # the frontier is steep where doubling the length lowers the loss by this share
_MIN_LOG_GAIN = -math.log(1 - GAIN)
_MIN_STANDARD_ERRORS = 3  # a gain must be this many standard errors, since a small validation set is noisy
_MIN_LENGTH = 12  # steps
_NEAR = 4  # a crossing within this factor of the shortest length is near it
_INTERPOLATION_POINTS = 33  # points at which the curve between two lengths is evaluated
_MIN_SLOPE = 1e-6  # keeps the standard error finite where the curve is flat


def run_lengths(longest: int) -> list[int]:
    """Ascending run lengths, by halving ``longest`` down to about 12 steps. There are three if possible.

    >>> run_lengths(600)
    [19, 38, 75, 150, 300, 600]
    """
    lengths = [longest]
    while lengths[0] > 1 and (len(lengths) < 3 or halved(lengths[0]) >= _MIN_LENGTH):
        lengths.insert(0, halved(lengths[0]))
    return lengths


def halved(steps: int) -> int:
    return (steps + 1) // 2


class LogScale(NamedTuple):
    """Maps a loss to a *level*: the logarithm of its excess over ``floor``, up to a constant.

    It is an arcsinh, which is linear within ``unit`` of the floor, so a loss may reach or pass the floor.
    """

    floor: float
    unit: float

    def level(self, loss: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.arcsinh(np.clip((loss - self.floor) / self.unit, -1e300, 1e300))

    def loss(self, level: Any) -> Any:
        with np.errstate(over="ignore"):
            return self.floor + self.unit * np.sinh(level)


class PerplexityScale(LogScale):
    """The scale for a language model, whose loss is already the logarithm of its perplexity.

    Most of that loss is the text's own entropy, so any gain would look small as a share of the loss.
    """

    def level(self, loss: Any) -> Any:
        return loss

    def loss(self, level: Any) -> Any:
        return level


class Target(NamedTuple):
    """The target loss, as levels."""

    levels: Array  # one for each repeat
    flat: bool = False  # doubling the length never gained much, so steps to this target mean little


class Crossing(NamedTuple):
    """The run length at which the mean frontier over the repeats first reaches a target loss."""

    # One pseudovalue for each repeat. Their mean is the log of the steps, and their spread gives its error.
    log_steps: Array
    missed: bool  # the mean never reaches the target, so the longest length is used
    censored: bool  # the mean or a leave-one-out mean misses the target, so the steps are only a lower bound
    needs_shorter: bool  # shorter runs would locate the crossing better

    @property
    def steps(self) -> float:
        return math.exp(self.log_steps.mean())

    @property
    def whole_steps(self) -> float:
        """The steps, rounded, or infinity if the target was missed."""
        return math.inf if self.missed else float(round(self.steps))


def _first_zero(x: Array, y: Array) -> tuple[float, float]:
    """The x at which the curve first falls to zero, and its derivative with respect to a shift in y.

    If there is no such x within the range, the result is the nearer end, with a derivative of zero.
    """
    from scipy.interpolate import PchipInterpolator  # slow to import

    if not (after := int((y <= 0).argmax())):
        return x[0 if y[0] <= 0 else -1], 0.0
    curve, between = PchipInterpolator(x, y), np.linspace(x[after], x[after - 1], _INTERPOLATION_POINTS)
    found = np.interp(0, curve(between), between)
    return found, 1 / max(-curve(found, 1), _MIN_SLOPE)


class Frontier(NamedTuple):
    lengths: list[int]  # in ascending order
    levels: Array  # a row for each repeat, and a column for each length

    def at(self, steps: int) -> Array:
        return self.levels[:, self.lengths.index(steps)]

    def target(self) -> Target:
        """The levels at the longest length from which a doubling clearly lowers the loss by ``GAIN``.

        Beyond that length, a small change in loss would be a large change in steps. If there is no such
        length, the target is marked flat, and lies ``GAIN`` above the lowest level.
        """
        means = self.levels.mean(axis=0)
        for longer in range(len(means) - 1, 0, -1):
            best = self.levels[:, means[:longer].argmin()]
            gain, error = mean_and_error(best - self.levels[:, longer])
            if gain >= _MIN_LOG_GAIN and (gain >= _MIN_STANDARD_ERRORS * error or len(best) == 1):
                return Target(best)
        return Target(self.levels[:, means.argmin()] + _MIN_LOG_GAIN, flat=True)

    def crossing(self, target: Array) -> Crossing:
        """Find the first crossing by monotone cubic interpolation on log scales, without extrapolating.

        A single repeat's curve is too noisy, so the crossing is that of the mean curve. Each repeat's
        pseudovalue adds its residual at the nearest length, divided by the curve's slope (the delta method).
        Interpolated residuals would average two independent searches, and so understate the error.

        The pseudovalues are spread further if needed, so that their interval reaches the length at which the
        mean's confidence band first touches the target. That gives a missed target its lower bound. If the
        band touches it at the shortest length already, the interval reaches down to one step.
        """
        excess, log_lengths = self.levels - target[:, None], np.log(self.lengths)
        mean = excess.mean(axis=0)
        means = np.vstack([mean, leave_one_out(excess)])
        found, per_level = _first_zero(log_lengths, mean)
        nearest = abs(log_lengths - found).argmin()
        margins = mean - [interval(each)[1] for each in excess.T]
        touches_from_start = mean[0] <= margins[0] < math.inf
        if 0 < margins[nearest] < math.inf:
            earliest = 0.0 if touches_from_start else _first_zero(log_lengths, mean - margins)[0]
            per_level = max(per_level, (found - earliest) / margins[nearest])
        log_steps = found + np.nan_to_num(excess - mean)[:, nearest] * per_level
        misses = ~(means.min(axis=1) <= 0)
        # Far below the crossing, only noise puts the band on the target, and shorter runs would not help.
        is_near = found < math.log(_NEAR * self.lengths[0])
        needs_shorter = (means[:, 0] <= 0).any() or (touches_from_start and is_near)
        return Crossing(log_steps, bool(misses[0]), bool(misses.any()), bool(needs_shorter))

    def share_reaching(self, target: Array) -> float:
        """The share of repeats whose own frontier reaches their own target."""
        return float((self.levels.min(axis=1) <= target).mean())

    def shortest_reaching(self, target: Array) -> int | None:
        """The shortest length at which the mean level is at the mean target."""
        reaches = (self.levels - target[:, None]).mean(axis=0) <= 0
        return self.lengths[reaches.argmax()] if reaches.any() else None
