"""Reading the column to predict, and inferring the task from it."""

import numpy as np
import pandas as pd

from fastgd.tables.kinds import kind_of, mostly_distinct
from fastgd.tables.labels import read_labels
from fastgd.tables.names import quote, quoted
from fastgd.tables.numbers import read_numbers
from fastgd.tables.table import Table

MAX_CLASSES = 1000
_MOST_INFERRED_CLASSES = 10


def read_target(table: Table, name: str, task: str | None) -> tuple[np.ndarray, str]:
    """The target's values and the task. Rows without a target are taken out of ``table``."""
    kind = kind_of(table, name)
    if kind in ("dates", "no values"):
        raise ValueError(f"the target {quote(name)} holds {kind}; choose a column of numbers or classes")
    numeric = kind in ("numbers", "booleans") or task == "regression"
    if numeric and kind in ("categories", "identifiers or free text"):
        try:
            values = read_numbers(table, name)
        except ValueError as error:
            raise ValueError(f"regression needs a numeric target, not the labels in {quote(name)}") from error
    else:
        values = read_numbers(table, name) if numeric else read_labels(table, name)
    table.leave_out(values.index[values.isna()], f"no value for the target {quote(name)}")
    values = values.dropna()
    distinct = values.nunique()
    if distinct < 2:
        held = f"only the value {quote(table.cells[name].iloc[0])}" if distinct else "no values"
        raise ValueError(f"the target {quote(name)} has {held}, so there is nothing to learn")
    whole = numeric and bool(((values % 1 == 0) & (values.abs() < 2**53)).all())

    if task:
        reason = "as requested"
    elif not numeric or kind == "booleans":
        task, reason = "classification", f"because {quote(name)} holds {distinct:,} labels"
    elif whole and distinct <= min(_MOST_INFERRED_CLASSES, max(2, len(values) / 2)):
        task = "classification"
        reason = (
            f"because {quote(name)} holds only {distinct} whole numbers; for counts, set it to regression"
        )
    else:
        task, reason = "regression", f"because {quote(name)} holds {distinct:,} different numbers"
    table.notes.insert(0, f"The task is {task}, {reason}.")
    if task == "regression":
        return values.to_numpy(np.float64, copy=True), task
    _check_classes(table, name, values)
    return np.array(values, dtype=bool if kind == "booleans" else np.int64 if whole else str), task


def _check_classes(table: Table, name: str, values: pd.Series) -> None:
    counts = values.value_counts()
    if len(counts) > MAX_CLASSES or mostly_distinct(len(counts), len(values)):
        raise ValueError(
            f"the target {quote(name)} has {len(counts):,} different values in {len(values):,} rows; "
            f"classification needs classes that repeat, and at most {MAX_CLASSES:,} of them"
        )
    if len(lone := values.index[values.isin(counts.index[counts == 1])]):
        labels = quoted(list(table.cells.loc[lone, name]))
        table.notes.append(f"Classes with only one row: {labels} in {table.where(lone)}.")
