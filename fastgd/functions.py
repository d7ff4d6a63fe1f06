"""Classic test functions. They read nothing outside this file, so their compiled code is cached on disk."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

# fastgd's sine keeps a compiled loop vectorised, but importing it loads Numba. This proxy defers the import.
_kernels = ModuleType("fastgd.kernels")
vars(_kernels)["__getattr__"] = cache(lambda name: getattr(import_module("fastgd.kernels"), name))


@dataclass(frozen=True, kw_only=True)
class Function:
    """A test function, with its minimum and the default settings for minimising it.

    >>> beale = FUNCTIONS["beale"]
    >>> beale.f(beale.minimizers[0]) == beale.minimum
    True
    """

    description: str
    f: Callable[[Any], Any]
    grad: Callable[[Any], Any]
    minimum: float  # the least value of f
    minimizers: tuple[Any, ...]  # the places where f has that value
    start: float | tuple[float, ...]
    spread: float  # random starts lie within this distance of `start`
    steps: int
    region: tuple[tuple[float, float], ...]  # the range of each variable in a plot


def wave(x: Any) -> Any:
    """0.08x² + sin x."""
    return 0.08 * x * x + _kernels.sin(x)


def wave_slope(x: Any) -> Any:
    return 0.16 * x + _kernels.cos(x)


def rosenbrock(x: Any) -> Any:
    """(1 − x)² + 100(y − x²)²."""
    return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2


def rosenbrock_gradient(x: Any) -> Any:
    height = x[1] - x[0] ** 2
    return np.array([-2 * (1 - x[0]) - 400 * x[0] * height, 200 * height])


def bowl(x: Any) -> Any:
    """(x² + 100y²) / 2."""
    return 0.5 * x[0] ** 2 + 50 * x[1] ** 2


def bowl_gradient(x: Any) -> Any:
    return np.array([1.0 * x[0], 100.0 * x[1]])


def _beale_residuals(x: Any) -> Any:
    return 1.5 - x[0] * (1 - x[1]), 2.25 - x[0] * (1 - x[1] ** 2), 2.625 - x[0] * (1 - x[1] ** 3)


def beale(x: Any) -> Any:
    """(1.5 − x + xy)² + (2.25 − x + xy²)² + (2.625 − x + xy³)²."""
    a, b, c = _beale_residuals(x)
    return a * a + b * b + c * c


def beale_gradient(x: Any) -> Any:
    a, b, c = _beale_residuals(x)
    along_x = a * (x[1] - 1) + b * (x[1] ** 2 - 1) + c * (x[1] ** 3 - 1)
    along_y = x[0] * (a + 2 * b * x[1] + 3 * c * x[1] ** 2)
    return np.array([2 * along_x, 2 * along_y])


def himmelblau(x: Any) -> Any:
    """(x² + y − 11)² + (x + y² − 7)²."""
    return (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2


def himmelblau_gradient(x: Any) -> Any:
    a, b = x[0] ** 2 + x[1] - 11, x[0] + x[1] ** 2 - 7
    return np.array([4 * a * x[0] + 2 * b, 2 * a + 4 * b * x[1]])


WAVE_MINIMUM = -0.8299273370676768
FUNCTIONS = {
    "wave": Function(
        description="A curve with three minima, 0.08x² + sin x",
        f=wave, grad=wave_slope, minimum=WAVE_MINIMUM, minimizers=(-1.3526467,),
        start=0.0, spread=10.0, steps=200, region=((-10, 10),),
    ),
    "rosenbrock": Function(
        description="Rosenbrock's narrow, curved valley",
        f=rosenbrock, grad=rosenbrock_gradient, minimum=0.0, minimizers=((1.0, 1.0),),
        start=(-1.2, 1.0), spread=0.5, steps=2000, region=((-2, 2), (-1, 3)),
    ),
    "bowl": Function(
        description="An ill-conditioned bowl, 100 times as curved along one axis as along the other",
        f=bowl, grad=bowl_gradient, minimum=0.0, minimizers=((0.0, 0.0),),
        start=(-4.0, 1.0), spread=0.5, steps=300, region=((-5, 3), (-1.6, 1.6)),
    ),
    "beale": Function(
        description="Beale's function: a flat valley between steep walls",
        f=beale, grad=beale_gradient, minimum=0.0, minimizers=((3.0, 0.5),),
        start=(1.0, 1.0), spread=0.4, steps=500, region=((-0.5, 4.5), (-1.5, 2)),
    ),
    "himmelblau": Function(
        description="Himmelblau's function: four equal minima around a hill",
        f=himmelblau, grad=himmelblau_gradient, minimum=0.0,
        minimizers=((3.0, 2.0), (-2.8051181, 3.1313125), (-3.7793103, -3.283186), (3.5844283, -1.8481265)),
        start=(0.0, 0.0), spread=4.0, steps=200, region=((-5, 5), (-5, 5)),
    ),
}  # fmt: skip
