"""The functions of the built-in problems. They read nothing outside this file, so they are cached on disk."""

from typing import Any

import numpy as np

from fastgd.kernels import cos, sin

WAVE_MINIMUM = -0.8299273370676768  # at x = -1.35264670


def wave(x: Any) -> Any:
    """A curve with three minima."""
    return 0.08 * x * x + sin(x)


def wave_slope(x: Any) -> Any:
    return 0.16 * x + cos(x)


def rosenbrock(x: Any) -> Any:
    """A narrow, curved valley, with its minimum of 0 at (1, 1)."""
    return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2


def rosenbrock_gradient(x: Any) -> Any:
    height = x[1] - x[0] ** 2
    return np.array([-2 * (1 - x[0]) - 400 * x[0] * height, 200 * height])
