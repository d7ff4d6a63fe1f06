"""Choosing the reader for a file or a DataFrame."""

from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
from charset_normalizer import from_bytes

from fastgd.tabular.reading import arff, formats
from fastgd.tabular.reading.delimited import read_delimited
from fastgd.tabular.reading.excel import read_excel
from fastgd.tabular.reading.layout import check_unique, numbered
from fastgd.tabular.reading.names import quote
from fastgd.tabular.reading.table import Table, cell_text

Source: TypeAlias = str | Path | pd.DataFrame
# With every code page to choose from, the few accents of a table are often taken for another alphabet.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_table(source: Source, wanted: list[str], header: bool = True) -> Table:
    """Read the table whose header holds the ``wanted`` names."""
    if not isinstance(source, Source):
        raise ValueError(f"a table must be a path or a DataFrame, not {type(source).__name__}")
    is_frame = isinstance(source, pd.DataFrame)
    try:
        table = _from_frame(source, header) if is_frame else _from_file(Path(source), wanted, header)
    except OSError as error:
        raise ValueError(f"cannot read {str(source)!r}: {error.strerror or quote(error)}") from error
    if table.cells.empty:
        raise ValueError("the table has no rows of data")
    return table


def _from_file(path: Path, wanted: list[str], header: bool) -> Table:
    path.stat()  # a missing file gets the same message in every format
    if (suffix := path.suffix.lower()) in (".xls", ".xlsb", ".ods", ".numbers"):
        raise ValueError(f"{suffix} files are not read; save {quote(path.name)} as .csv, .xlsx or .parquet")
    if suffix in (".xlsx", ".xlsm"):
        return read_excel(path, wanted, header)
    if suffix in (".parquet", ".pq"):
        try:
            return _from_frame(pd.read_parquet(path), header)
        except pa.ArrowException as error:
            raise ValueError(f"{quote(path.name)} is not a readable Parquet file: {quote(error)}") from error
    data, notes = _utf8(formats.unpacked(path), path.name)
    if formats.LIBSVM.match(data):
        table = _from_frame(formats.read_libsvm(data, path.name, wanted), True)
        group = formats.LIBSVM_GROUP if formats.LIBSVM_GROUP in table.cells else None
        return replace(table, target=formats.LIBSVM_TARGET, group=group)
    if arff.SIGNATURE.match(data):
        table = arff.read_arff(data, path.name)
        return table if header else _from_frame(table.cells, header)
    return read_delimited(data, path.name, wanted, header, notes)


def _utf8(raw: bytes, file_name: str) -> tuple[bytes, list[str]]:
    # A table is not prose, so accept any encoding that decodes it, without the library's language checks.
    text = from_bytes(raw, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=10.0).best()
    if (legacy := text is None or text.encoding == "cp1252") and b"\0" not in raw:
        accented = [(number, line) for number, line in enumerate(raw.splitlines(), 1) if not line.isascii()]
        first = {line.decode(errors="ignore").encode() == line: number for number, line in accented[::-1]}
        if len(first) == 2:  # with mixed encodings, one label would be read as two
            raise ValueError(f"line {first[True]} is UTF-8 but line {first[False]} is not; save all as UTF-8")
    if text is None or b"\0" in (data := str(text).encode()):
        cause = f": line {len(data[: data.index(0) + 1].splitlines())} has a NUL byte" if text else ""
        raise ValueError(f"{quote(file_name)} is not text{cause}; save it as CSV (UTF-8), .xlsx or .parquet")
    return data, ["The file is not UTF-8, and is read as Windows-1252."] if legacy else []


def _from_frame(frame: pd.DataFrame, header: bool) -> Table:
    # A named index is a column that was set aside, unless the column is still there.
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels, allow_duplicates=True)
    names = [str(name).strip() for name in frame.columns] if header else numbered(frame.shape[1])
    check_unique(names, "the table")
    columns = {name: _typed(column).array for name, (_, column) in zip(names, frame.items(), strict=True)}
    return Table(pd.DataFrame(columns, pd.RangeIndex(1, len(frame) + 1), copy=False), "row")


def _typed(column: pd.Series) -> pd.Series:
    """Numbers that pandas holds as objects are numbers all the same, and must not be parsed as text."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    if column.dtype.kind != "O" or column.dtype in ("category", "string"):
        return column
    held = pd.api.types.infer_dtype(column.astype(object))
    if held in ("decimal", "floating", "mixed-integer-float"):
        return column.map(float, na_action="ignore").astype("Float64")
    return column.map(cell_text, na_action="ignore") if held.startswith(("mixed", "bytes")) else column
