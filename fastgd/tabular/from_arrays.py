"""A problem from a user's arrays X and y."""

from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import checks
from fastgd._core.losses import LOSSES
from fastgd._core.records import Array
from fastgd.models.schema import Schema, clean_labels
from fastgd.problems.fitting import Rows
from fastgd.tabular.problem import TableProblem
from fastgd.tabular.reading.keys import AS_REQUESTED, Key
from fastgd.tabular.reading.target import TASKS, are_few_classes
from fastgd.tabular.splits import check_split, choose_splitter


def _task_of(y: Array) -> str:
    if y.dtype.kind not in "fiu":
        return "classification"
    values = np.unique(y)
    few = are_few_classes(len(values), len(y)) and (y.ndim == 1 or len(values) <= 2)
    return "classification" if few and not (values % 1).any() else "regression"


def _key(name: str, values: Any, y: Array) -> Key | None:
    if values is None or values is False:
        return None
    if np.shape(values) != (len(y),):
        raise ValueError(
            f"{name} must have shape ({len(y)},), one value per row of X; got {np.shape(values)}"
        )
    numbers = pd.factorize(pd.Series(values), sort=True)[0]
    if numbers.min() < 0:
        raise ValueError(f"{name} has no value in row {numbers.argmin()}")
    return Key(name, numbers, AS_REQUESTED)


def _test_rows(test: Any, X: Any, y: Array, classifies: bool) -> Rows:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise ValueError(f"with arrays, test must be a pair (X, y); got {type(test).__name__}")
    loss = "mse" if not classifies else "cross_entropy" if y.ndim == 1 else "binary_cross_entropy"
    schema = Schema.of(LOSSES[loss], X, y)
    rows = schema.data(*test, prefix="test ").X
    frame = pd.DataFrame(rows, columns=X.columns) if isinstance(X, pd.DataFrame) else rows
    return frame, clean_labels("test y", test[1]).astype(y.dtype)


def from_arrays(
    X: Any,
    y: Any,
    task: str | None = None,
    standardize: bool = True,
    group: Any = None,
    time: Any = None,
    test: Any = None,
    split: str | None = None,
) -> TableProblem:
    check_split(split, group, time)
    y = clean_labels("y", y)
    notes, recipe = [], "X, y" if standardize else "X, y, standardize=False"
    if task is None:
        task = _task_of(y)
        notes.append(f"The task is inferred from y to be {task}; pass task= to override that.")
    names, rows = getattr(X, "columns", None), checks.finite("X", checks.matrix("X", X))
    if checks.one_of("task", task, TASKS) == "regression":
        checks.finite("y", checks.matrix("y", y))
        y = y.astype(np.float64)
    checks.same_rows("y", y, "X", rows)
    X = pd.DataFrame(rows, columns=names) if standardize or names is not None else rows
    subjects, times, classifies = _key("group", group, y), _key("time", time, y), task == "classification"
    keys = {"group": subjects, "time": times, "test": test}
    recipe += "".join(f", {name}={name}" for name, value in keys.items() if value is not None)
    recipe += f", split={split!r}" if split else ""
    return TableProblem.of(
        X, y, task, notes, name="arrays", recipe=f"{recipe}, task={task!r}", standardize=standardize,
        description=f"{task.capitalize()} from {rows.shape[1]} columns of {len(rows):,} rows",
        splitter=choose_splitter(X, y, classifies, subjects, times, split),
        test=None if test is None else _test_rows(test, X, y, classifies),
    )  # fmt: skip
