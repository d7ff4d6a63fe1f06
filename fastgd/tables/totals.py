"""Finding rows among the data that sum up other rows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from fastgd.tables.layout import STATISTIC, SUMMARY
from fastgd.tables.numbers import plain_numbers, read_numbers
from fastgd.tables.table import Table

_TOTAL = r".*\b(?:sub)?totals?\b.*|sum|summe|gesamt|all"
_RARE = 0.02  # of the rows; a label that is more common looks like a category


def check_labelled_totals(table: Table, names: list[str]) -> None:
    """Refuse rows that are called a total and add up. The word alone may be a category."""
    numbers = None
    for name in names:
        column = table.cells[name]
        if column.dtype.kind != "O" or (column.dtype == "string" and plain_numbers(column) is not None):
            continue
        try:
            text = table.text(name)
        except ValueError:  # binary data, which the user may have dropped
            continue
        marked = text.str.fullmatch(_TOTAL, case=False).to_numpy(bool)
        sums = text[marked].str.match(r"sub-?total\b", case=False).to_numpy(bool)
        if marked.any() and not sums.any():
            numbers = _numbers(table) if numbers is None else numbers
            found = (_are_sums(values, marked) for values in numbers)
            # In a real category, a few rows add up by chance.
            sums = next((rows for rows in found if 2 * rows.sum() > marked.sum()), sums)
        if sums.any():
            fault = f"has {table.first(text[marked][sums])}; remove the rows that sum up others"
            raise table.refusal(name, fault, "category")
        suspects = text[text.str.fullmatch(f"(?:{SUMMARY}|{STATISTIC})", case=False)]
        if 0 < len(suspects) <= max(1, _RARE * len(text)):
            table.remark("Read as data; remove any row that sums up others", name, table.first(suspects))


def _numbers(table: Table) -> list[np.ndarray]:
    columns, quiet = [], replace(table, remarks={})
    for name in table.cells:
        with suppress(ValueError):  # faults and notes come when the column is read for use
            columns.append(read_numbers(quiet, name).fillna(0).to_numpy())
    return columns


@np.errstate(over="ignore", invalid="ignore")
def _are_sums(values: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """For each marked row, whether it is the sum of the group above or below it, or of all groups."""
    group = np.cumsum(marked)
    parts = np.where(marked, 0, values)
    sums, terms = np.bincount(group, parts), np.bincount(group, parts != 0)
    spans = [(sums[:-1], terms[:-1]), (sums[1:], terms[1:]), (sums.sum(), terms.sum())]
    # The cells may have been rounded after they were added.
    return np.any([np.isclose(values[marked], s, 1e-3, 0) & (n > 1) for s, n in spans], axis=0)


@np.errstate(over="ignore", invalid="ignore")
def refuse_unlabelled_total(table: Table, columns: list[pd.Series]) -> None:
    """Refuse one of the last two rows if its numbers are the sums or the means of those above.

    One column may agree by chance, so it is enough only where the row alone has no labels.
    """
    numbers = [column.to_numpy() for column in columns if column.dtype == float]
    labelled = np.any([column.notna() & (column.dtype != float) for column in columns], axis=0)
    for row in range(max(5, len(labelled) - 2), len(labelled)):
        pairs = [(v[row], v[:row][~np.isnan(v[:row])]) for v in numbers if not np.isnan(v[row])]
        pairs = [(cell, above) for cell, above in pairs if len(above) and np.ptp(above) > 0]
        sums = sum(_rounds_to(cell, above.sum(), above) for cell, above in pairs)
        means = sum(_rounds_to(cell, above.mean(), above) for cell, above in pairs)
        needed = 1 if labelled[:row].all() and not labelled[row] else 2
        if sums >= max(needed, len(pairs) / 2) or means >= max(needed, len(pairs)):
            raise ValueError(
                f"{table.where([table.cells.index[row]])} is the {'sum' if sums > means else 'mean'} of "
                "those above it; remove it, or move it up if it is data"
            )


def _rounds_to(cell: float, exact: float, above: np.ndarray) -> bool:
    decimals = len(np.format_float_positional(cell).partition(".")[2])
    rounding = min(0.51 * 10.0**-decimals, 0.02 * np.ptp(above))
    return bool(abs(cell - exact) <= max(rounding, 1e-9 * abs(exact)) < 0.05 * np.ptp(above))
