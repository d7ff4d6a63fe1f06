"""Numbers that would spoil their column's scale: outliers, and the long tail of a skewed target."""

import numpy as np
import pandas as pd

from fastgd.tabular.reading.columns import NUMBER, Columns, Reading
from fastgd.tabular.reading.names import listing, quote
from fastgd.tabular.reading.table import Table, column_flag

_RANGES, _EXTREMES = 20, 3
_SKEWED = 6  # how much longer the upper tail is than the lower; 3.6 for an exponential distribution


def check(inputs: Columns, y: np.ndarray, target: Reading) -> list[str]:
    """Choose the target's scale, and empty the inputs' outliers. Returns cautions."""
    about_target = _scale_target(inputs.table, y, target.name) if target.kind == NUMBER else []
    return about_target + _empty_outliers(inputs)


def _scale_target(table: Table, y: np.ndarray, name: str) -> list[str]:
    """An outlier in the target is named, and stays."""
    cautions = []
    if table.conventions.kinds.get(name) != NUMBER and _is_skewed(y):
        table.conventions.log_target, y = True, np.log(y)
        cautions.append(
            f"The target {quote(name)} is skewed, so its logarithm is modelled, and losses and scores are "
            f"on the log scale, unless the loss is Poisson. {column_flag(name, NUMBER)} turns this off."
        )
    if limits := _limits(values := pd.Series(y, table.cells.index)):
        cautions.append(
            f"The target has {table.first(table.cells[name][are_outliers(values, limits)])}, so far from the "
            "rest that it may decide the score. If it marks a gap, pass it to --missing."
        )
    return cautions


def _is_skewed(y: np.ndarray) -> bool:
    low, mid, high = np.quantile(y, [0.05, 0.5, 0.95])
    return bool(len(y) >= 30 and y.min() > 0 and (high - mid) / _SKEWED > mid - low > 0 and high / 5 > mid)


def _empty_outliers(inputs: Columns) -> list[str]:
    table, examples = inputs.table, []
    for name, column in inputs.guessed().items():
        if column.dtype == float and (limits := _limits(column)):
            table.conventions.limits[name], outliers = limits, are_outliers(column, limits)
            inputs.values[name] = column.mask(outliers)
            examples.append(f"{quote(name)} has {table.first(table.cells[name][outliers])}")
    caution = f"Cells far from the rest of their column are read as empty: {listing(examples, 3)}."
    return [f"{caution} --column NAME=number keeps them."] if examples else []


@np.errstate(over="ignore", invalid="ignore")
def _limits(column: pd.Series) -> list[float] | None:
    """The least and the greatest number that is no outlier, if the column has any that are."""
    values = column.dropna().to_numpy()
    if len(values) < 15:
        return None
    low, high = np.quantile(values, 0.05, method="higher"), np.quantile(values, 0.95, method="lower")
    # Typing errors are rare, and a mark for missing values is one number. More are a second kind of row.
    rest = np.append(np.unique(values)[_EXTREMES:-_EXTREMES], [low, high])
    limits = [float(rest.min() - _RANGES * np.ptp(rest)), float(rest.max() + _RANGES * np.ptp(rest))]
    # In a column that is mostly zero, the other numbers are what there is to learn.
    return limits if low < high and are_outliers(column, limits).any() else None


def are_outliers(column: pd.Series, limits: list[float]) -> pd.Series:
    return (column < limits[0]) | (column > limits[1])
