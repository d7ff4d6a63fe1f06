"""Reading the column to predict, and inferring the task from it."""

import numpy as np
import pandas as pd

from fastgd.tabular.reading.columns import BOOLEANS, CATEGORY, DATE, NUMBER, Reading, kind_of
from fastgd.tabular.reading.labels import mostly_distinct, read_labels
from fastgd.tabular.reading.names import quote
from fastgd.tabular.reading.numbers import looks_numeric, read_numbers
from fastgd.tabular.reading.table import Table

TASKS = ("classification", "regression")
_MOST_CLASSES, _FEW_CLASSES = 1000, 10
_LONGEST_LABEL = 60  # NumPy gives every row's label the memory of the longest


def read_target_cells(table: Table, name: str, task: str | None) -> pd.Series:
    """The target as floats, booleans or categories. Rows without a target are removed from ``table``."""
    kind, why = kind_of(table, name)
    if kind not in (NUMBER, CATEGORY):
        held = "dates" if kind == DATE else "no values"
        raise ValueError(f"the target {quote(name)} must hold numbers or classes, but it has {held}")
    if kind == CATEGORY and task == "regression" and not looks_numeric(table.text(name)).any():
        raise ValueError(f"regression needs a numeric target, not the labels in {quote(name)}")
    values = (read_numbers if kind == NUMBER or task == "regression" else read_labels)(table, name)
    table.leave_out(values.index[values.isna()], f"no value for the target {quote(name)}")
    if (values := values.dropna()).nunique() < 2:
        held = f"only the value {quote(table.cells[name].iloc[0])}" if len(values) else "no values"
        raise ValueError(f"the target {quote(name)} has {held}, so there is nothing to learn")
    return values.astype(bool) if why == BOOLEANS else values


def are_few_classes(distinct: int, rows: int) -> bool:
    """Whether a target with this many distinct integers is taken for classes."""
    return distinct <= min(_FEW_CLASSES, max(2, rows / 2))


def as_target(table: Table, name: str, values: pd.Series, task: str | None) -> tuple[np.ndarray, Reading]:
    """``y``, and how it was read: as numbers for a regression, or as categories for a classification."""
    distinct, numeric = values.nunique(), values.dtype == float
    whole = numeric and bool(((values % 1 == 0) & (values.abs() < 2**53)).all())
    why = f"the target of a classification, with {distinct:,} classes"
    few = are_few_classes(distinct, len(values))
    if whole and few and not task and table.conventions.kinds.get(name) != NUMBER:
        why += "; for counts, pass --task regression"
    elif task == "regression" or (numeric and not task):
        return values.to_numpy(np.float64, copy=True), Reading(name, NUMBER, "the target of a regression")
    if distinct > _MOST_CLASSES or mostly_distinct(values):
        raise ValueError(
            f"the target {quote(name)} has {distinct:,} different values in {len(values):,} rows; "
            f"classification needs classes that repeat, and at most {_MOST_CLASSES:,} of them"
        )
    if whole or values.dtype == bool:
        return values.to_numpy(np.int64 if whole else bool), Reading(name, CATEGORY, why)
    codes, labels = values.factorize(sort=True)
    names = list(map(str, labels))
    for i in (i for i, label in enumerate(names) if len(label) > _LONGEST_LABEL):
        table.conventions.long_labels[short := f"{names[i][:30]}… (class {i + 1})"] = names[i]
        names[i] = short
    return np.array(names)[codes], Reading(name, CATEGORY, why)


def with_original_type(y: np.ndarray, cells: pd.Series) -> np.ndarray:
    """A DataFrame's labels keep their type: the text "1" and the number 1 are not equal."""
    _, first, positions = np.unique(y, return_index=True, return_inverse=True)
    given = np.array(cells.iloc[first].tolist())
    retyped = given.dtype.kind in "biufU" and (given.dtype.kind == "U") != (y.dtype.kind == "U")
    return given[positions] if retyped else y
