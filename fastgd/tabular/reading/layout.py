"""Finding the header and the rows of data among all the cells of a file."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastgd.tabular.reading.names import find_columns, name_key, quote
from fastgd.tabular.reading.table import Table, as_text

HEADER_SEARCH_ROWS = 100
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")
_NO_HEADER = 'if the file has no header, pass --no-header: its columns are then "1", "2" and so on'
SUMMARY = r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|average|mean) ?(?:[:(].*)?"
STATISTIC = r"(?:median|avg|st?d|st[a-z]*\.? ?dev[a-z]*|variance|count|(?:min|max)(?:imum)?)\.? ?(?:[:(].*)?"


class Header(NamedTuple):
    """A row that may be the header. Of two such tuples, the greater is the more likely header."""

    matches: int  # how many of the wanted names it has
    size: int
    start: int  # the position of the first row under it, and 0 in a file that has no header
    names: list[str]


def find_header(rows: list[list[str]], wanted: list[str], header: bool) -> Header:
    if not header:
        return Header(0, 0, 0, numbered(usual_width(rows)[0]))
    keys = set(map(name_key, wanted))
    best, fullest = Header(0, -1, 1, []), 0
    for start, row in enumerate(rows, 1):
        names = [cell.strip() for cell in row]
        cells = list(filter(None, names))
        words = sum(not _NUMBER.fullmatch(cell) for cell in cells)
        # A row of data may hold a wanted name as a label, and a title may be nothing but that name.
        is_data = words < len(cells) <= fullest
        matches = 0 if is_data else len(keys.intersection(map(name_key, cells)))
        if (score := (matches, len(cells) if matches else words)) > best[:2]:
            best = Header(*score, start, names)
        fullest = max(fullest, len(cells))
    return best


def usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The most common length among rows with several cells, and how many rows have that length."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def numbered(width: int) -> list[str]:
    """The names of columns that have no header."""
    return [str(i + 1) for i in range(width)]


def check_unique(names: Sequence[str], place: str, advice: str = "") -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{place} has {count} columns named {quote(name)}; rename or remove one{advice}")


def cut_to_data(table: Table, header: Header, wanted: list[str]) -> None:
    """Name the columns, and keep the rows of data under the header."""
    grid, start = table.cells, header.start
    named = {i: name for i, name in enumerate(header.names) if name}
    if start and not header.matches:  # report the missing name, which probably causes any other fault
        find_columns(wanted, list(named.values()), f" ({_NO_HEADER})")
    filled = grid.apply(lambda column: as_text(column) != "").astype(bool)
    counts = filled.sum(axis=1)
    if len(titles := grid.index[:start][counts.iloc[:start] > 0][:-1]):
        table.notes.append(f"Skipped {table.where(titles)} above the header.")
    grid, filled, counts = grid.iloc[start:], filled.iloc[start:], counts.iloc[start:]
    names = {i: f"column {i + 1}" for i in grid.columns[filled.any()]} | named
    if (last := max(names, default=-1)) > max(named, default=-1):
        raise ValueError(
            f"column {last + 1} has no name but holds {table.cite(grid[last][filled[last]])}; "
            "name it, or look for an extra separator or an unquoted comma there"
        )
    place = f"the header in {table.where(table.cells.index[start - 1 : start])}"
    check_unique(list(names.values()), place, f" ({_NO_HEADER})")
    table.cells = grid[sorted(names)].rename(columns=names)
    table.leave_out(counts.index[counts == 0], "empty")
    table.leave_out(_footer(table.cells, counts), "a total or a remark under the data")
    if start:
        table.leave_out(_repeated_headers(table.cells, named.values()), "a repeat of the header")
        if _names_are_data(table.cells.head(1000)):
            raise ValueError(f"{place} looks like data; {_NO_HEADER}; or else rename a column")


def _repeated_headers(cells: pd.DataFrame, names: Iterable[str]) -> pd.Index:
    rows = cells.index
    for name in names:
        text = as_text(cells[name].loc[rows]).str.lstrip("\ufeff")
        if (rows := rows[(text.str.lower() == name.lower()).to_numpy(bool)]).empty:
            break
    return rows


def _names_are_data(cells: pd.DataFrame) -> bool:
    """Whether the header looks like a row of data: numbers above numbers, or labels that recur below it."""
    votes, numbers, fractions = [], [], False
    for name, column in cells.items():
        text = as_text(column).loc[lambda text: text != ""]
        if text.empty or name.startswith("column ") or name.upper() in ("?", "NA", "NAN"):
            continue
        if text.str.fullmatch(_NUMBER.pattern).mean() > 0.5:
            if not _NUMBER.fullmatch(name):
                return False
            numbers.append(name)
            fractions |= text.str.contains("[.,]").mean() > 0.5
        elif 2 * text.nunique() <= len(text):
            votes.append(1 if (text == name).any() else -1)
    # Years, wavelengths and pandas' 0, 1, 2 are names, and rise from one column to the next.
    values = pd.to_numeric(numbers, errors="coerce").astype(float)
    steps, years = np.diff(values), np.isin(values, range(1800, 2100)).all()
    counting = len(steps) >= 2 and (steps == 1).all() and fractions  # above integers, 0, 1, 2 may be data
    series = (steps > 0).all() and (years or len(steps) >= 7 or counting)
    return sum(votes) > 0 or (len(numbers) > 0 and sum(votes) == 0 and not series)


def _footer(cells: pd.DataFrame, counts: pd.Series) -> list[int]:
    footer: dict[int, str] = {}
    for number in cells.index[:0:-1][:HEADER_SEARCH_ROWS]:
        name, label = next((name, cell) for name, cell in as_text(cells.loc[number]).items() if cell)
        alone = counts[number] == 1 and cells.shape[1] > 2
        # A lone cell may be a row whose other values are missing, so a remark must look like prose.
        prose = name == cells.columns[0] and (": " in label or len(label.split()) > 3)
        remark = alone and (prose or counts.get(number - 1) == 0)
        if not (remark or re.fullmatch(f"{SUMMARY}|{STATISTIC}", label, re.I)):
            break
        if (as_text(cells[name]) == label).sum() > 1:  # a label that other rows have is data
            break
        footer[number] = label
    if any(re.fullmatch(SUMMARY, label, re.I) for label in footer.values()):
        return sorted(footer)
    # With no total beside it, "Max" may be somebody's name.
    return sorted(takewhile(lambda number: not re.fullmatch(STATISTIC, footer[number], re.I), footer))
