"""Choose finite-difference steps that suit each coordinate's scale and the domain of f.

A step is a multiple of ``max(1, |x|)``. Each coordinate has one step above x and one below.
"""

from typing import NamedTuple

import numpy as np

from fastgd._core.records import Array
from fastgd.descent.landscape import DOMAIN_ERRORS, Landscape

# The usual steps of a central difference: the cube roots of float64's and float32's precision.
FINE_STEP, COARSE_STEP = 6e-6, 5e-3
# A slope's relative error above _TOLERANCE starts a search for a better step, and one below _ENOUGH ends it.
_TOLERANCE, _ENOUGH = 1e-3, 1e-6
_FACTOR = 8  # between the steps that a search tries
_EPS = float(np.finfo(float).eps)


class _Trial(NamedTuple):
    """How well a step does for some coordinates.

    Over a good step, f is close to a parabola, and changes by much more than its rounding error.
    """

    misfit: Array  # the departure from a parabola; infinite where a slope is not finite
    size: Array  # of the slopes
    rounding: Array  # the slopes' rounding error, in units of the precision of f

    def error(self, precision: Array | float) -> Array:
        """The slopes' relative error: 1 if they are uninformative, and infinite if they are not finite."""
        error = np.fmin(1, (self.misfit + precision * self.rounding) / self.size)
        return np.where(self.misfit < np.inf, error, np.inf)

    def is_too_long(self, precision: float) -> Array:
        return ~(self.misfit <= _TOLERANCE * self.size + precision * self.rounding) | np.isinf(self.misfit)


class Steps(NamedTuple):
    sides: Array  # (2, coordinates) above and below; NaN where no difference can be taken
    error: Array


def _check_resolution(landscape: Landscape, x: Array, value: Array) -> None:
    """Refuse an f whose changes are lost to rounding, since its zero slope would look like a minimum."""
    h = COARSE_STEP * np.maximum(1, abs(x))
    hides_slopes = (np.spacing(abs(value)) > _TOLERANCE * h.max()).all()
    if hides_slopes and all((landscape.values_or_nan(x + move) == value).all() for move in (h, -h)):
        raise ValueError(
            f"f is {value[0]:.3g}, and changes by less than its rounding near the start, so it has no "
            "numerical gradient; subtract that constant from f, or pass grad"
        )


def _usual_step(landscape: Landscape, x: Array, value: Array) -> float:
    """The default step, which is coarse if f ignores a tiny move, as in float32 or with a large offset."""
    in_float32 = landscape.in_float32 or x.dtype == np.float32
    move = 1e-10 * np.maximum(1, abs(x)) * np.linspace(1, 2, len(x))
    if in_float32 or np.mean(landscape.values_or_nan(x + move) == value) > 0.5:
        return COARSE_STEP
    return FINE_STEP


