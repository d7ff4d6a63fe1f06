"""Pairwise comparisons of a study's optimizers. Every statement of which one is better comes from here."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastgd.stats.comparison import Comparison, compare
from fastgd.stats.frontier import Crossing
from fastgd.sweeps.results import LOSS_MARGIN, STEPS_MARGIN
from fastgd.sweeps.study import Study

_FIGURES = ("effect", "low", "high", "margin")


def by_steps(crossings: Mapping[str, Crossing], names: Sequence[str]) -> list[Comparison]:
    """Compare the logarithms of the steps to the target loss."""
    censored = [name for name in names if crossings[name].censored]
    return compare({name: crossings[name].log_steps for name in names}, math.log(STEPS_MARGIN), censored)


def by_loss(study: Study, names: Sequence[str], steps: int) -> list[Comparison]:
    """Compare the log-scale losses at the end of runs of this length."""
    return compare({name: study.compared_levels(name, steps) for name in names}, math.log(LOSS_MARGIN))


def beat_longest(study: Study, name: str) -> set[int]:
    """The run lengths at which this optimizer's final loss is significantly below its longest run's."""
    levels = {str(steps): study.compared_levels(name, steps) for steps in study.frontiers[name].lengths}
    comparisons, longest = compare(levels, math.log(LOSS_MARGIN)), str(study.plan.steps)
    return {int(each.a) for each in comparisons if each.b == longest and each.outcome == "a"}


def behind(comparisons: Sequence[Comparison], name: str) -> set[str]:
    """The names that are significantly worse than ``name``."""
    return {each.b if each.a == name else each.a for each in comparisons if each.better == name}


def _ratios(found: Comparison) -> dict[str, float]:
    with np.errstate(over="ignore"):
        return {name: float(np.exp(getattr(found, name))) for name in _FIGURES}


def speedup(
    crossings: Mapping[str, Crossing], name: str, baseline: str, can_rank_speed: bool
) -> tuple[float, ...]:
    """The speedup over the baseline, and the ends of its interval. No other optimizer affects them."""
    if name == baseline and not crossings[name].missed:
        return 1.0, 1.0, 1.0
    if not can_rank_speed or (crossings[name].censored and crossings[baseline].censored):
        return math.nan, math.nan, math.nan
    (found,) = by_steps(crossings, [name, baseline])
    return tuple(_ratios(found).values())[:3]


def pair_rows(study: Study, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Rows with PAIR_COLUMNS. There are none by steps if the baseline's frontier is flat."""
    steps = study.plan.steps
    for found in by_steps(study.crossings, names) if study.can_rank_speed else ():
        yield {"measure": "steps", "a": found.a, "b": found.b, "outcome": found.outcome} | _ratios(found)
    for found in by_loss(study, names, steps):
        level, loss = study.compared_levels(found.a, steps).mean(), study.scale.loss
        differences = {name: float(loss(level + getattr(found, name)) - loss(level)) for name in _FIGURES}
        yield {"measure": "loss", "a": found.a, "b": found.b, "outcome": found.outcome} | differences
