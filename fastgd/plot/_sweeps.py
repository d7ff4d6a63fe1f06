"""What the figures ask of a sweep's result."""

import pandas as pd

from fastgd._core.records import Array
from fastgd.sweeps.results import Setup, SweepResult


def score_name(setup: Setup, rows: str = "test") -> str:
    if setup.metric.of_function:
        return "final value" if setup.deterministic else "mean final value"
    return f"{rows} {setup.metric.name}" if setup.split else setup.metric.name


def loss_name(setup: Setup) -> str:
    return "value of f" if setup.metric.of_function else "validation loss" if setup.split else "loss"


def at_size(sweep: SweepResult, table: pd.DataFrame, size: int | None) -> pd.DataFrame:
    if size is not None and size not in sweep.setup.sizes:
        raise ValueError(f"size must be one of {sweep.setup.sizes}; got {size!r}")
    return table[table["size"] == (size or sweep.setup.main_size)]


def by_optimizer(sweep: SweepResult, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows of each optimizer that has any, in the sweep's order."""
    groups = dict(iter(table.groupby("optimizer")))
    return {name: groups[name] for name in sweep.setup.optimizers if name in groups}


def picture_data(sweep: SweepResult, name: str, problems: str) -> Array:
    if name not in sweep.details.exhibits:
        raise ValueError(f"this figure needs a sweep of {problems}, with a winner")
    return sweep.details.exhibits[name]


def arrays_by_optimizer(sweep: SweepResult, folder: str) -> dict[str, Array]:
    """The arrays that each optimizer has, best first."""
    shown = sweep.details.exhibits
    return {name: shown[key] for name in sweep.ranking.optimizer if (key := f"{folder}/{name}") in shown}
