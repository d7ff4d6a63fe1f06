"""From each optimizer's steps on each problem to one ranking, by AlgoPerf's score."""

import itertools
import math

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fastgd._core.records import Array
from fastgd.sweeps.intervals import LEVEL

WORST_RATIO = 4  # this many times the best one's steps earn nothing
_PRIOR_SQUARES = 1 / 12  # of one more problem, with any score: a few that happen to agree prove little


def score_of(ratios: Array) -> Array:
    """What these multiples of the fewest steps earn on one problem."""
    return np.clip((WORST_RATIO - ratios) / (WORST_RATIO - 1), 0, 1)


def problem_scores(grid: pd.DataFrame) -> pd.DataFrame:
    """Problems by optimizers. A column's mean is the area under its profile, from 1 to ``WORST_RATIO``."""
    scores = score_of(grid.ratio.to_numpy())
    table = grid.assign(score=scores).pivot(index="problem", columns="optimizer", values="score")
    return table[grid.optimizer.unique()]


def _half_width(by_problem: Array, comparisons: int = 1) -> float:
    """Of a t interval. Each problem's figure carries the luck of its own seeds, split and tuning."""
    if (count := len(by_problem)) < 2:
        return math.inf
    variance = (np.square(by_problem - by_problem.mean()).sum() + _PRIOR_SQUARES) / (count - 1)
    return float(stdtrit(count - 1, 1 - (1 - LEVEL) / 2 / comparisons)) * math.sqrt(variance / count)


def _typical(speedups: pd.Series) -> float:
    return float(np.exp(np.log(speedups).mean()))


def rank(grid: pd.DataFrame) -> pd.DataFrame:
    """A row for each optimizer, best first."""
    scores, rows = problem_scores(grid), []
    places = grid.groupby("problem").steps.rank()
    for name, own in grid.groupby("optimizer", sort=False):
        score, half = float(scores[name].mean()), _half_width(scores[name].to_numpy())
        rows.append({
            "optimizer": name,
            "score": score,
            "low": max(score - half, 0.0),
            "high": min(score + half, 1.0),
            "mean_rank": float(places[own.index].mean()),
            "speedup": _typical(own.speedup),
            "seconds_speedup": _typical(own.seconds_speedup),
            "wins": int((own.outcome == "win").sum()),
            "draws": int((own.outcome == "draw").sum()),
            "losses": int((own.outcome == "loss").sum()),
            "reached": int(np.isfinite(own.steps).sum()),
        })  # fmt: skip
    order = ["score", "mean_rank", "speedup"]
    return pd.DataFrame(rows).sort_values(order, ascending=[False, True, False], ignore_index=True)


def compare(grid: pd.DataFrame) -> pd.DataFrame:
    """Each pair's difference in score, paired by problem. The intervals allow for all the pairs."""
    scores, rows = problem_scores(grid), []
    pairs = list(itertools.combinations(scores.columns, 2))
    for a, b in pairs:
        differences = (scores[a] - scores[b]).to_numpy()
        effect, half = float(differences.mean()), _half_width(differences, len(pairs))
        outcome = "a" if effect > half else "b" if effect < -half else "unresolved"
        rows.append((a, b, effect, max(effect - half, -1.0), min(effect + half, 1.0), outcome))
    return pd.DataFrame(rows, columns=["a", "b", "effect", "low", "high", "outcome"])
