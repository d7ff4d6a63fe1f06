"""The sweep that two groups time."""

from typing import Any

import numpy as np
import pandas as pd

import fastgd

RATES = np.geomspace(1e-4, 0.03, 16).tolist()
SEEDS = 16
SIZE = 1964  # leaves 1,100 training rows, which make equal batches


def our_sweep(n_jobs: int = -1, batch_size: int = 100) -> Any:
    return fastgd.sweep(
        "circles", optimizers=["adam"], learning_rates=RATES, schedules=["constant"], sizes=[SIZE],
        seeds=SEEDS, batch_size=batch_size, n_jobs=n_jobs,
    )  # fmt: skip


def validation_losses(sweep: Any) -> pd.DataFrame:
    """A row for each seed and a column for each rate."""
    return sweep.runs[sweep.runs.stage == "tune"].pivot(index="seed", columns="lr", values="val_loss")
