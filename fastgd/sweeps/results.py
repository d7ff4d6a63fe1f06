"""What a sweep found, as plain data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import pandas as pd

from fastgd._core.metrics import Metric
from fastgd._core.records import Array
from fastgd.sweeps.verdict import verdict

RUN_COLUMNS = [
    "optimizer", "lr", "size", "seed", "stage", "status", "loss", "val_loss", "val_score", "test_score",
    "steps", "steps_to_target", "seconds",
]  # fmt: skip
SUMMARY_COLUMNS = [
    "optimizer", "size", "lr", "test_score", "test_low", "test_high", "rank", "tied", "loss", "val_loss",
    "val_score", "common_lr_score", "target_loss", "steps_to_target", "seconds_to_target", "reached",
    "lr_low", "lr_high", "decades", "edge", "diverged", "runs",
]  # fmt: skip
LINEAR_COLUMNS = ["size", "test_score", "test_low", "test_high", "standing"]


class Setup(NamedTuple):
    """What was swept."""

    name: str
    description: str
    notes: list[str]  # what was done to the data
    metric: Metric
    model: str  # as Python; empty for a function
    target: str
    epochs: int  # steps, for a function
    batch_size: int | None
    optimizers: list[str]
    sizes: list[int]
    main_size: int  # the verdict is about this one
    split: list[int]  # training, validation and test rows at the main size; empty if none are held out
    seeds: int
    fresh_seeds: int
    deterministic: bool  # every seed gives the same run
    own_grid: bool  # the user gave the rates, so they were not extended
    minimum: float | None  # the least possible loss, where it is known
    snippet: str  # Python that repeats the winner's first fresh run; empty without a winner
    environment: dict[str, str]  # versions and hardware


class Details(NamedTuple):
    """What only a verdict or a report needs."""

    linear: pd.DataFrame  # LINEAR_COLUMNS, a row for each size where a linear model can be compared
    # At the main size. Least squares: exact_loss, condition, critical_lr. Regression: test_rmse of the
    # winner, in the target's own units. With test rows: constant_score, and learnt (1 if the winner is
    # measurably above that).
    facts: dict[str, float]
    exhibits: dict[str, Array]  # see Workload.exhibits
    model: Any


@dataclass(eq=False)
class SweepResult:
    setup: Setup
    runs: pd.DataFrame  # one row for each run
    summary: pd.DataFrame  # one row for each optimizer and size, best first
    curves: (
        pd.DataFrame
    )  # fresh runs: optimizer, size, seed, step, seconds, loss, val_loss, accuracy, val_accuracy
    find_details: Callable[[], Details] = field(repr=False)
    measure_speedups: Callable[[], pd.DataFrame] = field(repr=False)

    @classmethod
    def of(cls, found: "SweepResult") -> Self:
        """The same findings, in a subclass."""
        result = cls.__new__(cls)
        vars(result).update(vars(found))
        return result

    @cached_property
    def details(self) -> Details:
        return self.find_details()

    @cached_property
    def speedups(self) -> pd.DataFrame:
        """Over the NumPy twin at each size, timed on first use: size, optimizer, epochs, kernel_seconds,
        twin_seconds, speedup, low, high (quartiles) and agree. The times are NaN unless the two agree."""
        return self.measure_speedups()

    @property
    def ranking(self) -> pd.DataFrame:
        """The summary at the main size."""
        return self.summary[self.summary["size"] == self.setup.main_size]

    @property
    def winner(self) -> pd.Series | None:
        """The best row of the ranking; None if every optimizer diverged."""
        best = self.ranking.iloc[0]
        return best if best["tied"] else None

    @property
    def model(self) -> Any:
        """The winner, trained with the first fresh seed. It takes rows as they were before any scaling."""
        return self.details.model

    @property
    def verdict(self) -> list[str]:
        """In plain sentences, the most important first."""
        return verdict(self)

    def __repr__(self) -> str:
        shown = self.ranking[["optimizer", "lr", "test_score", "test_low", "test_high", "tied", "diverged"]]
        return "\n".join([*self.verdict, "", shown.to_string(index=False)])
