"""An evolution strategy in the unit cube. The first coordinate is the rate, which may leave the cube."""

import functools
import math

import numpy as np

from fastgd._core.records import Array

_WIDTH = 0.9  # of a generation, along all but the rate
_SCOUTS = 1 / 4  # of the first generation: they try every rate, since the start may be far off
_EDGE, _NEAR = 0.1, 0.2  # along the rate


@functools.lru_cache(64)
def _halton(count: int, dimensions: int) -> Array:
    from scipy.stats import qmc  # slow to import

    return qmc.Halton(dimensions, scramble=False).random(count)


class Evolution:
    """Ask for a generation of points, and tell it which were best.

    ``choices`` is the number of rates, if there are only so many. They then fill the cube, and it stays put.
    """

    def __init__(self, start: Array | None, dimensions: int, choices: int) -> None:
        self.centre, self.choices = np.full(dimensions, 0.5) if start is None else start, choices
        self._scouts = 1.0 if start is None else _SCOUTS
        self._span = (
            (0.0, 1.0) if choices else (min(self.centre[0] - _EDGE, 0), max(self.centre[0] + _EDGE, 1))
        )

    def ask(self, count: int, rate_width: float, rng: np.random.Generator) -> Array:
        """Halton's sequence, shifted at random, in mirrored pairs, which favour no direction."""
        dimensions, (low, high) = len(self.centre), self._span
        half = (_halton((count + 1) // 2, dimensions) + rng.random(dimensions)) % 1 - 0.5
        offsets = np.stack([half, -half], axis=1).reshape(-1, dimensions)[:count]
        widths = [max(rate_width, 2 / self.choices if self.choices else 0), *[_WIDTH] * (dimensions - 1)]
        points, scouts = self.centre + offsets * widths, int(self._scouts * count)
        points[:scouts, 0] = low + (high - low) * (np.arange(scouts) + rng.random()) / max(scouts, 1)
        return points

    def tell(self, ranked: Array, count: int) -> None:
        """``ranked`` has those of the ``count`` points that did not diverge, best first."""
        (low, high), best = self._span, ranked[0, 0] if len(ranked) else -math.inf
        if len(ranked):
            # Good rates that lie far apart say nothing of those between them.
            parents = ranked[: max(count // 2, 1)]
            parents = parents[abs(parents[:, 0] - best) <= _NEAR]
            weights = math.log(len(parents) + 0.5) - np.log(np.arange(1, len(parents) + 1))  # as in CMA-ES
            self.centre = weights @ parents / weights.sum()
            self.centre[1:] = self.centre[1:].clip(0, 1)
        at_edge = self._scouts == 1 and not self.choices and not low + _EDGE < best < high - _EDGE
        self._scouts = float(at_edge or not len(ranked))
        if self._scouts and not self.choices:  # the next generation tries the rates beyond
            low = high - _NEAR if best > low + _EDGE else low - 1 + _NEAR
            self._span = low, low + 1
            if not len(ranked):
                self.centre = np.append(low + 0.5, self.centre[1:])
