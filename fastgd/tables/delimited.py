"""Reading text whose cells are set apart by tabs, semicolons, bars, commas or spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa

from fastgd.tables.encoder import check_cells
from fastgd.tables.layout import HEADER_SEARCH_ROWS, cut_to_data, find_header, numbered
from fastgd.tables.names import quote
from fastgd.tables.table import BLOCK_CELLS, TEXT, Table

_SEPARATORS = "\t;|, "  # a tie goes to the first: commas and spaces also occur within cells


def read_delimited(data: bytes, file_name: str, wanted: list[str], header: bool) -> Table:
    heads = {separator: _head(data, separator) for separator in _SEPARATORS}
    regular = {separator: _usual_width(rows)[1] for separator, rows in heads.items()}
    if regular[" "] <= max(regular[separator] for separator in _SEPARATORS[:-1]):
        del heads[" "]  # or the words of a name would pass for names
    found = {separator: find_header(rows, wanted, header) for separator, rows in heads.items()}
    separator = max(found, key=lambda s: (found[s].matches, regular[s]))
    rows, position = heads[separator], found[separator].position
    if not any(rows):
        raise ValueError(f"{quote(file_name)} is empty, or has no cells that can be read in its first lines")
    names = _aligned(rows[position], rows[position + 1 :]) if header else numbered(_usual_width(rows)[0])
    width = max((i for i, name in enumerate(names, 1) if name), default=1)
    cells, lengths = _parse(_lines(data, separator), separator, width)
    table = Table(cells, "line", separator)
    if header and len(names) > len(rows[position]):
        table.notes.append("The header is one cell short, so each row's first cell is taken as its name.")
    cut_to_data(table, names, found[separator], wanted)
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
    text = islice(_lines(data, separator), HEADER_SEARCH_ROWS)
    try:
        return list(csv.reader(text, delimiter=separator, skipinitialspace=True))
    except csv.Error:  # under the wrong separator, a wide line is one overlong cell
        return []


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells, of rows that have several, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def _aligned(names: list[str], rows: list[list[str]]) -> list[str]:
    """NumPy starts a header with "#", and R gives the column of row names no cell in it."""
    names, rows = [name.strip() for name in names], [row for row in rows if row]
    extra = {len(row) - len(names) for row in rows}
    if extra == {-1} and names[0] == "#":
        return names[1:]
    if extra != {1} or len(names) < 2 or not any(row[-1].strip() for row in rows):
        return names
    row_names = {row[0] for row in rows if not re.fullmatch(r"[-+]?\d*[.,]\d+", row[0])}
    return ["", *names] if len(row_names) == len(rows) > 2 else names


def _parse(text: Iterable[str], separator: str, width: int) -> tuple[pd.DataFrame, pd.Series]:
    """The cells and each row's length, by line number. pandas tells neither, and pads short rows unasked."""
    # The added empty line is the last row, unless an open quote swallows it.
    reader = csv.reader(chain(text, ["\n"]), delimiter=separator, skipinitialspace=True)
    lines, lengths, blocks, block = [1], [], [], []
    try:
        for row in reader:
            line, extra = lines[-1], reader.line_num - lines[-1]
            # Two stray quotes in one column make a single cell of all the rows between them.
            if extra and width > 2 and any(c.count(separator) == extra * (width - 1) for c in row):
                raise ValueError(f"a quote in line {line} is not closed until line {reader.line_num}; fix it")
            if len(row) > width:  # one cell too many is enough to refuse it
                row[width:] = [max(row[width:], key=str.strip)]
            lines.append(reader.line_num + 1)
            lengths.append(len(row))
            block += row
            if len(block) > BLOCK_CELLS:
                blocks.append(pa.array(block, pa.large_string()))
                block = []
    except csv.Error as error:
        raise ValueError(f"line {lines[-1]} has an overlong cell or a quote that is not closed") from error
    if lengths.pop():
        raise ValueError(f"a quote in line {lines[-2]} is not closed; close or remove it")
    check_cells(len(lengths), dict.fromkeys(numbered(width), 1))
    cells = pd.array(pa.concat_arrays([*blocks, pa.array([*block, ""], pa.large_string())]), TEXT)
    del blocks
    counts, index = np.array(lengths), pd.Index(lines[:-2])
    starts = counts.cumsum() - counts
    columns = {i: cells.take(np.where(i < counts, starts + i, -1)) for i in range(counts.max())}
    return pd.DataFrame(columns, index, copy=False), pd.Series(counts, index)
