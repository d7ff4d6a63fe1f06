"""Reading CSV and TSV files."""

import csv
import io
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa

from fastgd.tables.layout import HEADER_SEARCH_ROWS, cut_to_data, find_header
from fastgd.tables.names import find_column, quote
from fastgd.tables.table import BLOCK_CELLS, TEXT, Table

# With every code page to choose from, the few accents of a table are often taken for another alphabet.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_delimited(path: Path, wanted: Sequence[str]) -> Table:
    data = _utf8(path)
    heads = {separator: _head(data, separator) for separator in ",;\t|"}
    found = {separator: find_header(rows, wanted) for separator, rows in heads.items()}
    separator = max(found, key=lambda s: found[s][0])
    (matches, _), header = found[separator]
    names = [name.strip() for name in heads[separator][header]] if heads[separator] else []
    if not any(names):
        raise ValueError(f"{quote(path.name)} is empty")
    if not matches:
        find_column(wanted[0], names)  # the missing name says more than the faults of a guessed layout
    width = max(i for i, name in enumerate(names, 1) if name)
    cells, lengths = _parse(data, separator, width)
    table = Table(cells, "line", separator)
    cut_to_data(table, header)
    short = lengths[table.cells.index].loc[lambda length: length < width]
    if len(short):
        raise ValueError(
            f"line {short.index[0]} has {short.iloc[0]} of the header's {width} cells; "
            f"add the missing cells up to column {quote(names[width - 1])}, or remove the line"
        )
    return table


def _utf8(path: Path) -> bytes:
    # A table is not prose, so judge by what decodes and not by how a sample reads.
    text = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=10.0
    ).best()
    if text is None:
        raise ValueError(f"{quote(path.name)} is not text; save it as CSV (UTF-8), .xlsx or .parquet")
    data = str(text).encode()
    if (nul := data.find(b"\0")) >= 0:  # pandas would cut the cell short there
        line = len(data[: nul + 1].splitlines())
        raise ValueError(f"{quote(path.name)} is not text: line {line} has a NUL; save it as UTF-8 CSV")
    return data


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")


def _head(data: bytes, separator: str) -> list[list[str]]:
    text = islice(_lines(data), HEADER_SEARCH_ROWS)
    try:
        return list(csv.reader(text, delimiter=separator, skipinitialspace=True))
    except csv.Error:  # under the wrong separator, a wide line is one overlong cell
        return []


def _parse(data: bytes, separator: str, width: int) -> tuple[pd.DataFrame, pd.Series]:
    """The cells and each row's length, by line number. pandas tells neither, and pads short rows unasked."""
    # The added empty line is the last row, unless an open quote swallows it.
    reader = csv.reader(chain(_lines(data), ["\n"]), delimiter=separator, skipinitialspace=True)
    lines, lengths, blocks, block = [1], [], [], []
    try:
        for row in reader:
            line, extra = lines[-1], reader.line_num - lines[-1]
            # Two stray quotes in one column make a single cell of all the rows between them.
            if extra and width > 2 and any(c.count(separator) == extra * (width - 1) for c in row):
                raise ValueError(f"a quote in line {line} is not closed until line {reader.line_num}; fix it")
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
    cells = pd.array(pa.concat_arrays([*blocks, pa.array([*block, ""], pa.large_string())]), TEXT)
    counts = np.array(lengths)
    starts = counts.cumsum() - counts
    columns = {i: cells.take(np.where(i < counts, starts + i, -1)) for i in range(counts.max())}
    return pd.DataFrame(columns, lines[:-2], copy=False), pd.Series(counts, lines[:-2])
