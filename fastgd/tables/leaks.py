"""Finding columns that give the target away."""

import numpy as np
import pandas as pd

from fastgd.tables.columns import Columns
from fastgd.tables.keys import Key
from fastgd.tables.names import quoted

_MOST_ROWS, _FEWEST_PAIRS = 20_000, 30
_FEWEST_ROWS = 15  # fewer may lie on a line by chance
# Of the target's variation, the share that one column alone must explain.
_NEARLY_ALL = {"classification": 0.85, "regression": 0.95}


def check(inputs: Columns, y: np.ndarray, task: str, subjects: Key | None, times: Key | None) -> list[str]:
    """Leave out the columns that only relabel the target, and warn of others that nearly give it."""
    y = y if task == "regression" else pd.factorize(y)[0]
    inputs.leave_out(
        lambda _, column: _relabels(column, y, task), "only relabels the target", unless_all=True
    )
    if len(inputs.values) < 2:
        return []
    # Days that are neighbours are alike, which a split by time allows for.
    others = {name: column for name, column in inputs.values.items() if not times or name != times.name}
    found = _nearly_give(others, y, task, subjects.values if subjects else None)
    advice = "If it is not known before the target is, leave it out with --drop."
    return [f"The target nearly follows from one column alone: {quoted(found)}. {advice}"] if found else []


def _relabels(column: pd.Series, y: np.ndarray, task: str) -> bool:
    """Whether the column is the target under other names: one value for each class, or other units."""
    if task == "regression":
        return column.dtype == float and _rescales(column.to_numpy(), y)
    values = column.factorize(use_na_sentinel=False)[0]  # numbered in order of appearance, as the classes are
    return bool((values == y).all())


@np.errstate(all="ignore")
def _rescales(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether x is a linear function of y, but for rounding that is fine beside its spread."""
    if y.ndim > 1 or len(y) < _FEWEST_ROWS:
        return bool((x == y).all())
    x, y = (values / np.abs(values).max() for values in (x, y))
    x, y = x - x.mean(), y - y.mean()
    line = y * (x @ y) / (y @ y)
    error = np.abs(x - line).max()
    if not error < 0.05 * x.std():
        return False
    steps = sum(np.diff(np.unique(values)).min() for values in (x, line))  # no finer than the rounding
    return bool(error <= steps + 1e-6 * x.std())


def _nearly_give(
    features: dict[str, pd.Series], y: np.ndarray, task: str, subjects: np.ndarray | None
) -> list[str]:
    """The columns in whose order neighbouring rows have nearly the same target. Classes come as numbers.

    Copies of a row, and the rows of one subject, are alike in everything, so such neighbours don't count.
    """
    rows = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
    sample = pd.DataFrame({name: column.array[rows] for name, column in features.items()}, copy=False)
    origin = (
        pd.util.hash_pandas_object(sample, index=False).to_numpy() if subjects is None else subjects[rows]
    )
    if task == "regression":
        y = pd.Series(y[rows]).rank().to_numpy()  # so that a few large values don't decide
        by_chance = 2 * y.var()
    else:
        y = y[rows]
        by_chance = 1 - np.square(np.bincount(y) / len(y)).sum()
    found = []
    for name, column in sample.items():
        order = np.argsort(column.factorize(sort=True)[0], kind="stable")
        steps = np.diff(y[order])[origin[order][1:] != origin[order][:-1]]
        errors = np.square(steps) if task == "regression" else steps != 0
        if len(steps) >= _FEWEST_PAIRS and errors.mean() < (1 - _NEARLY_ALL[task]) * by_chance:
            found.append(name)
    return found
