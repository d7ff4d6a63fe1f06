"""Can a sweep's verdict be trusted? Rerun it with other seeds and rows, and count.

    python -m bench.calibration --reruns 100

Contradicted: on a built-in problem, the other reruns' mean effect points the other way, or for "same" lies
beyond the margin. Told apart: Adam beside Adam with a slightly other eps. Covered: on rows drawn from a known
law, the intervals hold the shipped model's score on many new rows, and the speedup over many other seeds.
It exits with 1 if a figure misses its bound. With few reruns, luck alone can do that.
"""

import argparse
import math
import sys

import numpy as np
import pandas as pd

import fastgd
from fastgd.problems.trials import RACE, Setting
from fastgd.sweeps.race import Race
from fastgd.sweeps.runs import Block, Runs

MOST_WRONG, LEAST_COVERED = 0.05, 0.93
ROWS, NEW_ROWS, OTHER_SEEDS = 400, 100_000, range(10**6, 10**6 + 640)
LOOK_ALIKES = {"adam": fastgd.Adam(1), "twin": fastgd.Adam(1, eps=3e-8)}


def at_main_size(name, seed, **options):
    problem = fastgd.problem(name, seed=seed)
    return fastgd.sweep(problem, sizes=[problem.main_size], **options)


def contradicted(name, reruns):
    """For each measure, whether each call was."""
    pairs = pd.concat([at_main_size(name, seed).pairs for seed in range(reruns)], ignore_index=True)
    by_steps = pairs.measure == "steps"
    pairs.loc[by_steps, ["effect", "margin"]] = np.log(pairs.loc[by_steps, ["effect", "margin"]])
    effects = pairs.groupby(["measure", "a", "b"]).effect
    others = (effects.transform("sum") - pairs.effect) / (effects.transform("count") - 1)
    wrong = np.select(
        [pairs.outcome == "a", pairs.outcome == "b"], [others < 0, others > 0], others.abs() > pairs.margin
    )
    calls = pairs.assign(wrong=wrong)[pairs.outcome != "unresolved"]
    return {measure: group.wrong.to_numpy() for measure, group in calls.groupby("measure")}


def told_apart(name, reruns):
    sweeps = (at_main_size(name, seed, optimizers=LOOK_ALIKES) for seed in range(reruns))
    return [s.pairs.outcome.isin(["a", "b"]).any() for s in sweeps]


def draw(task, rows, rng):
    X = rng.normal(size=(rows, 4))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.laplace(0, 0.2, rows)
    return X, y if task == "regression" else y > 0


def true_speedup(s, problem, name):
    workload, means = problem.workload(ROWS), {}
    race = Race(workload, workload.loss_range()[0], None, math.nan, s.winner.target_loss)
    for row in s.ranking.itertuples():
        setting = Setting(row.quick_lr, row.quick_schedule)
        optimizer = setting.applied(type(s.tuned[row.optimizer])(1), workload.steps)
        outcomes = workload.run_many([(optimizer, seed) for seed in OTHER_SEEDS], RACE)
        runs = Runs(Block(RACE, row.optimizer, ROWS, [setting], OTHER_SEEDS), outcomes)
        means[row.optimizer] = race.log_steps(race.steps(runs)).mean()
    return math.exp(means[s.setup.baseline] - means[name])


def covered(task, reruns):
    found = {"score": [], "speedup": []}
    for seed in range(reruns):
        rng = np.random.default_rng(seed)
        problem = fastgd.problem(*draw(task, ROWS, rng), task=task, hidden=[16], seed=seed)
        s = fastgd.sweep(problem, optimizers=["adam", "nesterov"], sizes=[ROWS])
        X, y = draw(task, NEW_ROWS, rng)
        score, _ = problem.metric.scored(y, s.model.predict(X))
        rival = s.ranking.set_index("optimizer").loc["nesterov"]
        found["score"].append(s.winner.test_low <= score <= s.winner.test_high)
        found["speedup"].append(
            rival.speedup_low <= true_speedup(s, problem, "nesterov") <= rival.speedup_high
        )
    return found


def holds(what, events, least=0.0, most=1.0):
    share = np.mean(events)
    within = least <= share <= most
    print(
        f"{what:58}{np.sum(events):5} of {len(events):<6}{share:7.1%}  {'' if within else 'MISSED'}",
        flush=True,
    )
    return within


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reruns", type=int, default=100)
    parser.add_argument("--problems", nargs="*", default=["circles", "diabetes"], help="built-in ones")
    parser.add_argument("--tasks", nargs="*", default=["regression", "classification"], help="for coverage")
    arguments = parser.parse_args()
    reruns, held = arguments.reruns, []
    for name in arguments.problems:
        for measure, wrong in contradicted(name, reruns).items():
            held.append(holds(f"{name}: calls by {measure} that are contradicted", wrong, most=MOST_WRONG))
        held.append(holds(f"{name}: look-alikes told apart", told_apart(name, reruns), most=MOST_WRONG))
    for task in arguments.tasks:
        for what, events in covered(task, reruns).items():
            held.append(holds(f"{task}: intervals that cover the true {what}", events, least=LEAST_COVERED))
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
