"""Can a sweep's verdict be trusted? Rerun it with other seeds and rows, and count.

    python -m bench.calibration --reruns 100

A rerun of a built-in problem has its own split and seeds, and the truth is the mean of the other reruns.
Contradicted: the truth points the other way or, for "no difference that matters", lies beyond the margin.
Told apart: Adam beside Adam with a slightly other eps, by either measure.
Covered: a speedup's interval holds the truth. On rows drawn from a known law, the winner's interval holds
the winning run's score on many new rows.
It exits with 1 if a figure misses its bound. With few reruns, luck alone can do that.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

import fastgd
from fastgd._core.records import Array
from fastgd.sweeps.results import SweepResult
from fastgd.tabular.model import TableModel

MOST_WRONG, LEAST_COVERED = 0.05, 0.93
ROWS, NEW_ROWS = 400, 100_000
LOOK_ALIKES = {"adam": fastgd.Adam(1), "twin": fastgd.Adam(1, eps=3e-8)}


def mean_of_others(values: pd.Series, groups: list[pd.Series]) -> pd.Series:
    grouped = values.groupby(groups)
    return (grouped.transform("sum") - values) / (grouped.transform("count") - 1)


def contradicted(pairs: pd.DataFrame, measure: str) -> Array:
    """For each call, whether it was. An unresolved pair is no call."""
    pairs = pairs[pairs.measure == measure]
    effect, margin = (np.log(c) if measure == "steps" else c for c in (pairs.effect, pairs.margin))
    truth = mean_of_others(effect, [pairs.a, pairs.b])
    wrong = np.select(
        [pairs.outcome == "a", pairs.outcome == "b"], [truth < 0, truth > 0], truth.abs() > margin
    )
    return wrong[pairs.outcome != "unresolved"]


def speedups_covered(rivals: pd.DataFrame) -> Array:
    rivals = rivals[rivals.speedup.notna()]
    truth = np.exp(mean_of_others(np.log(rivals.speedup), [rivals.optimizer]))
    return truth.between(rivals.speedup_low, rivals.speedup_high).to_numpy()


def draw(task: str, rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
    X = rng.normal(size=(rows, 4))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.laplace(0, 0.2, rows)
    return X, y if task == "regression" else y > 0


def score_covered(task: str, seed: int) -> bool:
    rng = np.random.default_rng(seed)
    problem = fastgd.problem(*draw(task, ROWS, rng), task=task, hidden=[16], seed=seed)
    s = fastgd.sweep(problem, optimizers=["adam", "nesterov"], sizes=[ROWS])
    X, y = draw(task, NEW_ROWS, rng)
    score, _ = problem.metric.scored(y, TableModel(s.details.model, problem.split().preprocessing).predict(X))
    assert s.winner is not None
    return bool(s.winner.test_low <= score <= s.winner.test_high)


def holds(what: str, events: Sequence[bool] | Array, least: float = 0.0, most: float = 1.0) -> bool:
    count, total = int(np.sum(events)), len(events)
    within = least * total <= count <= most * total
    share = f"{count / total:.1%}" if total else ""
    print(f"{what:58}{count:5} of {total:<6}{share:>7}  {'' if within else 'MISSED'}", flush=True)
    return within


def on_problem(name: str, reruns: int, optimizers: list[str] | None, seeds: int | None) -> Iterator[bool]:
    sizes = [fastgd.problem(name).main_size]

    def each_rerun(entered: Any) -> Iterator[SweepResult]:
        for seed in range(reruns):
            yield fastgd.sweep(name, optimizers=entered, sizes=sizes, seeds=seeds, seed=seed)

    tables = [(s.pairs, s.ranking[s.ranking.optimizer != s.setup.baseline]) for s in each_rerun(optimizers)]
    counts = [each[each.measure == "steps"].outcome.isin(["a", "b"]).sum() for each, _ in tables]
    print(f"{name}: pairs told apart by steps: {np.median(counts):g} ({min(counts)} to {max(counts)})")
    pairs, rivals = (pd.concat(each, ignore_index=True) for each in zip(*tables, strict=True))
    for measure in ("steps", "loss"):
        wrong = contradicted(pairs, measure)
        yield holds(f"{name}: calls by {measure} that are contradicted", wrong, most=MOST_WRONG)
    yield holds(f"{name}: intervals that cover the speedup", speedups_covered(rivals), least=LEAST_COVERED)
    apart = [bool(s.pairs.outcome.isin(["a", "b"]).any()) for s in each_rerun(LOOK_ALIKES)]
    yield holds(f"{name}: look-alikes told apart", apart, most=MOST_WRONG)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reruns", type=int, default=100)
    parser.add_argument("--problems", nargs="*", default=["circles", "diabetes"], help="built-in ones")
    parser.add_argument("--tasks", nargs="*", default=["regression", "classification"], help="for coverage")
    parser.add_argument("--optimizers", nargs="+", help="for the problems; by default a sweep's own")
    parser.add_argument("--seeds", type=int, help="for the problems; by default a sweep's own")
    arguments = parser.parse_args()
    held: list[bool] = []
    for name in arguments.problems:
        held += on_problem(name, arguments.reruns, arguments.optimizers, arguments.seeds)
    for task in arguments.tasks:
        events = [score_covered(task, seed) for seed in range(arguments.reruns)]
        held.append(holds(f"{task}: intervals that cover the true score", events, least=LEAST_COVERED))
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
