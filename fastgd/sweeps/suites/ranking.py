"""Rank the optimizers over all problems, from their speedup and final loss on each."""

import math
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core.records import Array
from fastgd.stats.comparison import compare
from fastgd.stats.intervals import interval
from fastgd.sweeps.results import LOSS_MARGIN, SLOWEST, STEPS_MARGIN, with_interval

WORST_RATIO = 4  # an optimizer that needs this many times the fewest steps scores zero on that problem
_OUTCOMES = {"win": "wins", "draw": "draws", "loss": "losses"}


def _by_problem(grid: pd.DataFrame, values: Any) -> dict[str, Array]:
    """Each optimizer's values, one for each problem and in the same order, so that they are paired."""
    return {name: own.to_numpy(float) for name, own in values.groupby(grid.optimizer, sort=False)}


def _costs(grid: pd.DataFrame, measure: str) -> dict[str, Array]:
    """The log ratio of the steps or the final loss to the baseline's. Steps leave out flat problems."""
    if measure == "loss":
        return _by_problem(grid, np.log(grid.loss_ratio))
    steep = grid[~grid.flat]
    # Runs are not extended to measure a larger slowdown, so a miss counts as exactly this one.
    return _by_problem(steep, -np.log(steep.speedup.clip(lower=1 / SLOWEST)))


def _ratios(name: str, logarithms: Array | None) -> dict[str, float]:
    """Columns for the geometric mean of the ratios, and for the ends of its interval."""
    return with_interval(name, [math.nan] * 3 if logarithms is None else np.exp(interval(logarithms)))


def _counts(outcomes: pd.Series, prefix: str) -> dict[str, int]:
    return {prefix + plural: int((outcomes == outcome).sum()) for outcome, plural in _OUTCOMES.items()}


def rank(grid: pd.DataFrame) -> pd.DataFrame:
    """A row for each optimizer, by speedup and then by final loss."""
    steps, losses, steep, rows = _costs(grid, "steps"), _costs(grid, "loss"), grid[~grid.flat], []
    places = steep.groupby("problem").steps.rank()
    scores = _by_problem(steep, ((WORST_RATIO - steep.ratio) / (WORST_RATIO - 1)).clip(0, 1))
    for name, every in grid.groupby("optimizer", sort=False):
        own = every[~every.flat]
        score, low, high = np.clip(interval(scores[name]), 0, 1).tolist() if len(own) else [math.nan] * 3
        speedups = _ratios("speedup", -steps[name] if len(own) else None)
        step_speedup = math.exp(np.log(own.seconds_speedup / own.speedup).mean())
        rows.append({
            "optimizer": name, "score": score, "low": low, "high": high,
            "mean_rank": float(places[own.index].mean()),
            **speedups,
            "seconds_speedup": speedups["speedup"] * step_speedup,
            **_counts(own.outcome, ""),
            "reached": int(np.isfinite(own.steps).sum()),
            **_ratios("loss_ratio", losses[name]),
            **_counts(every.loss_outcome, "loss_"),
        })  # fmt: skip
    return pd.DataFrame(rows).sort_values(
        ["speedup", "loss_ratio"], ascending=[False, True], ignore_index=True
    )


@np.errstate(over="ignore")  # with two problems, an interval can be that wide
def pairs(grid: pd.DataFrame) -> pd.DataFrame:
    """Compare each pair over the problems. The effects are ratios of b's steps or final loss to a's."""
    rows = [
        (measure, found.a, found.b, *np.exp([found.effect, found.low, found.high]), found.outcome)
        for measure, margin in (("steps", STEPS_MARGIN), ("loss", LOSS_MARGIN))
        for found in compare(_costs(grid, measure), math.log(margin))
    ]
    return pd.DataFrame(rows, columns=["measure", "a", "b", "effect", "low", "high", "outcome"])
