"""What a sweep found, as plain data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from fastgd._core.metrics import Metric
from fastgd._core.records import Array
from fastgd.optimizers import Optimizer

STEPS_MARGIN, LOSS_MARGIN = 1.05, 1.02  # smaller ratios are too small to matter in practice
SLOWEST = 4  # runs are doubled, once, only if they are under this many times the baseline's steps

SIZE, BATCH_SIZE, WIDTH = "size", "batch_size", "width"  # what a sweep may vary, besides a hyperparameter

# These tables have rows for each value on the axis, identified by the columns ``size`` and ``value``.
BY_VALUE = ("summary", "frontier", "pairs", "runs", "curves", "rates", "budget")
TABLES = (*BY_VALUE, "scaling", "critical_batch")
RUN_COLUMNS = [
    "optimizer", "lr", "size", "seed", "stage", "steps", "repeat", "schedule", "warmup", "settings", "status",
    "loss", "val_loss", "val_score", "seconds", "test_loss", "test_score",
]  # fmt: skip
SUMMARY_COLUMNS = [
    "optimizer", "size", "lr", "test_score", "test_low", "test_high", "rank", "tied", "loss", "val_loss",
    "val_loss_low", "val_loss_high", "val_score", "common_lr_score", "target_loss", "flat", "steps_to_target",
    "seconds_to_target", "reached", "lr_low", "lr_high", "decades", "edge", "diverged", "runs", "collapsed",
    "training_rows", "schedule", "warmup", "settings", "code", "test_loss", "test_loss_low", "test_loss_high",
    "quick_steps", "quick_lr", "quick_schedule", "quick_warmup", "quick_settings", "quick_code", "speedup",
    "speedup_low", "speedup_high", "seconds_speedup", "seconds_speedup_low", "seconds_speedup_high",
    "seconds_per_step", "compiled", "range_edge",
]  # fmt: skip
FRONTIER_COLUMNS = [
    "size", "optimizer", "steps", "val_loss", "low", "high", "code", "behind", "beats_longest",
]  # fmt: skip
PAIR_COLUMNS = ["size", "measure", "a", "b", "effect", "low", "high", "outcome", "margin"]
CURVE_COLUMNS = [
    "optimizer", "size", "seed", "seconds", "step", "loss", "val_loss", "accuracy", "val_accuracy", "setting",
]  # fmt: skip
RATE_COLUMNS = ["size", "optimizer", "tuned", "schedule", "lr", "loss", "val_loss", "val_score"]
BUDGET_COLUMNS = ["optimizer", "size", "trials", "val_loss", "val_score"]
SCALING_COLUMNS = [
    "value", "optimizer", "lr", "best_lr_low", "best_lr_high", "val_loss", "val_loss_low", "val_loss_high",
    "loss", "loss_low", "loss_high", "target_loss", "steps_to_target", "steps_to_target_low",
    "steps_to_target_high", "speedup", "speedup_low", "speedup_high", "behind", "rate_differs",
]  # fmt: skip
CRITICAL_COLUMNS = ["optimizer", "place", "batch", "low", "high", "fewest_steps", "smallest", "largest"]
LINEAR_COLUMNS = ["size", "test_score", "test_low", "test_high", "standing", "test_loss", "learnt", "value"]


def with_interval(name: str, figures: Iterable[float]) -> dict[str, float]:
    """An estimate and the ends of its interval, as three columns."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), map(float, figures), strict=True))


class Setup(NamedTuple):
    """A description of the sweep: its problem, its options and its method."""

    name: str
    description: str
    notes: list[str]  # what was done to the data
    metric: Metric
    epochs: int  # of the longest run at the main size, rounded up; steps, for a function
    steps: int
    optimizers: list[str]
    sizes: list[int]  # rows before the split
    main_size: int
    axis: str  # what varies: SIZE, BATCH_SIZE, WIDTH or the name of a hyperparameter
    values: list[Any]
    main_value: Any  # the value that the verdict is about
    subject: str  # the best optimizer that the axis affects
    seeds: int  # independent repeats, at the main size
    seed: int
    deterministic: bool  # every seed gives the same run
    baseline: str
    minimum: float | None  # the least possible loss, where it is known
    good_enough: float  # a function at or below this counts as minimised
    snippet: str  # Python that repeats the winner's first fresh run; empty without a winner
    method: dict[str, str]  # how it was run and what its figures mean, by topic
    environment: dict[str, str]  # versions and hardware
    updates: int = 0  # the winner's updates in ``steps`` gradient evaluations, if they are fewer
    # The rest apply only to a model, and not to a function.
    model: str = ""  # as Python
    loss: str = ""
    target: str = ""
    batch_size: int | None = None
    context: int = 0  # the tokens in a row, for a language model
    split: list[int] = []  # training, validation and test rows; empty if none are held out  # noqa: RUF012
    training_rows: list[int] = []  # at each of sizes  # noqa: RUF012

    def size_label(self, size: int) -> str:
        return f"{self.training_rows[self.sizes.index(size)]:,} training rows" if self.training_rows else ""

    @property
    def axis_label(self) -> str:
        return {SIZE: "training rows", BATCH_SIZE: "batch size"}.get(self.axis, self.axis)

    @property
    def progress_unit(self) -> str:
        """A language model counts steps, since it may never finish an epoch."""
        return "step" if self.context else "epoch"

    def value_text(self, value: Any) -> str:
        """A value on the axis as text. A dataset size is shown as its number of training rows."""
        shown = (
            self.training_rows[self.sizes.index(value)] if self.axis == SIZE and self.training_rows else value
        )
        return f"{shown:,.10g}"

    def value_label(self, value: Any) -> str:
        """Such as "1,120 training rows" or "width 64"."""
        return self.size_label(value) if self.axis == SIZE else f"{self.axis_label} {self.value_text(value)}"

    def loss_name(self, rows: str = "validation") -> str:
        return "function value" if self.metric.of_function else f"{rows} loss" if self.split else "loss"

    def score_name(self, rows: str = "test") -> str:
        if self.metric.of_function:
            return "final value" if self.deterministic else "mean final value"
        return f"{rows} {self.metric.name}" if self.split else self.metric.name


