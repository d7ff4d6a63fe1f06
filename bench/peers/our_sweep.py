"""The sweep that two groups time."""

from typing import Any

import numpy as np
import pandas as pd

import fastgd

SEEDS = 16
SIZE = 1964  # leaves 1,100 training rows, which make equal batches


def rates_for(batch_size: int) -> list[float]:
    """In proportion to the batch: at higher ones, rounding alone sends two libraries' runs apart."""
    return (np.geomspace(1e-4, 0.03, 16) * batch_size / 100).tolist()


def our_sweep(n_jobs: int = -1, batch_size: int = 100) -> Any:
    return fastgd.sweep(
        "circles", optimizers=["adam"], learning_rates=rates_for(batch_size), schedules=["constant"],
        sizes=[SIZE], seeds=SEEDS, batch_size=batch_size, n_jobs=n_jobs,
    )  # fmt: skip


def validation_losses(sweep: Any) -> pd.DataFrame:
    """A row for each seed and a column for each rate."""
    return sweep.runs[sweep.runs.stage == "tune"].pivot(index="seed", columns="lr", values="val_loss")
