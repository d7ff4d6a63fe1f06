"""Refusing rows among the data that sum up other rows."""

import numpy as np
import pandas as pd

from fastgd.tables.layout import STATISTIC, SUMMARY
from fastgd.tables.table import Table

_TOTAL, _SUBTOTAL = r"(?:.*\b(?:sub)?totals?\b.*|sum|summe|gesamt|all)", r"sub-?totals? ?(?:[:(].*)?"
_FOOTER_ROWS = 8  # as many as pandas' describe gives


@np.errstate(over="ignore", invalid="ignore")
def refuse_totals(table: Table, read: dict[str, pd.Series]) -> None:
    """Check the rows that a label calls a total, and those at the ends of the columns that were ``read``."""
    columns, kinds = list(read.values()), table.conventions.kinds
    numbers = [column.to_numpy() for column in columns if column.dtype == float]
    for name in table.cells:
        if kinds.get(name) == "category" or (name in read and read[name].dtype != "category"):
            continue
        text = table.text(name)
        if (marked := text.str.fullmatch(_TOTAL, case=False).to_numpy(bool)).any():
            # The word alone may be a category, in which a few rows add up by chance.
            sums = (_group_sums(np.nan_to_num(values), marked, text.index) for values in numbers)
            if any(found.mean() > 0.5 for found in sums) or text.str.fullmatch(_SUBTOTAL, case=False).any():
                fault = f"has {table.first(text[marked])}; remove the rows that sum up others"
                raise table.refusal(name, fault, "category")
        suspects = text[text.str.fullmatch(f"(?:{SUMMARY}|{STATISTIC})", case=False)]
        if 0 < len(suspects) <= max(1, len(text) / 50):  # a label that is more common looks like a category
            table.remark("Read as data; remove any row that sums up others", name, table.first(suspects))
    labelled = np.any([column.notna() & (column.dtype != float) for column in columns], axis=0)
    count = len(labelled)
    for row in [0, *range(max(5, count - _FOOTER_ROWS), count)] if count > 5 else []:
        others = slice(row) if row else slice(1, None)
        # One column at a time, as each is copied without its gaps.
        parts = ((v[row], v[others][~np.isnan(v[others])]) for v in numbers if not np.isnan(v[row]))
        fits = [_summaries(cell, above) for cell, above in parts if len(above) and np.ptp(above) > 0]
        # Columns may agree by chance, so the less a row looks like a summary, the more of them it takes.
        needed = 1 if labelled[others].all() and not labelled[row] else 2 if row >= count - 2 else 3
        for summary, share in [("sum", 0.5), ("mean", 1)]:
            if sum(fit[summary] for fit in fits) >= max(needed, share * len(fits)):
                fault = f"is the {summary} of other rows; remove it, or move it to the middle if it is data"
                raise ValueError(f"{table.unit} {table.cells.index[row]} {fault}")


def _group_sums(values: np.ndarray, marked: np.ndarray, rows: pd.Index) -> np.ndarray:
    """For each marked row, whether it is the sum of the group above or below it, or of all groups."""
    group, parts = np.cumsum(marked), np.where(marked, 0, values)
    sums, terms = np.bincount(group, parts), np.bincount(group, parts != 0)
    # The cells may have been rounded, and a total of amounts also counts any rows that its group has lost.
    lost = np.bincount(group[:-1], np.diff(rows) > 1, len(sums)) * (parts >= 0).all()
    groups, cells = np.array([sums, terms, lost]), values[marked]
    spans = groups[:, :-1], groups[:, 1:], groups.sum(axis=1)
    return np.any([(np.isclose(cells, s, 1e-3, 0) | (k > 0) & (cells > s)) & (n > 1) for s, n, k in spans], 0)


def _summaries(cell: float, others: np.ndarray) -> dict[str, bool]:
    """Whether the cell is the others' sum, and their mean, up to a rounding that is fine beside them."""
    decimals, spread = len(np.format_float_positional(cell).partition(".")[2]), np.ptp(others)
    rounding, exact = min(0.51 * 10.0**-decimals, 0.02 * spread), {"sum": others.sum(), "mean": others.mean()}
    return {name: abs(cell - x) <= max(rounding, 1e-9 * abs(x)) < 0.05 * spread for name, x in exact.items()}
