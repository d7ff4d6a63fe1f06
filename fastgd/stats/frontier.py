"""The frontier: the loss at the end of a tuned run, against the length of that run."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.records import Array
from fastgd.stats.intervals import interval, mean_and_error, without_each

GAIN = 0.1  # the frontier is steep where doubling the length lowers the loss by this share
_STEEP = -math.log(1 - GAIN)
_CLEARLY = 3  # standard errors: on a few validation rows, noise alone makes such gains
_SHORTEST = 12  # steps
_BETWEEN = 33  # points at which the curve between two lengths is read
_LEAST_SLOPE = 1e-6  # keeps the error finite where the curve is level


def ladder(longest: int) -> list[int]:
    """Run lengths, each about twice the last: down to a dozen steps, and three of them where possible.

    >>> ladder(600)
    [19, 38, 75, 150, 300, 600]
    """
    lengths = [longest]
    while lengths[0] > 1 and (len(lengths) < 3 or halved(lengths[0]) >= _SHORTEST):
        lengths.insert(0, halved(lengths[0]))
    return lengths


def halved(steps: int) -> int:
    return (steps + 1) // 2


class LogScale(NamedTuple):
    """Turns losses into levels, whose differences are relative differences of the loss above ``floor``.

    It is the logarithm, but linear within ``unit`` of the floor, so a loss may reach the floor or pass it.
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
    """For a language model, whose loss is the logarithm of its perplexity, and so a level already.

    Most of that loss is the text's own entropy, beside which any gain would look small.
    """

    def level(self, loss: Any) -> Any:
        return loss

    def loss(self, level: Any) -> Any:
        return level


class Target(NamedTuple):
    levels: Array  # one for each repeat
    flat: bool = False  # no doubling gained much, so steps to it say little


class Crossing(NamedTuple):
    """Where the mean of the repeats falls to a target."""

    # One for each repeat. Their mean is the logarithm of the steps, and their spread gives its error.
    log_steps: Array
    missed: bool  # it never does, and the longest length stands in
    censored: bool  # with or without some repeat it never does, so the steps are only a lower bound
    below_from_start: bool  # likewise, the shortest length stands in

    @property
    def steps(self) -> float:
        return math.exp(self.log_steps.mean())

    @property
    def whole_steps(self) -> float:
        """Rounded, and infinite for a miss."""
        return math.inf if self.missed else float(round(self.steps))


def _first_zero(x: Array, y: Array) -> tuple[float, float]:
    """Where the curve first falls to zero, and how far that moves for each unit that the curve rises.

    If that is not inside the range of x, it is the nearer end, which does not move.
    """
    from scipy.interpolate import PchipInterpolator  # slow to import

    if not (after := int((y <= 0).argmax())):
        return x[0 if y[0] <= 0 else -1], 0.0
    curve, between = PchipInterpolator(x, y), np.linspace(x[after], x[after - 1], _BETWEEN)
    found = np.interp(0, curve(between), between)
    return found, 1 / max(-curve(found, 1), _LEAST_SLOPE)


class Frontier(NamedTuple):
    lengths: list[int]  # rising
    levels: Array  # a row for each repeat, and a column for each length

    def at(self, steps: int) -> Array:
        return self.levels[:, self.lengths.index(steps)]

    def target(self) -> Target:
        """Its own levels at the longest length from which the next doubling clearly gains ``GAIN``.

        Where it is flat, a small change in loss is a large one in steps. So without such a length, the
        target lies that far above its lowest level.
        """
        means = self.levels.mean(axis=0)
        for longer in range(len(means) - 1, 0, -1):
            best = self.levels[:, means[:longer].argmin()]
            gain, error = mean_and_error(best - self.levels[:, longer])
            if gain >= _STEEP and (gain >= _CLEARLY * error or len(best) == 1):
                return Target(best)
        return Target(self.levels[:, means.argmin()] + _STEEP, flat=True)

    def crossing(self, target: Array) -> Crossing:
        """The first, by monotone cubic interpolation in logarithms. Nothing is extrapolated.

        One repeat's curve is too rough to read, so the mean is read. A repeat's sample is that reading, moved
        by its residual at the nearest length over the curve's slope (the delta method). Residuals that were
        interpolated would average two searches, and understate the error. The samples also spread at least
        as far as the steps at which the target is first within the mean's interval, which bounds a miss.
        """
        excess, log_lengths = self.levels - target[:, None], np.log(self.lengths)
        mean = excess.mean(axis=0)
        means = np.vstack([mean, without_each(excess)])
        found, per_level = _first_zero(log_lengths, mean)
        nearest = abs(log_lengths - found).argmin()
        margins = mean - [interval(each)[1] for each in excess.T]
        if 0 < margins[nearest] < math.inf:
            per_level = max(
                per_level, (found - _first_zero(log_lengths, mean - margins)[0]) / margins[nearest]
            )
        log_steps = found + np.nan_to_num(excess - mean)[:, nearest] * per_level
        misses = ~(means.min(axis=1) <= 0)
        return Crossing(log_steps, bool(misses[0]), bool(misses.any()), bool((means[:, 0] <= 0).any()))

    def share_reaching(self, target: Array) -> float:
        """Of the repeats, each on its own."""
        return float((self.levels.min(axis=1) <= target).mean())

    def shortest_reaching(self, target: Array) -> int | None:
        """The shortest length at which the mean level is at the mean target."""
        reaches = (self.levels - target[:, None]).mean(axis=0) <= 0
        return self.lengths[reaches.argmax()] if reaches.any() else None
