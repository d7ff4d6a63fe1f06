"""Finding numbers so far from the rest that they would spoil their column's scale."""

import numpy as np
import pandas as pd

_SPANS = 20


@np.errstate(over="ignore", invalid="ignore")
def wild_limits(column: pd.Series) -> list[float] | None:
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
