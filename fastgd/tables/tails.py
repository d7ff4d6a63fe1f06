"""Numbers that would spoil their column's scale: wild cells, and the long tail of a skewed target."""

import numpy as np
import pandas as pd

from fastgd.tables.columns import NUMBER, Columns, Reading
from fastgd.tables.names import listing, quote
from fastgd.tables.table import Table, column_flag

_SPANS = 20
_SKEWED = 6  # how much longer the upper tail is than the lower; 3.6 for an exponential distribution


def check(inputs: Columns, y: np.ndarray, target: Reading) -> list[str]:
    """Choose the target's scale, and empty the inputs' wild cells. Returns cautions."""
    about_target = _scale_target(inputs.table, y, target.name) if target.kind == NUMBER else []
    return about_target + _empty_wild_cells(inputs)


def _scale_target(table: Table, y: np.ndarray, name: str) -> list[str]:
    """A wild target is named, and stays."""
    cautions = []
    if table.conventions.kinds.get(name) != NUMBER and _is_skewed(y):
        table.conventions.log_target, y = True, np.log(y)
        cautions.append(
            f"The target {quote(name)} is skewed, so its logarithm is modelled, and losses and scores are "
            f"on the log scale, unless the loss is Poisson. {column_flag(name, NUMBER)} turns this off."
        )
    if limits := _limits(values := pd.Series(y, table.cells.index)):
        cautions.append(
            f"The target has {table.first(table.cells[name][are_wild(values, limits)])}, so far from the "
            "rest that it may decide the score. If it marks a gap, pass it to --missing."
        )
    return cautions


def _is_skewed(y: np.ndarray) -> bool:
    low, mid, high = np.quantile(y, [0.05, 0.5, 0.95])
    return bool(len(y) >= 30 and y.min() > 0 and (high - mid) / _SKEWED > mid - low > 0 and high / 5 > mid)


def _empty_wild_cells(inputs: Columns) -> list[str]:
    table, examples = inputs.table, []
    for name, column in inputs.guessed().items():
        if column.dtype == float and (limits := _limits(column)):
            table.conventions.limits[name], wild = limits, are_wild(column, limits)
            inputs.values[name] = column.mask(wild)
            examples.append(f"{quote(name)} has {table.first(table.cells[name][wild])}")
    caution = f"Cells far from the rest of their column are read as empty: {listing(examples, 3)}."
    return [f"{caution} --column NAME=number keeps them."] if examples else []


@np.errstate(over="ignore", invalid="ignore")
def _limits(column: pd.Series) -> list[float] | None:
    """The least and the greatest number that is not wild, if the column has any that are."""
    values = column.dropna().to_numpy()
    if len(values) < 15:
        return None
    low, high = np.quantile(values, 0.05, method="higher"), np.quantile(values, 0.95, method="lower")
    if low == high:  # in a column that is mostly zero, the rest is what there is to learn
        return None
    # Measured again from all that is near, a long tail stays and only what stands apart is wild.
    near = values[(values >= low - _SPANS * (high - low)) & (values <= high + _SPANS * (high - low))]
    limits = [float(near.min() - _SPANS * np.ptp(near)), float(near.max() + _SPANS * np.ptp(near))]
    # Slips are rare, and a mark for gaps is one value. Many different ones are a second kind of row.
    return limits if 0 < column[are_wild(column, limits)].nunique() <= max(3, len(values) / 1000) else None


def are_wild(column: pd.Series, limits: list[float]) -> pd.Series:
    return (column < limits[0]) | (column > limits[1])
