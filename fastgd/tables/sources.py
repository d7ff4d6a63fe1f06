"""Choosing the reader for a file or a DataFrame."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from fastgd.tables.delimited import read_delimited
from fastgd.tables.excel import read_excel
from fastgd.tables.layout import check_unique
from fastgd.tables.names import quote
from fastgd.tables.table import Table


def read_table(source: str | Path | pd.DataFrame, wanted: Sequence[str]) -> Table:
    """Read the table whose header holds the ``wanted`` names."""
    if isinstance(source, pd.DataFrame):
        table = _from_frame(source)
    elif isinstance(source, str | Path):
        try:
            table = _from_file(Path(source), wanted)
        except OSError as error:
            raise ValueError(f"cannot read {str(source)!r}: {error.strerror or quote(error)}") from error
    else:
        raise ValueError(f"a table must be a path or a DataFrame, not {type(source).__name__}")
    if table.cells.empty:
        raise ValueError("the table has no rows of data")
    return table


def _from_file(path: Path, wanted: Sequence[str]) -> Table:
    path.stat()  # a missing file gets the same message in every format
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return read_excel(path, wanted)
    if suffix in (".parquet", ".pq"):
        try:
            return _from_frame(pd.read_parquet(path))
        except pa.ArrowException as error:
            raise ValueError(f"{quote(path.name)} is not a readable Parquet file: {quote(error)}") from error
    if suffix in (".xls", ".xlsb", ".ods", ".numbers", ".gz", ".zip"):
        raise ValueError(f"{suffix} files are not read; save {quote(path.name)} as .csv, .xlsx or .parquet")
    return read_delimited(path, wanted)


def _from_frame(frame: pd.DataFrame) -> Table:
    # A named index is a column that was set aside, unless the column is still there.
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels, allow_duplicates=True)
    names = [str(name).strip() for name in frame.columns]
    check_unique(names, "the table")
    return Table(frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1)), "row")
