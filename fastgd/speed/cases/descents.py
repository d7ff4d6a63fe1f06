"""Whole descents on a function."""

from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from fastgd import SGD, Momentum, functions, minimize, multistart
from fastgd.speed.cases.case import Sides


# `functions.wave` calls our sine, which a twin must not borrow.
def numpy_wave(x: Any) -> Any:
    return 0.08 * x * x + np.sin(x)


def numpy_wave_slope(x: Any) -> Any:
    return 0.16 * x + np.cos(x)


def on_wave(steps: int) -> Sides:
    settings = (8.0, SGD(0.2), steps)
    return Sides(
        partial(minimize, functions.wave, *settings, functions.wave_slope),
        partial(minimize, numpy_wave, *settings, numpy_wave_slope, backend="numpy"),
        attrgetter("path", "values"),
    )


def on_rosenbrock(steps: int) -> Sides:
    start, gradient = np.array([-1.2, 1.0]), functions.rosenbrock_gradient
    descend = partial(minimize, functions.rosenbrock, start, Momentum(1e-4), steps, gradient)
    return Sides(descend, partial(descend, backend="numpy"), attrgetter("path", "values"))


def from_many_starts(starts: int) -> Sides:
    settings = (np.linspace(-10, 10, starts), SGD(0.2), 200)
    return Sides(
        partial(multistart, functions.wave, *settings, functions.wave_slope),
        partial(multistart, numpy_wave, *settings, numpy_wave_slope, backend="numpy"),
        attrgetter("x", "value"),
    )
