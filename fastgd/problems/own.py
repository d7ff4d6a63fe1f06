"""Problems from a user's own rows or function."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import checks
from fastgd._core.losses import LOSSES
from fastgd._core.records import Array
from fastgd.models.networks import Network
from fastgd.models.schema import Schema, clean_labels
from fastgd.problems.fitting import Rows
from fastgd.problems.on_data import FEWEST_ROWS, STANDARDIZED, DataProblem
from fastgd.problems.on_function import FunctionProblem
from fastgd.problems.splits import AT_RANDOM, Splitter, choose_splitter, row_hashes
from fastgd.tables.keys import AS_REQUESTED, Key
from fastgd.tables.names import listing, quote

_TASKS = ("classification", "regression")
_LARGE = 50_000  # rows; from here the defaults do less work, so that a sweep still takes minutes
_RARE = 10  # rows of a class


def check_split(split: str | None, group: object, time: object) -> None:
    if split is not None:
        checks.one_of("split", split, ["random"])
        if any(key is not None and key is not False for key in (group, time)):
            raise ValueError('split="random" takes no account of group or time; give one or the other')


def _cautions(X: Any, y: Array, classifies: bool, test: Rows | None) -> Iterator[str]:
    if classifies and y.ndim == 1:
        counts = pd.Series(y).value_counts(ascending=True)
        if rare := [f"{quote(label)} ({count})" for label, count in counts[counts < _RARE].items()]:
            yield f"Classes with too few rows to learn or to test: {listing(rare)}."
    if test is not None and (count := np.isin(row_hashes(*test), row_hashes(X, y)).sum()):
        yield f"{count:,} of your {len(test[1]):,} test rows are in the table too, which flatters a score."


def on_rows(
    X: Any,
    y: Array,
    task: str,
    standardize: bool,
    notes: Sequence[str],
    *,
    cautions: Sequence[str] = (),
    subjects: Key | None = None,
    times: Key | None = None,
    test: Rows | None = None,
    split: str | None = None,
    **named: Any,
) -> DataProblem:
    """``named`` are further fields of the problem, such as its name, recipe and readings."""
    rows, classes, loss = len(y), None, "mse"
    if rows < FEWEST_ROWS:
        raise ValueError(f"a sweep needs at least {FEWEST_ROWS} rows, to hold some out; there are {rows}")
    if task == "classification":
        # A table has already checked that its labels repeat.
        known = y if "target" in named else None
        classes = (
            Schema.of(LOSSES["cross_entropy"], np.zeros(rows), y, known).classes if y.ndim == 1 else None
        )
        loss = "binary_cross_entropy" if classes is None or len(classes) == 2 else "cross_entropy"
    if standardize:
        notes = (*notes, STANDARDIZED[LOSSES[loss].scalable])
    if test is not None and len(test[1]) < 2:
        raise ValueError(f"test needs at least 2 rows with a target; it has {len(test[1])}")
    classifies, splitter = task == "classification", Splitter(description=f"{AT_RANDOM}, {AS_REQUESTED}")
    if split is None:
        splitter = choose_splitter(X, y, classifies, subjects, times)
    large = rows > _LARGE
    return DataProblem(
        **named,
        notes=tuple(notes),
        cautions=(*cautions, *_cautions(X, y, classifies, test)),
        splitter=splitter,
        test=test,
        X=X,
        y=y,
        classes=classes,
        standardize=standardize,
        model=Network((32, 16), "tanh", loss),
        batch_size=32 if rows <= 5000 else 128,
        epochs=int(np.clip(1_000_000 // rows, 3, 50)),
        seeds=5 if large else 10,
        sizes=(*(rows // part for part in ((100, 10) if large else (4, 2)) if rows // part >= 60), rows),
        main_size=rows,
    )


def _task_of(y: Array) -> str:
    if y.dtype.kind not in "fiu":
        return "classification"
    values = np.unique(y)
    whole = not (values % 1).any()
    few = len(values) <= (10 if y.ndim == 1 else 2) and 2 * len(values) <= len(y)
    return "classification" if whole and few else "regression"


def _key(name: str, values: Any, y: Array) -> Key | None:
    if values is None or values is False:
        return None
    if np.shape(values) != (len(y),):
        raise ValueError(f"{name} must have a value for each of the {len(y):,} rows of X")
    numbers = pd.factorize(pd.Series(values), sort=True)[0]
    if numbers.min() < 0:
        raise ValueError(f"{name} has no value in row {numbers.argmin()}")
    return Key(name, numbers, AS_REQUESTED)


def _test_rows(test: Any, X: Any, y: Array, classifies: bool) -> Rows:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise ValueError("test must be (X, y), as the rows are arrays")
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
) -> DataProblem:
    check_split(split, group, time)
    y = clean_labels("y", y)
    notes, recipe = [], "X, y" if standardize else "X, y, standardize=False"
    if task is None:
        task = _task_of(y)
        notes.append(f"The task is {task}, judging by y; task= overrides that.")
    names, rows = getattr(X, "columns", None), checks.finite("X", checks.matrix("X", X))
    if checks.one_of("task", task, _TASKS) == "regression":
        checks.finite("y", checks.matrix("y", y))
        y = y.astype(np.float64)
    checks.same_rows("y", y, "X", rows)
    X = pd.DataFrame(rows, columns=names) if standardize or names is not None else rows
    keys = {"group": _key("group", group, y), "time": _key("time", time, y), "test": test}
    recipe += "".join(f", {name}={name}" for name, value in keys.items() if value is not None)
    recipe += f", split={split!r}" if split else ""
    return on_rows(
        X,
        y,
        task,
        standardize,
        notes,
        subjects=keys["group"],
        times=keys["time"],
        test=None if test is None else _test_rows(test, X, y, task == "classification"),
        split=split,
        name="arrays",
        description=f"{task.capitalize()} from {rows.shape[1]} columns of {len(rows):,} rows",
        recipe=f"{recipe}, task={task!r}",
    )


def from_function(
    f: Callable[..., Any],
    x0: Any = None,
    grad: Callable[..., Any] | None = None,
    spread: float = 0.0,
    backend: str = "numba",
) -> FunctionProblem:
    if x0 is None:
        raise ValueError("a sweep of a function needs x0, the start; spread= scatters the starts around it")
    start = checks.finite("x0", checks.vector("x0", np.atleast_1d(x0)).astype(np.float64))
    x0, spread = start if np.ndim(x0) else float(start[0]), checks.real("spread", spread, least=0)
    name = getattr(f, "__name__", "f").replace("<lambda>", "f")
    gradient = (
        "" if grad is None else ", grad=" + getattr(grad, "__name__", "grad").replace("<lambda>", "grad")
    )
    return FunctionProblem(
        name=name,
        description=f"Minimise {name}, a function of {len(start)} variable{'s' if len(start) > 1 else ''}",
        recipe=f"{name}, x0={np.asarray(x0).tolist()!r}{gradient}",
        f=f,
        grad=grad,
        x0=x0,
        spread=spread,
        backend=backend,
        sizes=(len(start),),
        main_size=len(start),
        seeds=30,
        epochs=500,
    )
