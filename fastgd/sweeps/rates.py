"""Learning rates: the user's own, the default range, and the grid of a scan."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd.sweeps.arguments import as_list

COMMON_RATE = 0.01  # the learning rate at which tutorials usually compare optimizers
LOWEST, HIGHEST = 0.0003, 3.0  # of the default range, before an optimizer's ``rate_scale``
WORKING_SHARE = 0.9  # a rate works if it achieves this share of the tuned improvement in log-scale loss
LIMITS = 1e-15, 1e4  # no search goes beyond these learning rates


def given_rates(learning_rates: Any) -> tuple[float, ...]:
    rates = sorted({checks.real("each of learning_rates", rate, least=0) for rate in as_list(learning_rates)})
    if not rates or rates[0] == 0:
        raise ValueError(f"learning_rates must be one or more numbers above 0; got {learning_rates!r}")
    return tuple(rates)


def along_default_range(share: float, scale: float) -> float:
    """The learning rate at this share of the default range, on a log scale. ``share`` may leave [0, 1]."""
    rate = scale * LOWEST * (HIGHEST / LOWEST) ** share
    return float(f"{min(max(rate, LIMITS[0]), LIMITS[1]):.3g}")


def grid_around(rate: float) -> list[float]:
    """..., 0.1, 0.3, 1, 3, ...: from two and a half decades below the rate to one and a half above."""
    middle = round(2 * math.log10(rate))
    return [float(f"{3 if half % 2 else 1}e{half // 2}") for half in range(middle - 5, middle + 4)]


def working_range(levels: Array, start: float, chosen: int) -> tuple[int, int]:
    """The first and last index of the unbroken range of learning rates that work around ``chosen``."""
    failing = np.flatnonzero(~(levels <= levels[chosen] + (1 - WORKING_SHARE) * abs(start - levels[chosen])))
    below = failing[failing < chosen].max(initial=-1)
    above = failing[failing > chosen].min(initial=len(levels))
    return int(below) + 1, int(above) - 1


def edge(low: float, high: float, grid: Sequence[float]) -> str:
    """Which ends of a range of learning rates are at the edge of the grid: "low", "high", "both" or ""."""
    at_low, at_high = low == min(grid), high == max(grid)
    return "both" if at_low and at_high else "low" if at_low else "high" if at_high else ""
