"""From each optimizer's speedup and final loss on each problem to its place over them all."""

import math
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core.records import Array
from fastgd.stats.comparison import compare
from fastgd.stats.intervals import interval
from fastgd.sweeps.results import LOSS_MARGIN, SLOWEST, STEPS_MARGIN, with_interval

WORST_RATIO = 4  # this many times the best one's steps earn no score
_OUTCOMES = {"win": "wins", "draw": "draws", "loss": "losses"}


def _by_problem(grid: pd.DataFrame, values: Any) -> dict[str, Array]:
    """For each optimizer. Every problem has a row for each, so they are paired."""
    return {name: own.to_numpy(float) for name, own in values.groupby(grid.optimizer, sort=False)}


def _costs(grid: pd.DataFrame, measure: str) -> dict[str, Array]:
    """The logarithm of the steps or the final loss, over the baseline's. Flat problems rank no speed."""
    if measure == "loss":
        return _by_problem(grid, np.log(grid.loss_ratio))
    steep = grid[~grid.flat]
    # Runs are not made longer than it takes to see this far, so a miss counts as exactly that.
    return _by_problem(steep, -np.log(steep.speedup.clip(lower=1 / SLOWEST)))


def _ratios(name: str, logarithms: Array | None) -> dict[str, float]:
    """Their geometric mean, and the ends of its interval."""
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
        pace = math.exp(np.log(own.seconds_speedup / own.speedup).mean())
        rows.append({
            "optimizer": name, "score": score, "low": low, "high": high,
            "mean_rank": float(places[own.index].mean()),
            **speedups,
            "seconds_speedup": speedups["speedup"] * pace,
            **_counts(own.outcome, ""),
            "reached": int(np.isfinite(own.steps).sum()),
            **_ratios("loss_ratio", losses[name]),
            **_counts(every.loss_outcome, "loss_"),
        })  # fmt: skip
    return pd.DataFrame(rows).sort_values(
        ["speedup", "loss_ratio"], ascending=[False, True], ignore_index=True
    )


def pairs(grid: pd.DataFrame) -> pd.DataFrame:
    """Paired by problem. The figures are ratios of b's steps, or b's final loss, to a's."""
    rows = [
        (measure, found.a, found.b, *np.exp([found.effect, found.low, found.high]), found.outcome)
        for measure, margin in (("steps", STEPS_MARGIN), ("loss", LOSS_MARGIN))
        for found in compare(_costs(grid, measure), math.log(margin))
    ]
    return pd.DataFrame(rows, columns=["measure", "a", "b", "effect", "low", "high", "outcome"])
