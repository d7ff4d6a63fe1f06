"""Reading Excel workbooks."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fastgd.tables.layout import HEADER_SEARCH_ROWS, cut_to_data, find_header
from fastgd.tables.names import quote, quoted
from fastgd.tables.numbers import AMBIGUOUS
from fastgd.tables.table import TEXT, Table


def read_excel(path: Path, wanted: Sequence[str]) -> Table:
    sheets = _sheets(path)
    if not sheets:
        raise ValueError(f"{quote(path.name)} is empty")
    found = {
        name: find_header(cells.head(HEADER_SEARCH_ROWS).to_numpy().tolist(), wanted)
        for name, cells in sheets.items()
    }
    name = max(found, key=lambda sheet: found[sheet][0])
    (matches, _), header = found[name]
    rivals = [sheet for sheet, (score, _) in found.items() if score[0] == matches]
    if matches and len(rivals) > 1:
        raise ValueError(
            f"the sheets {quoted(rivals)} each have a column {quote(wanted[0])}; "
            "save the one you mean as a file of its own"
        )
    table = Table(sheets[name], "row")
    if len(sheets) > 1:
        table.notes.append(f"Read the sheet {quote(name)}, not {quoted([s for s in sheets if s != name])}.")
    cut_to_data(table, header)
    return table


def _sheets(path: Path) -> dict[str, pd.DataFrame]:
    try:
        # openpyxl warns about styles and extensions, which hold no data.
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),
            pd.ExcelFile(path, engine="openpyxl") as file,
        ):
            sheets = {name: _cells(file, name) for name in file.sheet_names}
    except Exception as error:  # a damaged workbook fails in zipfile, zlib, the XML parser or openpyxl
        raise ValueError(f"{quote(path.name)} is not a readable .xlsx workbook: {quote(error)}") from error
    return {name: cells for name, cells in sheets.items() if not cells.empty}


def _cells(file: pd.ExcelFile, sheet: str) -> pd.DataFrame:
    cells = pd.read_excel(file, sheet, header=None, dtype=object, na_filter=False)
    errors = cells.isna()
    if errors.any(axis=None):
        # With na_filter off, only error cells are NaN. Get their text back, so that they can be refused.
        cells = cells.mask(errors, pd.DataFrame(list(file.book[sheet].values), dtype=object))
    return cells.map(_text).astype(TEXT).set_axis(cells.index + 1)


def _text(value: object) -> str:
    text = str(value)
    # A stored 1.234 is never a thousand, and a fourth decimal tells the number parser so.
    return text + "0" if isinstance(value, float) and re.fullmatch(AMBIGUOUS, text) else text
