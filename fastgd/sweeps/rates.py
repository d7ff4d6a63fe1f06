"""Learning rates: the user's own, the default range, and the grid of a scan."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgd._core import checks
from fastgd._core.records import Array

COMMON_RATE = 0.01  # where tutorials compare optimizers
LOWEST, HIGHEST = 0.0003, 3.0  # of the default range, before an optimizer's ``rate_scale``
WORKING_SHARE = 0.9  # of the way from no learning to the tuned loss, in levels
LIMITS = 1e-15, 1e4  # of any search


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


def along_default_range(share: float, scale: float) -> float:
    """The rate that far along it, in its logarithm. A share may lie beyond 0 and 1."""
    rate = scale * LOWEST * (HIGHEST / LOWEST) ** share
    return float(f"{min(max(rate, LIMITS[0]), LIMITS[1]):.3g}")


def grid_around(rate: float) -> list[float]:
    """..., 0.1, 0.3, 1, 3, ...: from two and a half decades below the rate to one and a half above."""
    middle = round(2 * math.log10(rate))
    return [float(f"{3 if half % 2 else 1}e{half // 2}") for half in range(middle - 5, middle + 4)]


def working_range(levels: Array, start: float, chosen: int) -> tuple[int, int]:
    """The ends of the unbroken stretch around the chosen rate that gets most of the way to its level."""
    failing = np.flatnonzero(~(levels <= levels[chosen] + (1 - WORKING_SHARE) * abs(start - levels[chosen])))
    below, above = (
        failing[failing < chosen].max(initial=-1),
        failing[failing > chosen].min(initial=len(levels)),
    )
    return int(below) + 1, int(above) - 1


def edge(low: float, high: float, grid: Sequence[float]) -> str:
    """Which ends of a range of rates are only the ends of the grid."""
    at_low, at_high = low == min(grid), high == max(grid)
    return "both" if at_low and at_high else "low" if at_low else "high" if at_high else ""
