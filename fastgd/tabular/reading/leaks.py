"""Finding columns that leak the target."""

import numpy as np
import pandas as pd

from fastgd.tabular.reading.columns import Columns
from fastgd.tabular.reading.keys import Key
from fastgd.tabular.reading.names import quoted
from fastgd.tabular.reading.similarity import RowPairs

LEAK_ADVICE = "This may be leakage: use --drop for any column that is not known at prediction time."
_FEWEST_ROWS = 15  # fewer may lie on a line by chance
_LINEAR, _NEARLY_ALL = 0.99999, 0.9  # shares of the target's variation


@np.errstate(all="ignore")
def recodes_target(column: pd.Series, y: pd.Series) -> bool:
    """Whether the column maps one-to-one to the classes, or is a linear function of a numeric target."""
    if y.dtype == "category":  # both are numbered in order of appearance
        return bool((column.factorize(use_na_sentinel=False)[0] == y.factorize()[0]).all())
    if column.dtype != float or len(y) < _FEWEST_ROWS:
        return False
    scaled = [each.to_numpy() / each.abs().max() for each in (column, y)]  # so that no square overflows
    return bool(np.corrcoef(scaled)[0, 1] ** 2 > _LINEAR)


def cautions(inputs: Columns, pairs: RowPairs, subjects: Key | None, times: Key | None) -> list[str]:
    """Name each feature such that rows with neighbouring values of it have nearly the same target."""
    found = [
        name
        for name, column in inputs.values.items()
        if len(inputs.values) > 1
        and not (times and name == times.name)  # a split by time already accounts for this
        and pairs.neighbours(column, subjects.values if subjects else None) > _NEARLY_ALL
    ]
    return [f"One column alone nearly determines the target: {quoted(found)}. {LEAK_ADVICE}"] if found else []
