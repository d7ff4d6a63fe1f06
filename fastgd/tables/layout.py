"""Finding the header and the rows of data among all the cells of a file."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from fastgd.tables.names import name_key, quote
from fastgd.tables.table import Table, as_text

HEADER_SEARCH_ROWS = 100
_NUMBER = re.compile(r"[-+]?[\d.,]+")
SUMMARY = r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|average|mean) ?(?:[:(].*)?"
STATISTIC = (
    r"(?:median|avg|sd|st(?:d|andard)?\.? ?dev(?:iation)?|std|variance|count|min(?:imum)?|max(?:imum)?)"
    r"\.? ?(?:[:(].*)?"
)


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
    """The score and the position of the likeliest header. A score starts with the names it matches."""
    keys = {name_key(name) for name in wanted}
    best, position, fullest = (0, 0), 0, 0
    for i, row in enumerate(rows):
        cells = [cell.strip() for cell in row if cell.strip()]
        words = sum(not _NUMBER.fullmatch(cell) for cell in cells)
        # A row of data may hold a wanted name as a label, and a title may be nothing but that name.
        is_data = words < len(cells) <= fullest
        matches = 0 if is_data else len(keys.intersection(map(name_key, cells)))
        score = (matches, len(cells) if matches else words)
        if score > best:
            best, position = score, i
        fullest = max(fullest, len(cells))
    return best, position


def check_unique(names: Sequence[str], place: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{place} has {count} columns named {quote(name)}; rename or remove one")


def cut_to_data(table: Table, header: int) -> None:
    """Name the columns after the row at position ``header``, and keep the rows of data under it."""
    grid = table.cells
    filled = np.column_stack([(as_text(grid[c]) != "").to_numpy(bool) for c in grid])
    if not filled[header:].any():
        raise ValueError("the table is empty")
    counts = filled.sum(axis=1)
    if len(titles := grid.index[:header][counts[:header] > 0]):
        table.notes.append(f"Skipped {table.where(titles)} above the header.")
    names = _column_names(table, filled, header)
    table.cells = grid.iloc[header + 1 :][list(names)].rename(columns=names)
    counts = pd.Series(counts, grid.index).iloc[header + 1 :]
    table.leave_out(counts.index[counts == 0], "empty")
    table.leave_out(_repeated_headers(table.cells, list(names.values())), "the header again")
    table.leave_out(_footer(table.cells, counts), "a total or a remark under the data")
    first = as_text(table.cells.iloc[:, 0])
    if len(subtotals := first[first.str.match(r"sub-?total\b", case=False)]):
        raise ValueError(f"the table has {table.first(subtotals)}; remove the rows that sum up others")


def _column_names(table: Table, filled: np.ndarray, header: int) -> dict[int, str]:
    grid = table.cells
    last_named = np.flatnonzero(filled[header]).max(initial=0)
    names = {}
    for i in np.flatnonzero(filled[header:].any(axis=0)).tolist():
        if i > last_named:
            stray = grid[i].iloc[header:][filled[header:, i]]
            raise ValueError(
                f"column {i + 1} has no name but holds {table.first(stray)}; "
                "name it, or look for a stray separator or an unquoted comma there"
            )
        names[i] = grid.iat[header, i].strip() or f"column {i + 1}"
    check_unique(list(names.values()), f"the header in {table.unit} {grid.index[header]}")
    return names


def _repeated_headers(cells: pd.DataFrame, names: list[str]) -> pd.Index:
    for i, name in enumerate(names):
        if name != f"column {i + 1}":
            cells = cells[as_text(cells[name]).str.lstrip("\ufeff").str.lower() == name.lower()]
    return cells.index


def _footer(cells: pd.DataFrame, counts: pd.Series) -> list[int]:
    footer: dict[int, str] = {}
    for number in cells.index[:0:-1][:HEADER_SEARCH_ROWS]:
        name, label = next((name, cell.strip()) for name, cell in cells.loc[number].items() if cell.strip())
        alone = counts[number] == 1 and cells.shape[1] > 2 and name == cells.columns[0]
        # A bare name may be a row whose other cells are unknown, so a remark must look like one.
        remark = alone and (": " in label or len(label.split()) > 3 or counts.get(number - 1) == 0)
        if not (remark or re.fullmatch(f"{SUMMARY}|{STATISTIC}", label, re.I)):
            break
        if (as_text(cells[name]) == label).sum() > 1:  # a label that other rows have is data
            break
        footer[number] = label
    if any(re.fullmatch(SUMMARY, label, re.I) for label in footer.values()):
        return sorted(footer)
    # With no total beside it, "Max" may be somebody's name.
    return sorted(takewhile(lambda number: not re.fullmatch(STATISTIC, footer[number], re.I), footer))
