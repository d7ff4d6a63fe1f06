"""What the figures ask of a sweep's result."""

import math
from collections.abc import Container

import pandas as pd

from fastgd._core.records import Array
from fastgd.plot._style import Style, styles
from fastgd.sweeps.results import Setup, SweepResult


def by_optimizer(sweep: SweepResult, table: pd.DataFrame, *columns: str) -> dict[str, Array]:
    """For each optimizer that has rows, in the sweep's order: an array with a row for each of ``columns``."""
    values, places = table[list(columns)].to_numpy(float).T, table.groupby("optimizer").indices
    return {name: values[:, places[name]] for name in sweep.setup.optimizers if name in places}


def looks_of(sweep: SweepResult, names: Container[str]) -> dict[str, Style]:
    """The styles of the named optimizers, which are the same in all the figures of a sweep."""
    return {name: style for name, style in styles(sweep.setup.optimizers).items() if name in names}


def loss_floor(setup: Setup) -> float:
    """The least distance above a known minimum that is worth drawing. Smaller ones make no difference."""
    return -math.inf if setup.minimum is None else (setup.good_enough - setup.minimum) / 100


def plot_data(sweep: SweepResult, name: str, problems: str) -> Array:
    if name not in sweep.details.plot_data:
        raise ValueError(f"this figure needs a sweep of {problems}, with a winner")
    return sweep.details.plot_data[name]


def arrays_by_optimizer(sweep: SweepResult, folder: str) -> dict[str, Array]:
    """The arrays that each optimizer has, best first."""
    shown = sweep.details.plot_data
    return {name: shown[key] for name in sweep.ranking.optimizer if (key := f"{folder}/{name}") in shown}
