"""What a sweep found, as plain data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from fastgd._core.archive import FORMAT
from fastgd._core.metrics import Metric
from fastgd._core.records import Array
from fastgd.optimizers import Optimizer

RUN_COLUMNS = [
    "optimizer", "lr", "size", "seed", "stage", "status", "loss", "val_loss", "val_score", "test_score",
    "steps", "steps_to_target", "seconds", "schedule", "settings", "test_loss", "collapsed",
]  # fmt: skip
SUMMARY_COLUMNS = [
    "optimizer", "size", "lr", "test_score", "test_low", "test_high", "rank", "tied", "loss", "val_loss",
    "val_score", "common_lr_score", "target_loss", "steps_to_target", "seconds_to_target", "reached",
    "lr_low", "lr_high", "decades", "edge", "diverged", "runs", "collapsed", "training_rows",
    "schedule", "settings", "code", "test_loss", "test_loss_low", "test_loss_high",
    "quick_lr", "quick_schedule", "quick_settings", "quick_code", "speedup", "speedup_low", "speedup_high",
    "seconds_speedup", "seconds_speedup_low", "seconds_speedup_high", "compiled", "range_edge",
]  # fmt: skip
PAIR_COLUMNS = ["size", "measure", "a", "b", "effect", "low", "high", "outcome", "margin"]
CURVE_COLUMNS = [
    "optimizer", "size", "seed", "seconds", "step", "loss", "val_loss", "accuracy", "val_accuracy", "setting",
]  # fmt: skip
BUDGET_COLUMNS = ["optimizer", "size", "trials", "val_loss", "val_score"]
LINEAR_COLUMNS = ["size", "test_score", "test_low", "test_high", "standing", "test_loss", "learnt"]
# The summary of an optimizer whose every setting diverged. What is not here is NaN.
NO_SETTING: dict[str, Any] = {
    **dict.fromkeys(("steps_to_target", "seconds_to_target"), math.inf),
    **dict.fromkeys(("reached", "decades"), 0.0),
    **dict.fromkeys(("schedule", "settings", "code", "quick_schedule", "quick_settings", "quick_code"), ""),
    "range_edge": "",
    "compiled": True,
}


def range_edge(low: float | None, high: float | None, grid: Sequence[float]) -> str:
    """Which ends of a range of rates are only the ends of the grid."""
    at_low, at_high = low == min(grid), high == max(grid)
    return "both" if at_low and at_high else "low" if at_low else "high" if at_high else ""


class Setup(NamedTuple):
    """What was swept. Counts of seeds and steps are those at the main size."""

    name: str
    description: str
    notes: list[str]  # what was done to the data
    metric: Metric
    epochs: int  # steps, for a function
    steps: int
    optimizers: list[str]
    sizes: list[int]  # rows before the split
    main_size: int  # the verdict is about this one
    seeds: int
    fresh_seeds: int  # that score the best setting
    race_seeds: int
    seed: int
    deterministic: bool  # every seed gives the same run
    own_grid: bool  # the user gave the rates, so they were not extended
    schedules: list[str]
    trials: int | None
    baseline: str
    target_source: str  # "baseline", "given", "minimum", or in format 1 "field"
    minimum: float | None  # the least possible loss, where it is known
    snippet: str  # Python that repeats the winner's first fresh run; empty without a winner
    environment: dict[str, str]  # versions and hardware
    format: int = FORMAT
    # A function has none of these.
    model: str = ""  # as Python
    loss: str = ""
    target: str = ""
    batch_size: int | None = None
    split: list[int] = []  # training, validation and test rows; empty if none are held out  # noqa: RUF012
    splits: int = 1  # of the training and validation rows, over which tuning and the race are spread
    training_rows: list[int] = []  # at each of sizes  # noqa: RUF012

    @property
    def has_race(self) -> bool:
        """A sweep of format 1 ranked by test score, at constant rates, and compared no pairs."""
        return self.format > 1

    def size_label(self, size: int) -> str:
        return f"{self.training_rows[self.sizes.index(size)]:,} training rows" if self.training_rows else ""


class Details(NamedTuple):
    """What only a verdict or a report needs."""

    linear: pd.DataFrame  # LINEAR_COLUMNS, a row for each size that has held-out rows
    # At the main size. Least squares: exact_loss, condition, critical_lr. With test rows: constant_score,
    # constant_loss, and learnt (1 if the winner's loss is measurably below that). Regression: test_rmse of
    # the winner, in the target's own units. Two classes: test_auc of the model.
    facts: dict[str, float]
    plot_data: dict[str, Array]  # see Workload.plot_data
    model: Any  # the winner's first fresh run; in a sweep that was loaded, the stored model


@dataclass(eq=False)
class SweepResult:
    setup: Setup
    summary: pd.DataFrame  # a row for each size and optimizer, best first
    tuned: dict[str, Optimizer]  # each at its best setting for the main size, best first
    find_table: Callable[[str], pd.DataFrame] = field(repr=False)  # any other, by its name
    find_details: Callable[[], Details] = field(repr=False)
    measure_speedups: Callable[[], pd.DataFrame] = field(repr=False)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run."""
        return self.find_table("runs")

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row for each size, measure and pair of optimizers."""
        return self.find_table("pairs")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Of some fresh runs, at the best and at the quick setting."""
        return self.find_table("curves")

    @cached_property
    def budget(self) -> pd.DataFrame:
        """With trials: the best of the first so many, on validation rows."""
        return self.find_table("budget")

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
    def race(self) -> pd.DataFrame:
        """The rows of the ranking that have a setting, soonest to the target first."""
        rows = self.ranking[self.ranking["lr"].notna()]
        order = rows.assign(slowdown=1 / rows["speedup"], missed=-rows["reached"])
        return rows.loc[order.sort_values(["slowdown", "steps_to_target", "missed", "rank"]).index]

    @property
    def winner(self) -> pd.Series | None:
        """The best row of the ranking; None only if every optimizer diverged.

        It is the leader even where the verdict names no winner, as when a few test rows decide.
        """
        best = self.ranking.iloc[0]
        return best if best["tied"] else None

    def standing(self, measure: str, x: str, y: str, size: int | None = None) -> str:
        """How x stands beside y by "steps" or "loss": "better", "worse", "same" or "unresolved"."""
        size = self.setup.main_size if size is None else size
        return "same" if x == y else self._standings.get((size, measure, x, y), "unresolved")

    @cached_property
    def _standings(self) -> dict[tuple[int, str, str, str], str]:
        found = {}
        for size, measure, a, b, outcome in self.pairs[["size", "measure", "a", "b", "outcome"]].to_numpy():
            found[size, measure, a, b] = {"a": "better", "b": "worse"}.get(outcome, outcome)
            found[size, measure, b, a] = {"a": "worse", "b": "better"}.get(outcome, outcome)
        return found
