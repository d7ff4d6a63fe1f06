"""Can a sweep's verdict be trusted? Rerun it with other seeds and rows, and count.

    python -m bench.calibration circles --reruns 100
    python -m bench.calibration regression classification
    python -m bench.calibration circles digits robot-arm --by-hand --reruns 32

A rerun of a built-in problem has its own splits and seeds, and the truth is the mean of the other reruns.
Contradicted: the truth points the other way or, for "no difference that matters", lies beyond the margin.
Told apart: Adam beside Adam with a slightly other eps, by either measure. A binomial test allows 5%.
Covered: an interval holds the truth; bounds are not counted. For "regression" and "classification", which are
rows drawn from a known law, the leader's interval holds its model's score on many new rows.
By hand: Adam with its betas or its decay fixed, beside Adam tuned, in one sweep with --reruns repeats.
With few, the soonest of ten entries is ahead by chance.
It exits with 1 if a figure misses its bound. With few reruns, luck alone can do that.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

import fastgd
from fastgd._core.records import Array
from fastgd.sweeps.results import SweepResult
from fastgd.tabular.model import TableModel

MOST_WRONG, LEAST_COVERED, MOST_GAIN_BY_HAND = 0.05, 0.92, 1.15
TASKS = ("regression", "classification")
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
    is_interval = (rivals.speedup_low > 0) & (rivals.speedup_high < np.inf)
    return truth.between(rivals.speedup_low, rivals.speedup_high)[is_interval].to_numpy()


def losses_covered(frontiers: pd.DataFrame) -> Array:
    truth = np.exp(mean_of_others(np.log(frontiers.val_loss), [frontiers.optimizer, frontiers.steps]))
    return truth.between(frontiers.low, frontiers.high)[np.isfinite(truth)].to_numpy()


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
    assert s.leader is not None
    return bool(s.leader.test_low <= score <= s.leader.test_high)


def holds(what: str, events: Sequence[bool] | Array, least: float = 0.0, most: float = 1.0) -> bool:
    count, total = int(np.sum(events)), len(events)
    within = least * total <= count <= most * total
    share = f"{count / total:.1%}" if total else ""
    print(f"{what:58}{count:5} of {total:<6}{share:>7}  {'' if within else 'MISSED'}", flush=True)
    return within


def on_problem(name: str, seeds: range, optimizers: list[str] | None) -> Iterator[bool]:
    def each_rerun(entered: Any) -> Iterator[SweepResult]:
        for seed in seeds:
            yield fastgd.sweep(name, optimizers=entered, sizes=[fastgd.problem(name).main_size], seed=seed)

    tables = [
        (s.pairs, s.ranking[s.ranking.optimizer != s.setup.baseline], s.frontier)
        for s in each_rerun(optimizers)
    ]
    counts = [each[each.measure == "steps"].outcome.isin(["a", "b"]).sum() for each, _, _ in tables]
    print(f"{name}: pairs told apart by steps: {np.median(counts):g} ({min(counts)} to {max(counts)})")
    pairs, rivals, frontiers = (pd.concat(each, ignore_index=True) for each in zip(*tables, strict=True))
    for measure in ("steps", "loss"):
        wrong = contradicted(pairs, measure)
        yield holds(f"{name}: calls by {measure} that are contradicted", wrong, most=MOST_WRONG)
    yield holds(f"{name}: intervals that cover the speedup", speedups_covered(rivals), least=LEAST_COVERED)
    yield holds(f"{name}: intervals that cover the frontier", losses_covered(frontiers), least=LEAST_COVERED)
    apart = [s.pairs.outcome.isin(["a", "b"]).to_numpy() for s in each_rerun(LOOK_ALIKES)]
    calls = np.concatenate(apart)
    by_chance = binom.ppf(0.95, len(calls), MOST_WRONG) / len(calls)
    yield holds(f"{name}: look-alikes told apart", calls, most=by_chance)


def by_hand(name: str, seed: int, repeats: int) -> bool:
    options: dict[str, Any] = {"sizes": [fastgd.problem(name).main_size], "seed": seed, "seeds": repeats}
    steps = int(fastgd.sweep(name, optimizers=["adam"], **options).ranking.steps_to_target.iloc[0])
    entered = [
        fastgd.Adam(1),
        *(fastgd.Adam(1, beta1=beta1) for beta1 in (0.5, 0.8, 0.95)),
        *(fastgd.Adam(1, beta1=beta1, beta2=beta2) for beta1 in (0.5, 0.8) for beta2 in (0.8, 0.95)),
        *(fastgd.Adam(fastgd.CosineDecay(1, round(share * steps)), beta1=0.8) for share in (0.7, 0.87, 1.3)),
    ]
    race = fastgd.sweep(name, optimizers=entered, **options).race
    best = race[race.optimizer != "adam"].iloc[0]
    ratio = f"{best.speedup:.3f}× ({best.speedup_low:.2f} to {best.speedup_high:.2f})"
    print(f"{name}: the soonest by hand is {best.optimizer}, at {ratio} the tuned Adam", flush=True)
    return bool(best.speedup <= MOST_GAIN_BY_HAND)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="+", help=f"built-in ones, or {' and '.join(TASKS)}")
    parser.add_argument("--reruns", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="of the first rerun")
    parser.add_argument("--optimizers", nargs="+", help="by default a sweep's own")
    parser.add_argument("--by-hand", action="store_true", help="in place of the reruns")
    arguments = parser.parse_args()
    seeds, held = range(arguments.seed, arguments.seed + arguments.reruns), list[bool]()
    for name in arguments.problems:
        if name in TASKS:
            events = [score_covered(name, seed) for seed in seeds]
            held.append(holds(f"{name}: intervals that cover the true score", events, least=LEAST_COVERED))
        else:
            held += (
                [by_hand(name, seeds[0], len(seeds))]
                if arguments.by_hand
                else on_problem(name, seeds, arguments.optimizers)
            )
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
