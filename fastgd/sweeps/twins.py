"""How much faster a sweep's runs are than their NumPy twins."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import timing
from fastgd._core.status import expecting_divergence
from fastgd._core.threads import one_blas_thread
from fastgd.optimizers import Optimizer
from fastgd.problems.base import Workload

_COLUMNS = [
    "size",
    "optimizer",
    "epochs",
    "kernel_seconds",
    "twin_seconds",
    "speedup",
    "low",
    "high",
    "agree",
]
_TWIN_SECONDS = 0.3  # for one timed run; a longer run is cut to fewer epochs
_ROUNDS = 3


def _agree(workload: Workload, optimizer: Optimizer, lr: float) -> bool:
    """Over a few epochs, at a gentle rate: near the best one, rounding differences can grow without bound."""
    gentle, epochs = optimizer.with_lr(lr / 30), min(workload.epochs, 1 if workload.rows > 10_000 else 3)
    kernel, twin = (
        workload.run(gentle, 0, epochs, backend).history["loss"] for backend in ("numba", "numpy")
    )
    return kernel.shape == twin.shape and bool(np.allclose(kernel, twin, rtol=1e-4, atol=1e-9))


def _row(workload: Workload, optimizer: Optimizer, lr: float) -> dict[str, Any]:
    if not _agree(workload, optimizer, lr):
        return {"agree": False}
    run = functools.partial(workload.run, optimizer.with_lr(lr), 0)
    probe = min(workload.epochs, math.ceil(5000 / workload.rows), 50)
    per_epoch = timing.seconds(functools.partial(run, probe, "numpy")) / probe
    epochs = int(np.clip(_TWIN_SECONDS / per_epoch, 1, workload.epochs))
    times = timing.interleave(
        {name: functools.partial(run, epochs, name) for name in ("numba", "numpy")}, _ROUNDS
    )
    speedup, low, high = timing.ratio(times["numpy"], times["numba"])
    seconds = {"kernel_seconds": np.median(times["numba"]), "twin_seconds": np.median(times["numpy"])}
    return {"epochs": epochs, **seconds, "speedup": speedup, "low": low, "high": high, "agree": True}


def speedups(winners: Mapping[int, tuple[Workload, str, Optimizer, float]]) -> pd.DataFrame:
    """A row for each size, from its (workload, optimizer's name, optimizer, rate), on one core."""
    with expecting_divergence(), one_blas_thread():
        rows = [
            {"size": size, "optimizer": name, **_row(workload, optimizer, lr)}
            for size, (workload, name, optimizer, lr) in winners.items()
        ]
    return pd.DataFrame(rows, columns=_COLUMNS)
