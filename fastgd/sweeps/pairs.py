"""Each pair of optimizers: is one better, is there no difference that matters, or is it unresolved?"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from fastgd.sweeps import intervals
from fastgd.sweeps.intervals import Sample
from fastgd.sweeps.race import TARGET_SHARE_OF_KNOWN, Race
from fastgd.sweeps.scoring import Scoring
from fastgd.sweeps.tuning import gap

# Smaller differences do not matter.
STEPS_MARGIN = 1.05  # a ratio
LOSS_MARGIN = 0.01  # a share of the gap


def loss_margin(race: Race) -> float:
    if race.least is not None:
        return TARGET_SHARE_OF_KNOWN * (race.start - race.least)
    return LOSS_MARGIN * gap(race.start, race.best if math.isfinite(race.best) else 0.0)


def _judged(effect: float, low: float, high: float, margin: float) -> dict[str, Any]:
    if low > 0 and effect > margin:
        outcome = "a"
    elif high < 0 and effect < -margin:
        outcome = "b"
    else:
        outcome = "same" if -margin <= low and high <= margin else "unresolved"
    return {"effect": effect, "low": low, "high": high, "outcome": outcome, "margin": margin}


def compare(a: Sample, b: Sample, margin: float, level: float = intervals.LEVEL) -> dict[str, Any]:
    """Lower is better."""
    difference = b.minus(a)
    return _judged(difference.mean, *intervals.interval(difference, level), margin)


def jointly(comparisons: Sequence[Callable[[float], dict[str, Any]]]) -> list[dict[str, Any]]:
    """Each comparison at one level, such that few of the differences found are false.

    This is Benjamini and Hochberg's procedure: the fewer intervals exclude zero, the wider they all are.
    """
    found = len(comparisons)
    while found:
        rows = [each(1 - (1 - intervals.LEVEL) * found / len(comparisons)) for each in comparisons]
        if (apart := max(1, sum(row["low"] > 0 or row["high"] < 0 for row in rows))) == found:
            return rows
        found = apart
    return []


def _by_log_steps(a: Scoring, b: Scoring, level: float) -> dict[str, Any]:
    if not (a.finishes or b.finishes):
        return _judged(math.nan, math.nan, math.nan, math.log(STEPS_MARGIN))
    difference = b.compared_log_steps.minus(a.compared_log_steps)
    return _judged(difference.value, *difference.interval(level), math.log(STEPS_MARGIN))


def _by_loss(a: Scoring, b: Scoring, level: float) -> dict[str, Any]:
    return compare(a.compared_loss, b.compared_loss, loss_margin(a.race), level)


def pair_rows(size: int, scorings: Mapping[str, Scoring]) -> Iterator[dict[str, Any]]:
    """The leader is known only afterwards, so every pair counts as a comparison."""
    pairs = list(itertools.combinations(scorings, 2))
    for measure, by in (("steps", _by_log_steps), ("loss", _by_loss)):
        rows = jointly([functools.partial(by, scorings[a], scorings[b]) for a, b in pairs])
        for (a, b), row in zip(pairs, rows, strict=True):
            if measure == "steps":
                row |= {name: math.exp(row[name]) for name in ("effect", "low", "high", "margin")}
            yield {"size": size, "measure": measure, "a": a, "b": b} | row
