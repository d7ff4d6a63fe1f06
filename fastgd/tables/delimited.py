"""Reading CSV and TSV files."""

import csv
import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd

from fastgd.tables.layout import HEADER_SEARCH_ROWS, cut_to_data, find_header
from fastgd.tables.names import find_column, quote
from fastgd.tables.table import TEXT, Table, rows_in_block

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
    lines, lengths = _measure(data, separator, width)
    # pandas takes the width from the first line, so a full one goes in front.
    data = (separator * (lengths.max() - 1) + "-\n").encode() + data
    table = Table(_cells(data, separator, lines, lengths.max()), "line", separator)
    del data  # as large as the file
    cut_to_data(table, header)
    short = pd.Series(lengths, lines)[table.cells.index].loc[lambda length: length < width]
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


def _measure(data: bytes, separator: str, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first line and number of cells. pandas tells neither, and pads short rows unasked."""
    reader = csv.reader(_lines(data), delimiter=separator, skipinitialspace=True)
    lines, lengths, line = [], [], 1
    try:
        for row in reader:
            extra = reader.line_num - line
            # Two stray quotes in one column make a single cell of all the rows between them.
            if extra and width > 2 and any(c.count(separator) == extra * (width - 1) for c in row):
                raise ValueError(f"a quote in line {line} is not closed until line {reader.line_num}; fix it")
            lines.append(line)
            lengths.append(len(row))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} has an overlong cell or a quote that is not closed") from error
    return np.array(lines), np.array(lengths)


def _cells(data: bytes, separator: str, lines: np.ndarray, width: int) -> pd.DataFrame:
    try:
        with pd.read_csv(
            _lines(data),
            sep=separator,
            names=range(width),
            header=0,
            dtype=TEXT,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=rows_in_block(width),
        ) as blocks:
            return pd.concat(blocks).set_axis(lines)
    except pd.errors.ParserError as error:
        raise ValueError(f"a quote in line {lines[-1]} is not closed; close or remove it") from error
