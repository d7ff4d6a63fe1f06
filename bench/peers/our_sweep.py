"""The runs that two groups time: sixteen rates with each of sixteen seeds, through a sweep's runner."""

import numpy as np
import pandas as pd

import fastgd
from fastgd._core.threads import one_blas_thread
from fastgd.problems.trials import RACE, Setting, Trial
from fastgd.sweeps.plan import make_plan
from fastgd.sweeps.runner import Runner
from fastgd.sweeps.watching import Watcher

SEEDS = 16
SIZE = 1964  # leaves 1,100 training rows, which make equal batches


def rates_for(batch_size: int) -> list[float]:
    """In proportion to the batch: at higher ones, rounding alone sends two libraries' runs apart."""
    return (np.geomspace(1e-4, 0.03, 16) * batch_size / 100).tolist()


def our_sweep(n_jobs: int = -1, batch_size: int = 100) -> pd.DataFrame:
    """The validation losses: a row for each seed and a column for each rate."""
    problem, rates = fastgd.problem("circles", batch_size=batch_size), rates_for(batch_size)
    plan = make_plan(problem, optimizers=["adam"], sizes=[SIZE], seeds=1)
    trials = [
        Trial(RACE, "adam", SIZE, plan.steps, 0, seed, Setting(lr)) for seed in range(SEEDS) for lr in rates
    ]
    with one_blas_thread():
        outcomes = Runner(plan, None, n_jobs, Watcher()).run(trials)
    return pd.DataFrame(np.reshape([each.val_loss for each in outcomes], (SEEDS, -1)), columns=rates)
