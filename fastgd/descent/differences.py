"""Choose the step of central differences, for a function that comes without its gradient."""

from collections.abc import Callable

import numpy as np

from fastgd._core.records import COARSE_STEP, FINE_STEP, Array
from fastgd.descent.landscape import End, Landscape

_SHRINK, _MISFIT = 8, 1e-3


def _longest(landscape: Landscape, x: Array, value: Array) -> float:
    """Longer if f rounds to float32 inside, or is dwarfed by a constant: such an f misses a tiny move."""
    in_float32 = any(getattr(part, "dtype", None) == np.float32 for part in (x, *landscape.args))
    move = 1e-10 * np.maximum(1, abs(x)) * np.linspace(1, 2, len(x))
    return COARSE_STEP if in_float32 or np.mean(landscape.values(x + move) == value) > 0.5 else FINE_STEP


def _check_resolution(landscape: Landscape, x: Array, value: Array) -> None:
    """A slope that is lost in the rounding of f would pass for a minimum."""
    h = COARSE_STEP * np.maximum(1, abs(x))
    hides_slopes = (np.spacing(abs(value)) > _MISFIT * h.max()).all()
    if hides_slopes and all((landscape.values(x + move) == value).all() for move in (h, -h)):
        raise ValueError(
            f"f is {value[0]:.3g}, and changes by less than its rounding near the start; "
            "subtract that constant from f, or pass grad"
        )


def _fitting(landscape: Landscape, x: Array, value: Array, longest: float, precision: float) -> float:
    """The longest step over which f looks like a parabola; ``longest`` if none does, as at a kink."""
    step, noise = longest, 16 * precision * abs(value)
    while step > 8 * np.finfo(x.dtype).eps:
        h = np.exp2(np.floor(np.log2(step * np.maximum(1, abs(x)))))  # so that x ± h is exact
        far_up, far_down, up, down = (landscape.values(x + h * share) - value for share in (1, -1, 0.5, -0.5))
        size = abs(far_up) + abs(far_down)
        misfit = abs(far_up - far_down - 2 * (up - down)) + abs(far_up + far_down - 4 * (up + down))
        if not (misfit > _MISFIT * size + noise).any():
            # A step too short for f to notice fits any shape.
            return step if np.mean(_MISFIT * size > noise) >= 0.5 else longest
        step /= _SHRINK
    return longest


def with_fitting_differences(
    landscape: Landscape, start: Array, first: Array, descend: Callable[[], End]
) -> End:
    """Descend, and once more if f turns out to be finer at the end than at the start."""
    _check_resolution(landscape, start, first)
    step = _longest(landscape, start, first)
    precision = step**3

    def fitting(x: Array, value: Array, longest: float) -> float:
        try:
            with np.errstate(all="ignore"):
                return _fitting(landscape, x, value, longest, precision)
        except (ValueError, ArithmeticError):  # outside the domain of f
            return longest

    landscape.difference = fitting(start, first, step)
    end = descend()
    if (finer := fitting(end.x, end.value, landscape.difference)) < landscape.difference:
        landscape.difference = finer
        return descend()
    return end
