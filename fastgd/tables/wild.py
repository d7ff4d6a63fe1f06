"""Finding numbers so far from the rest that they would spoil their column's scale."""

import numpy as np
import pandas as pd

from fastgd.tables.columns import NUMBER, Columns
from fastgd.tables.names import listing, quote
from fastgd.tables.target import Target

_SPANS = 20


def empty_wild_cells(inputs: Columns, goal: Target) -> tuple[dict[str, list[float]], list[str]]:
    """The limits of each column that has wild cells, and cautions. A wild target is named, and stays."""
    table, limits, examples, cautions = inputs.table, {}, [], []
    for name in inputs.guessed(NUMBER):
        if found := _limits(inputs.values[name]):
            limits[name], wild = found, are_wild(inputs.values[name], found)
            inputs.values[name] = inputs.values[name].mask(wild)
            examples.append(f"{quote(name)} has {table.first(table.cells[name][wild])}")
    if examples:
        cautions.append(
            f"Cells far from the rest of their column are read as empty: {listing(examples, 3)}. "
            "--column NAME=number keeps them."
        )
    if goal.task == "regression":
        y = pd.Series(np.log(goal.y) if goal.log else goal.y, table.cells.index)
        if found := _limits(y):
            example = table.first(table.cells[goal.reading.name][are_wild(y, found)])
            cautions.append(
                f"The target has {example}, so far from the rest that it may decide the score. "
                "If it marks a gap, pass it to --missing."
            )
    return limits, cautions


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
    return limits if values.min() < limits[0] or values.max() > limits[1] else None


def are_wild(column: pd.Series, limits: list[float]) -> pd.Series:
    return (column < limits[0]) | (column > limits[1])
