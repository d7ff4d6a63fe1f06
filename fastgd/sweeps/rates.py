"""The grid of learning rates, and the choice of one from validation losses."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgd._core import checks
from fastgd._core.records import Array

COMMON_RATE = 0.01  # where tutorials compare optimizers
_LOWEST, _HIGHEST = -30, 8  # rungs: 1e-15 and 1e4
_EXTENSION = 2


def _rate(rung: int) -> float:
    """..., 0.1, 0.3, 1, 3, ...: two to a decade."""
    return float(f"{3 if rung % 2 else 1}e{rung // 2}")


def _rung(rate: float) -> int:
    return round(2 * math.log10(rate))


def default_rates(scale: float = 1.0) -> tuple[float, ...]:
    """0.0003 to 3, times the rung nearest to ``scale``."""
    return tuple(_rate(rung + _rung(scale)) for rung in range(-7, 2))


DEFAULT_RATES = default_rates()


def given_rates(learning_rates: Any) -> tuple[float, ...]:
    listed = (
        learning_rates
        if np.iterable(learning_rates) and not isinstance(learning_rates, str)
        else [learning_rates]
    )
    rates = sorted({checks.real("each of learning_rates", rate, least=0) for rate in listed})
    if not rates or rates[0] == 0:
        raise ValueError(f"learning_rates must be one or more numbers above 0; got {learning_rates!r}")
    return tuple(rates)


def choose(losses: Array, tolerance: float) -> int | None:
    """The position of the best mean loss, or None if every setting had a run diverge (an infinite loss).

    Among settings that are equally good, the middle one, which is the farthest from failing.
    """
    if not np.isfinite(losses).any():
        return None
    best = np.flatnonzero(losses <= losses.min() + tolerance)
    return int(best[(len(best) - 1) // 2])


def edge(lr: float, grid: Sequence[float]) -> str:
    """Which end of the grid may hide a better rate than this: "low", "high" or ""."""
    return "low" if lr == grid[0] else "high" if lr == grid[-1] else ""


def extension(grid: Sequence[float], edges: set[str]) -> list[float]:
    """The rates to add to a default grid whose chosen rates lie at these edges."""
    low, high = _rung(grid[0]), _rung(grid[-1])
    below = range(max(low - _EXTENSION, _LOWEST), low) if "low" in edges else ()
    above = range(high + 1, min(high + _EXTENSION, _HIGHEST) + 1) if "high" in edges else ()
    return [_rate(rung) for rung in (*below, *above)]


def working_range(works: Array, chosen: int) -> tuple[int, int] | None:
    """The ends of the unbroken stretch of working rates around the chosen one."""
    if not works[chosen]:
        return None
    failing = np.flatnonzero(~works)
    below, above = (
        failing[failing < chosen].max(initial=-1),
        failing[failing > chosen].min(initial=len(works)),
    )
    return int(below) + 1, int(above) - 1
