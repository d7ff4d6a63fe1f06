"""How much faster a sweep's runs are than their NumPy twins."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import timing
from fastgd._core.status import expecting_divergence
from fastgd._core.threads import one_blas_thread
from fastgd.optimizers import Optimizer
from fastgd.problems.base import Workload
from fastgd.problems.trials import Setting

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
_SECONDS = 0.3  # the time allowed for all the twin's runs, which get fewer epochs to fit
_ROUNDS = 3
_MAX_STEPS = 100  # in an epoch; a longer epoch is cut to fewer rows


def _row(
    workload: Workload, optimizer: Optimizer, setting: Setting, steps: int, seconds: float
) -> dict[str, Any]:
    # Compare the backends at a low learning rate. Near the best one, rounding differences can blow up.
    stable = setting._replace(lr=setting.lr / 30).applied(optimizer, steps)
    workload = workload.shortened(_MAX_STEPS)
    per_epoch = workload.steps_per_epoch
    check_steps = min(steps, per_epoch * (1 if workload.training_rows > 1000 else 3))
    kernel, twin = (
        workload.run(stable, 0, check_steps, backend).history["loss"] for backend in ("numba", "numpy")
    )
    if not (kernel.shape == twin.shape and np.allclose(kernel, twin, rtol=1e-4, atol=1e-9)):
        return {"agree": False}
    per_step = timing.seconds(functools.partial(workload.run, stable, 0, check_steps, "numpy")) / check_steps
    epochs = max(int(min(seconds / per_step, steps) / per_epoch), 1)
    run = functools.partial(workload.run, setting.applied(optimizer, steps), 0, epochs * per_epoch)
    calls = {backend: functools.partial(run, backend) for backend in ("numba", "numpy")}
    # The kernel's runs are brief, so several make one sample, with warm caches as in a sweep.
    kernel, twin = np.array(
        [(timing.seconds(calls["numba"], 5), timing.seconds(calls["numpy"])) for _ in range(_ROUNDS)]
    ).T
    speedup, low, high = timing.ratio(twin, kernel)
    medians = {"kernel_seconds": np.median(kernel), "twin_seconds": np.median(twin)}
    return {"epochs": epochs, **medians, "speedup": speedup, "low": low, "high": high, "agree": True}


def speedups(
    name: str, optimizer: Optimizer, steps: int, by_size: Mapping[int, tuple[Workload, Setting]]
) -> pd.DataFrame:
    """A row for each size, on one core."""
    with expecting_divergence(), one_blas_thread():
        rows = [
            {"size": size, "optimizer": name}
            | _row(workload, optimizer, setting, steps, _SECONDS / _ROUNDS / len(by_size))
            for size, (workload, setting) in by_size.items()
        ]
    return pd.DataFrame(rows, columns=_COLUMNS)
