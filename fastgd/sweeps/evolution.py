"""An evolution strategy on the unit cube. Coordinate 0 is the learning rate, and may leave the cube."""

import functools
import math

import numpy as np

from fastgd._core.records import Array

_WIDTH = 0.9  # the spread of a generation in every coordinate but the learning rate
# The share of the first generation that is spread over all learning rates, in case the start is far off.
_EXPLORING_SHARE = 1 / 4
_EDGE = 0.1  # a best learning rate this near an end of the searched range moves that range
_NEAR = 0.2  # points whose learning rates are this near count as neighbours


@functools.lru_cache(64)
def _halton(count: int, dimensions: int) -> Array:
    from scipy.stats import qmc  # slow to import

    return qmc.Halton(dimensions, scramble=False).random(count)


class Evolution:
    """An ask-and-tell search: ``ask`` for a generation of points, and ``tell`` it their ranking.

    ``choices`` is the number of learning rates that the user gave, or 0. Given rates divide the first
    coordinate among them, and the search then stays inside the cube.
    """

    def __init__(self, start: Array | None, dimensions: int, choices: int) -> None:
        self.centre, self.choices = np.full(dimensions, 0.5) if start is None else start, choices
        self._exploring_share = 1.0 if start is None else _EXPLORING_SHARE
        self._span = (
            (0.0, 1.0) if choices else (min(self.centre[0] - _EDGE, 0), max(self.centre[0] + _EDGE, 1))
        )

    def ask(self, count: int, rate_width: float, rng: np.random.Generator) -> Array:
        """Points from a randomly shifted Halton sequence, in antithetic pairs that favour no direction."""
        dimensions, (low, high) = len(self.centre), self._span
        half = (_halton((count + 1) // 2, dimensions) + rng.random(dimensions)) % 1 - 0.5
        offsets = np.stack([half, -half], axis=1).reshape(-1, dimensions)[:count]
        widths = [max(rate_width, 2 / self.choices if self.choices else 0), *[_WIDTH] * (dimensions - 1)]
        points, explorers = self.centre + offsets * widths, int(self._exploring_share * count)
        points[:explorers, 0] = low + (high - low) * (np.arange(explorers) + rng.random()) / max(explorers, 1)
        return points

    def tell(self, ranked: Array, count: int) -> None:
        """Move the centre. Of the ``count`` points, ``ranked`` has those that did not diverge, best first."""
        (low, high), best = self._span, ranked[0, 0] if len(ranked) else -math.inf
        if len(ranked):
            # Average only near the best point, since the rates between two distant good ones may be bad.
            parents = ranked[: max(count // 2, 1)]
            parents = parents[abs(parents[:, 0] - best) <= _NEAR]
            weights = math.log(len(parents) + 0.5) - np.log(np.arange(1, len(parents) + 1))  # as in CMA-ES
            self.centre = weights @ parents / weights.sum()
            self.centre[1:] = self.centre[1:].clip(0, 1)
        at_edge = self._exploring_share == 1 and not self.choices and not low + _EDGE < best < high - _EDGE
        self._exploring_share = float(at_edge or not len(ranked))
        if self._exploring_share and not self.choices:
            # The next generation explores the adjacent range of learning rates.
            low = high - _NEAR if best > low + _EDGE else low - 1 + _NEAR
            self._span = low, low + 1
            if not len(ranked):
                self.centre = np.append(low + 0.5, self.centre[1:])
