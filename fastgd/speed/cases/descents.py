"""Whole descents on a function."""

from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from fastgd import SGD, Momentum, functions, kernels, minimize, multistart
from fastgd._core.records import Array
from fastgd.speed.cases.case import Sides


# `functions.wave` calls the compiled sine, which the NumPy side must not use.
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


def decays(fits: int) -> tuple[Array, Array, Array]:
    """Return the starts, x, and for each fit 50 noisy points of its own curve a·exp(−b·x) + c."""
    rng, x = np.random.default_rng(0), np.linspace(0, 4, 50)
    a, b, c = rng.uniform([1, 0.5, -1], [3, 2, 1], (fits, 3)).T[..., None]
    return (
        np.tile([1.0, 1.0, 0.0], (fits, 1)),
        x,
        a * np.exp(-b * x) + c + rng.normal(0, 0.05, (fits, len(x))),
    )


def decay_cost(p: Array, x: Array, y: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        total += (p[0] * kernels.exp(-p[1] * x[i]) + p[2] - y[i]) ** 2
    return total


def decay_gradient(p: Array, x: Array, y: Array) -> tuple[float, float, float]:
    by_a = by_b = by_c = 0.0
    for i in range(len(x)):
        decayed = kernels.exp(-p[1] * x[i])
        slope = 2 * (p[0] * decayed + p[2] - y[i])
        by_a, by_b, by_c = by_a + slope * decayed, by_b - slope * p[0] * x[i] * decayed, by_c + slope
    return by_a, by_b, by_c


def _numpy_decay_cost(p: Array, x: Array, y: Array) -> float:
    return np.sum((p[0] * np.exp(-p[1] * x) + p[2] - y) ** 2)


def _numpy_decay_gradient(p: Array, x: Array, y: Array) -> tuple[float, float, float]:
    decayed = np.exp(-p[1] * x)
    slopes = 2 * (p[0] * decayed + p[2] - y)
    return slopes @ decayed, -p[0] * (slopes * x) @ decayed, slopes.sum()


def fitting_decays(fits: int) -> Sides:
    starts, x, Y = decays(fits)
    fit = partial(multistart, starts=starts, optimizer=Momentum(0.002), steps=50, args=(x,), data=(Y,))
    return Sides(
        partial(fit, decay_cost, grad=decay_gradient),
        partial(fit, _numpy_decay_cost, grad=_numpy_decay_gradient, backend="numpy"),
        attrgetter("x", "value"),
    )