class Details(NamedTuple):
    """What only a verdict or a report needs."""

    linear: pd.DataFrame  # LINEAR_COLUMNS, a row for each size that has held-out rows
    # Figures at the main size. Least squares has exact_loss, condition and critical_lr. A problem with test
    # rows has constant_score and constant_loss, of a constant prediction, and learnt, which is 1 if the
    # leader is significantly better than that. Regression has the leader's test_rmse, in the target column's
    # units. Two classes have test_auc.
    facts: dict[str, float]
    plot_data: dict[str, Array]  # see Workload.plot_data
    model: Any  # the leader's first fresh run; in a sweep that was loaded, the stored model


@dataclass(eq=False)
class SweepResult:
    setup: Setup
    summary: pd.DataFrame  # a row for each size and optimizer, best first
    # A row for each size, optimizer and run length. ``behind`` is whether the loss is significantly above the
    # lowest at that length. ``beats_longest`` is whether it is significantly below the loss of the same
    # optimizer's longest run, which then overfits.
    frontier: pd.DataFrame
    pairs: pd.DataFrame  # a row for each size, measure and pair of optimizers
    runs: pd.DataFrame
    curves: pd.DataFrame  # learning curves at the best and at the quick setting
    # Means for each learning rate, with the other hyperparameters ``tuned``, or else at their defaults with
    # no schedule. They are NaN where a run diverged.
    rates: pd.DataFrame
    budget: pd.DataFrame  # the best of the first n tuning trials at the longest length, for each n
    # A row for each value and optimizer, with one target loss for all values. ``behind`` is whether the
    # optimizer's final loss is significantly lower at another value. ``rate_differs`` is whether its best
    # learning rate is significantly different at another value.
    scaling: pd.DataFrame
    critical_batch: pd.DataFrame  # a row for each optimizer, where the batch size varies
    tuned: dict[str, Optimizer]  # each at its best setting for the main size, best first
    details: Details
    measure_speedups: Callable[[], pd.DataFrame] = field(repr=False)

    @cached_property
    def speedups(self) -> pd.DataFrame:
        """The kernels' speedup over their NumPy twins at each size, timed on first use.

        The columns are size, optimizer, epochs, kernel_seconds, twin_seconds, speedup, its quartiles low and
        high, and agree. The times are NaN unless the two backends' losses agree.
        """
        return self.measure_speedups()

    def _value_at(self, size: int | None) -> Any:
        if size is not None and size not in self.setup.sizes:
            raise ValueError(f"size must be one of {self.setup.sizes}; got {size!r}")
        return size if size and self.setup.axis == SIZE else self.setup.main_value

    def at(self, table: pd.DataFrame, size: int | None = None) -> pd.DataFrame:
        """A table's rows at the main value, or at this size."""
        return table[table["value"].to_numpy() == self._value_at(size)]

    @property
    def ranking(self) -> pd.DataFrame:
        """The summary at the main value."""
        return self.at(self.summary)

    @property
    def race(self) -> pd.DataFrame:
        """The ranking by fewest steps to the target loss, without optimizers that always diverged."""
        rows = self.ranking[self.ranking["lr"].notna()]
        order = rows.assign(slowdown=1 / rows["speedup"].where(~rows["flat"]), missed=-rows["reached"])
        return rows.loc[order.sort_values(["slowdown", "steps_to_target", "missed", "rank"]).index]

    @property
    def leader(self) -> pd.Series | None:
        """The best row of the ranking, unless every optimizer diverged."""
        best = self.ranking.iloc[0]
        return best if best["tied"] else None

    def standing(self, measure: str, x: str, y: str, size: int | None = None) -> str:
        """How x compares with y by "steps" or "loss": "better", "worse", "same" or "unresolved"."""
        return "same" if x == y else self._standings.get((self._value_at(size), measure, x, y), "unresolved")

    @cached_property
    def _standings(self) -> dict[tuple[Any, str, str, str], str]:
        found: dict[tuple[Any, str, str, str], str] = {}
        for value, rows in self.summary.groupby("value"):  # an optimizer that always diverged has no pairs
            found |= {
                (value, "loss", name, rows.optimizer.iloc[0]): "worse" for name in rows.optimizer[~rows.tied]
            }
        for value, measure, a, b, outcome in self.pairs[["value", "measure", "a", "b", "outcome"]].to_numpy():
            found[value, measure, a, b] = {"a": "better", "b": "worse"}.get(outcome, outcome)
            found[value, measure, b, a] = {"a": "worse", "b": "better"}.get(outcome, outcome)
        return found