class Differences:
    """Chooses the steps for one descent.

    ``value`` is f at x, and ``which`` holds the indices of some coordinates. In the private methods,
    ``value`` is repeated for each coordinate of a start.
    """

    def __init__(self, landscape: Landscape, start: Array, value: Array) -> None:
        _check_resolution(landscape, start, value)
        self.landscape, self.usual = landscape, _usual_step(landscape, start, value)
        self.precision = self.usual**3

    def _slopes(self, x: Array, which: Array, above: Array, below: Array) -> Array:
        """The slopes along these coordinates, with NaN where f raises an error."""
        try:
            return self.landscape.slopes(x, which, above, below)
        except DOMAIN_ERRORS:
            if len(which) == 1:
                return np.full(1, np.nan)
            halves = zip(*(np.array_split(part, 2) for part in (which, above, below)), strict=True)
            return np.concatenate([self._slopes(x, *half) for half in halves])

    def _one_sided(self, x: Array, which: Array, steps: Array) -> list[Array]:
        """The forward and backward differences over the steps, and then over half the steps."""
        none = np.zeros(len(which))
        return [
            self._slopes(x, which, *sides) for h in (steps, steps / 2) for sides in ((h, none), (none, h))
        ]

    def _try(self, x: Array, value: Array, which: Array, step: Array | float) -> _Trial:
        far_up, far_down, up, down = self._one_sided(x, which, np.full(len(which), step))
        misfit = abs(far_up + far_down - (up + down)) + abs(far_up - far_down - 2 * (up - down))
        rounding = 16 * abs(value[which]) / (step * np.maximum(1, abs(x[which])))
        return _Trial(np.where(np.isnan(misfit), np.inf, misfit), abs(far_up) + abs(far_down), rounding)

    def _shorten(self, x: Array, value: Array, which: Array, steps: Steps) -> None:
        """Search for shorter steps. At a kink none is better, so the default step stays."""
        size = abs(x).astype(np.float64)
        shortest = _FACTOR * np.finfo(x.dtype).eps * np.where(size > 0, size, _EPS) / np.maximum(1, size)
        step = self.usual / _FACTOR
        while len(which := which[step > shortest[which]]):
            trial = self._try(x, value, which, step)
            gains = _keep_better(steps, which, step, trial.error(self.precision))
            which, step = which[gains | trial.is_too_long(self.precision)], step / _FACTOR

    def _lengthen(self, x: Array, value: Array, which: Array, steps: Steps) -> None:
        """Search for longer steps. Where f seems flat, give up once the step is as large as x."""
        step = self.usual * _FACTOR
        while len(which):
            trial = self._try(x, value, which, step)
            error = np.where(trial.is_too_long(_EPS), np.inf, trial.error(_EPS))
            unresolved = (error > _TOLERANCE) & (error <= 1 if step * _FACTOR < 1 else error < 1)
            which, step = which[_keep_better(steps, which, step, error) | unresolved], step * _FACTOR

    def _use_one_side(self, x: Array, which: Array, steps: Steps) -> None:
        """At the edge of the domain, use a one-sided difference, unless the slope is unbounded there."""
        step = self.precision**0.5
        slopes = abs(np.reshape(self._one_sided(x, which, np.full(len(which), step)), (2, 2, -1)))
        usable = np.isfinite(slopes).all(axis=0) & (slopes[1] <= (1 + _TOLERANCE) * slopes[0] + step)
        steps.sides[:, which] = np.where(usable.any(axis=0), step * usable, np.nan)

    @np.errstate(all="ignore")
    def fit(self, x: Array, value: Array, earlier: Steps | None = None) -> Steps:
        """Choose the steps at x.

        Slopes vanish near any minimum, so a step may be longer than the default only if the ``earlier`` one
        was.
        """
        steps = Steps(np.full((2, len(x)), self.usual), np.zeros(len(x)))
        value = value.repeat(self.landscape.width)
        which = np.flatnonzero(np.isfinite(x) & np.isfinite(value))
        if not len(which):
            return steps
        trial = self._try(x, value, which, self.usual)
        steps.error[which], too_long = trial.error(self.precision), trial.is_too_long(self.precision)
        if too_long.any():
            self._shorten(x, value, which[too_long], steps)
            # An f that is about to overflow is diverging, and is not at the edge of its domain.
            if len(edge := np.flatnonzero(np.isinf(steps.error) & (value**2 < np.finfo(x.dtype).max))):
                self._use_one_side(x, edge, steps)
        may_grow = ~too_long if earlier is None else ~too_long & (earlier.sides[0, which] > self.usual)
        if may_grow.any():
            too_short = may_grow & (_EPS * trial.rounding >= _TOLERANCE * trial.size)
            steps.error[which[too_short]] = trial.error(_EPS)[too_short]
            self._lengthen(x, value, which[too_short], steps)
        return steps

    @np.errstate(all="ignore")
    def have_failed(self, used: Steps, fitted: Steps, x: Array, value: Array, last_move: Array) -> bool:
        """Whether the steps ``used`` to reach x are far worse there than the newly ``fitted`` ones."""
        old, new, value = used.sides.max(axis=0), fitted.sides.max(axis=0), value.repeat(self.landscape.width)
        which = np.flatnonzero((old != new) & np.isfinite(x) & np.isfinite(value))
        if not len(which):
            return False
        old, new = old[which], new[which]
        error = self._try(x, value, which, old).error(np.where(old > self.usual, _EPS, self.precision))
        # If the descent moves by more than the step, it passes over any feature that the step blurs.
        passing = (old > new) & (abs(last_move[which]) > old * np.maximum(1, abs(x[which])))
        is_worse = error > np.maximum(_TOLERANCE, _FACTOR * fitted.error[which])
        return bool((np.isinf(error) | (is_worse & ~passing)).any())


def _keep_better(steps: Steps, which: Array, step: float, error: Array) -> Array:
    """Adopt ``step`` where it is clearly better. Return a mask of where it was, and could still improve."""
    better = error < steps.error[which] / 4
    steps.sides[:, which[better]], steps.error[which[better]] = step, error[better]
    return better & (error > _ENOUGH)
