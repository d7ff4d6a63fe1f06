"""Each pair of optimizers: is one better, is there no difference that matters, or is it unresolved?"""

import itertools
import math
from collections.abc import Iterator, Mapping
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


def _level(comparisons: int) -> float:
    """Bonferroni's."""
    return 1 - (1 - intervals.LEVEL) / comparisons


def _judged(effect: float, low: float, high: float, margin: float) -> dict[str, Any]:
    if low > 0 and effect > margin:
        outcome = "a"
    elif high < 0 and effect < -margin:
        outcome = "b"
    else:
        outcome = "same" if -margin <= low and high <= margin else "unresolved"
    return {"effect": effect, "low": low, "high": high, "outcome": outcome, "margin": margin}


def compare(a: Sample, b: Sample, margin: float, comparisons: int = 1) -> dict[str, Any]:
    """Lower is better. The interval allows for this many comparisons."""
    difference = b.minus(a)
    return _judged(difference.mean, *intervals.interval(difference, _level(comparisons)), margin)


def _by_steps(a: Scoring, b: Scoring, comparisons: int) -> dict[str, Any]:
    difference = b.log_steps.minus(a.log_steps)
    row = _judged(difference.value, *difference.interval(_level(comparisons)), math.log(STEPS_MARGIN))
    row |= {name: math.exp(row[name]) for name in ("effect", "low", "high")} | {"margin": STEPS_MARGIN}
    if not (a.finishes or b.finishes):
        return row | dict.fromkeys(("effect", "low", "high"), math.nan) | {"outcome": "unresolved"}
    return row


def pair_rows(size: int, scorings: Mapping[str, Scoring]) -> Iterator[dict[str, Any]]:
    """The leader is known only afterwards, so every pair counts as a comparison."""
    pairs = list(itertools.combinations(scorings.items(), 2))
    for (a, first), (b, second) in pairs:
        yield {"size": size, "measure": "steps", "a": a, "b": b} | _by_steps(first, second, len(pairs))
    for (a, first), (b, second) in pairs:
        losses = first.measures["loss"], second.measures["loss"]
        found = compare(*losses, loss_margin(first.race), len(pairs))
        yield {"size": size, "measure": "loss", "a": a, "b": b} | found
