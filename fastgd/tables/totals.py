"""Finding rows among the data that sum up other rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from fastgd.tables.layout import STATISTIC, SUMMARY
from fastgd.tables.names import quote
from fastgd.tables.numbers import plain_numbers, read_numbers
from fastgd.tables.table import Table, as_text

_TOTAL = r".*\b(?:sub)?totals?\b.*|sum|summe|gesamt|all"
_RARE = 0.02  # of the rows; a label that is more common looks like a category


def check_labelled_totals(table: Table) -> None:
    """Refuse rows that are called a total and add up. The word alone may be a category."""
    for name, column in table.cells.items():
        if column.dtype.kind != "O" or (column.dtype == "string" and plain_numbers(column) is not None):
            continue
        try:
            text = as_text(column)
        except ValueError:  # binary data, which the user may have dropped
            continue
        marked = text.str.fullmatch(_TOTAL, case=False).to_numpy(bool)
        for values in _numeric_columns(table) if marked.any() else ():
            sums = _are_sums(values, marked)
            if 2 * sums.sum() > marked.sum():  # in a real category, a few rows add up by chance
                example = table.first(text[marked][sums])
                raise ValueError(f"the table has {example}; remove the rows that sum up others")
        suspects = text[text.str.fullmatch(f"(?:{SUMMARY}|{STATISTIC})", case=False)]
        if 0 < len(suspects) <= max(1, _RARE * len(text)):
            table.notes.append(
                f"Column {quote(name)} has {table.first(suspects)}, which is read as data; "
                "remove any row that sums up others."
            )


def _numeric_columns(table: Table) -> Iterator[np.ndarray]:
    for name in table.cells:
        with suppress(ValueError):  # faults and notes come when the column is read for use
            yield read_numbers(replace(table, notes=[]), name).fillna(0).to_numpy()


def _are_sums(values: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """For each marked row, whether it is the sum of the group above or below it, or of all groups."""
    group = np.cumsum(marked)
    parts = np.where(marked, 0, values)
    sums, terms = np.bincount(group, parts), np.bincount(group, parts != 0)
    spans = [(sums[:-1], terms[:-1]), (sums[1:], terms[1:])]
    with np.errstate(over="ignore", invalid="ignore"):
        spans.append((sums.sum(), terms.sum()))
        # The cells may have been rounded after they were added.
        return np.any([np.isclose(values[marked], s, rtol=1e-3) & (n > 1) for s, n in spans], axis=0)


def refuse_unlabelled_total(table: Table, columns: list[pd.Series]) -> None:
    sums = 0
    for column in columns:
        if column.dtype.kind == "f" and np.count_nonzero((values := column.to_numpy())[:-1] > 0) >= 5:
            with np.errstate(over="ignore", invalid="ignore"):
                above = values[:-1]
                sums += np.isclose(values[-1], np.nansum(above)) and values[-1] > 2 * np.nanmax(abs(above))
    if sums:
        raise ValueError(f"{table.where(table.cells.index[-1:])} is the sum of those above it; remove it")
