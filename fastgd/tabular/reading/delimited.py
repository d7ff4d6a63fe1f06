"""Reading text whose cells are separated by tabs, semicolons, bars, commas or spaces."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest

import pandas as pd

from fastgd.tabular.reading.layout import HEADER_SEARCH_ROWS, cut_to_data, find_header, usual_width
from fastgd.tabular.reading.names import quote
from fastgd.tabular.reading.table import TEXT, Table, check_cells

_SEPARATORS = "\t;|, "  # a tie goes to the first: commas and spaces also occur within cells
_BLOCK_ROWS, _BLOCK_CELLS = 1000, 200_000  # the larger of the two is held as Python strings at a time
_OVERLONG = f"a cell above the limit of {csv.field_size_limit():,} characters"


def read_delimited(data: bytes, file_name: str, wanted: list[str], header: bool, notes: list[str]) -> Table:
    heads = {separator: _head(data, separator) for separator in _SEPARATORS}
    regular = {separator: usual_width(rows)[1] for separator, rows in heads.items()}
    if max(regular, key=regular.__getitem__) != " ":
        del heads[" "]  # otherwise each word of a column's name could match a wanted name
    headers = {separator: find_header(rows, wanted, header) for separator, rows in heads.items()}
    separator = max(headers, key=lambda s: (headers[s].matches, regular[s]))
    rows, found = heads[separator], headers[separator]
    if not any(rows):
        raise ValueError(f"{quote(file_name)} {f'has {_OVERLONG}' if data.strip() else 'is empty'}")
    names = _aligned(found.names, rows[found.start :]) if header else found.names
    width = max((i for i, name in enumerate(names, 1) if name), default=1)
    table = Table(_cells(_rows(data, separator, width), width), "line", separator, notes=notes)
    lengths = table.cells.count(axis=1)
    if len(names) > len(found.names):
        table.notes.append("The header is one cell short, so each row's first cell is taken as its name.")
    cut_to_data(table, found._replace(names=names), wanted)
    if len(short := lengths[table.cells.index].loc[lambda length: length < width]):
        raise ValueError(
            f"line {short.index[0]} has {short.iloc[0]} of the table's {width} cells; "
            f"add the missing cells up to column {quote(names[width - 1])}, or remove the line"
        )
    return table


def _lines(data: bytes, separator: str) -> Iterator[str]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")
    return (line.replace("\t", " ").strip() + "\n" for line in lines) if separator == " " else lines


def _head(data: bytes, separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # with the wrong separator, a long line is one overlong cell
        lines = islice(_lines(data, separator), HEADER_SEARCH_ROWS)
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return rows


def _aligned(names: list[str], rows: list[list[str]]) -> list[str]:
    """NumPy starts a header with "#", and R gives the column of row names no cell in it."""
    rows = list(filter(None, rows))
    extra = {len(row) - len(names) for row in rows}
    if extra == {-1} and names[0] == "#":
        return names[1:]
    if extra != {1} or len(names) < 2 or not any(row[-1].strip() for row in rows):
        return names
    row_names = {row[0] for row in rows if not re.fullmatch(r"[-+]?\d*[.,]\d+", row[0])}
    return ["", *names] if len(row_names) == len(rows) > 2 else names


def _rows(data: bytes, separator: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells. pandas reports no line numbers, and silently pads short rows."""
    # The added empty line is the last row, unless an open quote swallows it.
    reader = csv.reader(chain(_lines(data, separator), ["\n"]), delimiter=separator, skipinitialspace=True)
    end = 0
    try:
        for row in reader:
            line, end = end + 1, reader.line_num
            # Two unmatched quotes in one column make a single cell of all the rows between them.
            swallowed = (end - line) * (width - 1) if width > 2 else 0
            if swallowed and any(cell.count(separator) == swallowed for cell in row):
                raise ValueError(f"a quote in line {line} is not closed until line {end}; close or remove it")
            if len(row) > width:  # keep one surplus cell, which is enough for the error message
                row[width:] = [max(row[width:], key=str.strip)]
            yield line, row
    except csv.Error as error:
        raise ValueError(f"line {end + 1} has {_OVERLONG}, or a quote that is not closed") from error
    if row:
        raise ValueError(f"a quote in line {line} is not closed; close or remove it")


def _cells(rows: Iterator[tuple[int, list[str]]], width: int) -> pd.DataFrame:
    """The rows by line, with NA past the end of a short one, and without the added empty line."""
    blocks = []
    while block := dict(islice(rows, max(_BLOCK_ROWS, _BLOCK_CELLS // width))):
        check_cells(max(block), width)
        columns = dict(enumerate(zip_longest(*block.values())))
        blocks.append(pd.DataFrame(columns, list(block), dtype=TEXT))
    return pd.concat(blocks).iloc[:-1]
