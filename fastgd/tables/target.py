"""Reading the column to predict, and inferring the task from it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fastgd.tables.columns import BOOLEANS, CATEGORY, NUMBER, Reading, kind_of
from fastgd.tables.labels import mostly_distinct, read_labels
from fastgd.tables.names import quote, quoted
from fastgd.tables.numbers import looks_numeric, read_numbers
from fastgd.tables.table import Table

MAX_CLASSES = 1000
_FEW_CLASSES = 10
_LONGEST_LABEL = 60  # NumPy gives every row's label the memory of the longest
_SKEWED = 6  # how much longer the upper tail is than the lower; 3.6 for an exponential distribution


@dataclass(frozen=True, eq=False)
class Target:
    y: np.ndarray
    task: str
    reading: Reading
    log: bool = False
    long_labels: dict[str, str] = field(default_factory=dict)


def read_target_cells(table: Table, name: str, task: str | None, declared: str | None) -> pd.Series:
    """Floats, booleans or categories. Rows without a target are taken out of ``table``."""
    kind, why = kind_of(table, name, declared)
    if kind not in (NUMBER, CATEGORY):
        raise ValueError(f"the target {quote(name)} holds {why}; choose a column of numbers or classes")
    if kind == CATEGORY and task != "regression":
        values = read_labels(table, name, as_written=declared is not None)
    elif kind == CATEGORY and not looks_numeric(table.text(name)).any():
        raise ValueError(f"regression needs a numeric target, not the labels in {quote(name)}")
    else:
        values = read_numbers(table, name, declared)
    table.leave_out(values.index[values.isna()], f"no value for the target {quote(name)}")
    values = values.dropna()
    if values.nunique() < 2:
        held = f"only the value {quote(table.cells[name].iloc[0])}" if len(values) else "no values"
        raise ValueError(f"the target {quote(name)} has {held}, so there is nothing to learn")
    return values.astype(bool) if why == BOOLEANS else values


def choose_task(table: Table, name: str, values: pd.Series, task: str | None, declared: str | None) -> Target:
    distinct, numeric = values.nunique(), values.dtype == float
    whole = numeric and bool(((values % 1 == 0) & (values.abs() < 2**53)).all())
    advice = ""
    if not task and declared != NUMBER and whole and distinct <= min(_FEW_CLASSES, max(2, len(values) / 2)):
        task, advice = "classification", "; for counts, pass --task regression"
    if task == "regression" or (numeric and not task):
        y = values.to_numpy(np.float64, copy=True)
        log = declared != NUMBER and _is_skewed(y)
        why = "the target of a regression, skewed" if log else "the target of a regression"
        return Target(y, "regression", Reading(name, NUMBER, why), log)
    _check_classes(table, name, values)
    task = "classification"
    reading = Reading(name, CATEGORY, f"the target of a {task}, with {distinct:,} classes{advice}")
    if whole or values.dtype == bool:
        return Target(values.to_numpy(np.int64 if whole else bool), task, reading)
    codes, labels = values.factorize(sort=True)
    names = {_short(str(label), number): str(label) for number, label in enumerate(labels, 1)}
    long_labels = {short: label for short, label in names.items() if short != label}
    return Target(np.array(list(names))[codes], task, reading, long_labels=long_labels)


def _short(label: str, number: int) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[:30]}… (class {number})"


def _is_skewed(y: np.ndarray) -> bool:
    low, mid, high = np.quantile(y, [0.05, 0.5, 0.95])
    return bool(len(y) >= 30 and y.min() > 0 and (high - mid) / _SKEWED > mid - low > 0 and high / 5 > mid)


def _check_classes(table: Table, name: str, values: pd.Series) -> None:
    counts = values.value_counts()
    if len(counts) > MAX_CLASSES or mostly_distinct(values):
        raise ValueError(
            f"the target {quote(name)} has {len(counts):,} different values in {len(values):,} rows; "
            f"classification needs classes that repeat, and at most {MAX_CLASSES:,} of them"
        )
    if len(lone := values.index[values.isin(counts.index[counts == 1])]):
        labels = quoted(list(table.cells.loc[lone, name]))
        table.notes.append(f"Classes with only one row: {labels} in {table.where(lone)}.")
