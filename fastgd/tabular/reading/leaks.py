"""Finding columns that give the target away."""

import numpy as np
import pandas as pd

from fastgd.tabular.reading.columns import Columns
from fastgd.tabular.reading.keys import Key
from fastgd.tabular.reading.names import quoted
from fastgd.tabular.reading.similarity import RowPairs

_ADVICE = "If it is not known before the target is, leave it out with --drop."
_FEWEST_ROWS = 15  # fewer may lie on a line by chance
_LINEAR, _NEARLY_ALL = 0.99999, 0.9  # shares of the target's variation


@np.errstate(all="ignore")
def relabels(column: pd.Series, y: pd.Series) -> bool:
    """Whether the column is the target under other names: one value for each class, or other units."""
    if y.dtype == "category":  # both are numbered in order of appearance
        return bool((column.factorize(use_na_sentinel=False)[0] == y.factorize()[0]).all())
    if column.dtype != float or len(y) < _FEWEST_ROWS:
        return False
    scaled = [each.to_numpy() / each.abs().max() for each in (column, y)]  # so that no square overflows
    return bool(np.corrcoef(scaled)[0, 1] ** 2 > _LINEAR)


def cautions(inputs: Columns, pairs: RowPairs, subjects: Key | None, times: Key | None) -> list[str]:
    """Name the inputs in whose order neighbouring rows have nearly the same target."""
    found = [
        name
        for name, column in inputs.values.items()
        if len(inputs.values) > 1
        and not (times and name == times.name)  # a split by time allows for that
        and pairs.neighbours(column, subjects.values if subjects else None) > _NEARLY_ALL
    ]
    return [f"The target nearly follows from one column alone: {quoted(found)}. {_ADVICE}"] if found else []
