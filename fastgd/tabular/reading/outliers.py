"""Handling numbers that would distort standardisation: outliers, and the long tail of a skewed target."""

import numpy as np
import pandas as pd

from fastgd.tabular.reading.columns import NUMBER, Columns
from fastgd.tabular.reading.names import listing, quote
from fastgd.tabular.reading.table import Table, column_flag

_EXTREMES = 3  # only this many distinct values at each end of a column can be outliers
_RANGES = 20  # an outlier lies beyond the other values by this many times their range
_SKEWED = 6  # how much longer the upper tail is than the lower; 3.6 for an exponential distribution


def check_target(table: Table, y: np.ndarray, name: str) -> list[str]:
    """Choose the log scale for a skewed target, and return cautions. The target's outliers are kept."""
    cautions = []
    if table.conventions.kinds.get(name) != NUMBER and _is_skewed(y):
        table.conventions.log_target, y = True, np.log(y)
        cautions.append(
            f"The target {quote(name)} is skewed, so its logarithm is modelled, and losses and scores are "
            f"on the log scale, unless the loss is Poisson. {column_flag(name, NUMBER)} turns this off."
        )
    if limits := _limits(values := pd.Series(y, table.cells.index)):
        cautions.append(
            f"The target has the outlier {table.cite(table.cells[name][are_outliers(values, limits)])}, "
            "which may dominate the score. If it stands for a missing value, pass it to --missing."
        )
    return cautions


def _is_skewed(y: np.ndarray) -> bool:
    low, mid, high = np.quantile(y, [0.05, 0.5, 0.95])
    return bool(len(y) >= 30 and y.min() > 0 and (high - mid) / _SKEWED > mid - low > 0 and high / 5 > mid)


def mask_outliers(inputs: Columns) -> list[str]:
    """Replace the features' outliers with missing values, and return cautions."""
    table, examples = inputs.table, []
    for name, column in inputs.inferred().items():
        if column.dtype == float and (limits := _limits(column)):
            table.conventions.limits[name], outliers = limits, are_outliers(column, limits)
            inputs.values[name] = column.mask(outliers)
            examples.append(f"{quote(name)} has {table.cite(table.cells[name][outliers])}")
    caution = f"Outliers are read as missing values: {listing(examples, 3)}. --column NAME=number keeps them."
    return [caution] if examples else []


@np.errstate(over="ignore", invalid="ignore")
def _limits(column: pd.Series) -> list[float] | None:
    """The bounds beyond which a number is an outlier, or None if the column has no outliers."""
    values = column.dropna().to_numpy()
    if len(values) < 15:
        return None
    low, high = np.quantile(values, 0.05, method="higher"), np.quantile(values, 0.95, method="lower")
    # Typing errors and codes such as 9999 give few distinct values. Many extreme values are real data.
    rest = np.append(np.unique(values)[_EXTREMES:-_EXTREMES], [low, high])
    limits = [float(rest.min() - _RANGES * np.ptp(rest)), float(rest.max() + _RANGES * np.ptp(rest))]
    # In a column that is mostly zero, the other numbers are what there is to learn.
    return limits if low < high and are_outliers(column, limits).any() else None


def are_outliers(column: pd.Series, limits: list[float]) -> pd.Series:
    return (column < limits[0]) | (column > limits[1])
