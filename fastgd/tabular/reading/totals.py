"""Refusing rows of totals or means that stand among the data."""

import math

import numpy as np
import pandas as pd

from fastgd.tabular.reading.layout import STATISTIC, SUMMARY
from fastgd.tabular.reading.table import Table

_TOTAL, _SUBTOTAL = r"(?:.*\b(?:sub)?totals?\b.*|sum|summe|gesamt|all)", r"sub-?totals? ?(?:[:(].*)?"
_FOOTER_ROWS = 8  # as many as pandas' describe gives
_COINCIDENCE = 1e-4  # a row is refused if the chance that data would match the means is below this


@np.errstate(over="ignore", invalid="ignore")
def refuse_totals(table: Table, read: dict[str, pd.Series]) -> None:
    """Check rows labelled as totals, the first row and the last few. ``read`` has parsed columns."""
    numeric = {name: column.to_numpy() for name, column in read.items() if column.dtype == float}
    numbers = list(numeric.values())
    for name in table.cells:
        if name not in numeric and table.conventions.kinds.get(name) != "category":
            _check_labels(table, name, numbers)
    count = len(table.cells)
    for row in [0, *range(max(5, count - _FOOTER_ROWS), count)] if count > 5 else []:
        if summary := _summary(row, numbers):
            fault = f"is the {summary} of other rows; remove it, or move it to the middle if it is data"
            raise ValueError(f"{table.row_word} {table.cells.index[row]} {fault}")


def _check_labels(table: Table, name: str, numbers: list[np.ndarray]) -> None:
    """A label is a category unless its rows add up. "Subtotal", or a rare "Total", is always refused."""
    text = table.text(name)
    summaries = text[text.str.fullmatch(f"(?:{SUMMARY}|{STATISTIC})", case=False)]
    rare = summaries if len(summaries) <= max(1, len(text) / 50) else summaries[:0]
    marked = text.str.fullmatch(_TOTAL, case=False).to_numpy(bool)
    is_plain = summaries.str.fullmatch(_SUBTOTAL, case=False).any() or (rare.str.lower() == "total").any()
    if marked.any() and (is_plain or any(_add_up(np.nan_to_num(values), marked) for values in numbers)):
        raise table.column_error(name, f"has {table.cite(text[marked])}; remove rows of totals", "category")
    if len(rare):
        table.note("These rows are read as data; remove any that are summaries", name, table.cite(rare))


def _add_up(values: np.ndarray, marked: np.ndarray) -> bool:
    """Whether most marked rows are the sum of the group above or below them, or of all groups."""
    group, parts = np.cumsum(marked), np.where(marked, 0, values)
    groups = np.array([np.bincount(group, parts), np.bincount(group, parts != 0)])
    spans = groups[:, :-1], groups[:, 1:], groups.sum(axis=1)
    return np.any([np.isclose(values[marked], sums, 1e-3, 0) & (n > 1) for sums, n in spans], 0).mean() > 0.5


def _summary(row: int, numbers: list[np.ndarray]) -> str | None:
    """Whether the row holds sums in most columns, or means in all, to more digits than chance would give."""
    sums, chances, others = [], [], slice(row) if row else slice(1, None)
    for values in numbers:  # one at a time, as each is copied without its missing values
        cell, rest = values[row], values[others][~np.isnan(values[others])]
        if np.isfinite(cell) and len(rest) and (spread := np.ptp(rest)) > 0:
            last_digit = 10.0 ** -len(np.format_float_positional(cell).partition(".")[2])
            sums.append(cell != 0 and math.isclose(cell, rest.sum(), rel_tol=1e-3))
            is_mean = math.isclose(cell, rest.mean(), abs_tol=0.51 * last_digit)
            chances.append(min(last_digit / spread, 1) if is_mean else math.nan)
    if sum(sums) >= max(2, len(sums) / 2):
        return "sum"
    return "mean" if math.prod(chances) < _COINCIDENCE else None
