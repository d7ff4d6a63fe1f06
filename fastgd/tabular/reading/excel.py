"""Reading Excel workbooks."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from fastgd.tabular.reading.layout import HEADER_SEARCH_ROWS, cut_to_data, find_header
from fastgd.tabular.reading.names import quote, quoted
from fastgd.tabular.reading.table import TEXT, Table, cell_text, check_cells


def read_excel(path: Path, wanted: list[str], header: bool) -> Table:
    import openpyxl  # slow to import

    try:
        # openpyxl warns about styles and extensions, which hold no data.
        with warnings.catch_warnings(action="ignore", category=UserWarning), path.open("rb") as file:
            book = openpyxl.load_workbook(file, data_only=True)
    except Exception as error:  # a damaged workbook fails in zipfile, zlib, the XML parser or openpyxl
        raise ValueError(f"{quote(path.name)} is not a readable .xlsx workbook: {quote(error)}") from error
    visible = {sheet.title: _cells(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    if not (sheets := {name: cells for name, cells in visible.items() if not cells.empty}):
        raise ValueError(f"{quote(path.name)} is empty")
    heads = {name: cells.head(HEADER_SEARCH_ROWS).to_numpy().tolist() for name, cells in sheets.items()}
    found = {name: find_header(rows, wanted, header) for name, rows in heads.items()}
    name = max(found, key=lambda sheet: found[sheet][:2])
    tied = [sheet for sheet in found if found[sheet].matches == found[name].matches]
    if len(tied) > 1 and (found[name].matches or not (header and wanted)):
        raise ValueError(f"the table could be in any of the sheets {quoted(tied)}; hide all but one")
    table = Table(sheets[name], "row")
    if len(sheets) > 1:
        table.notes.append(f"Read the sheet {quote(name)}, not {quoted([s for s in sheets if s != name])}.")
    cut_to_data(table, found[name], wanted)
    return table


def _cells(sheet: Any) -> pd.DataFrame:
    # openpyxl's iterators create every cell up to the last formatted one, which may be a million rows down.
    filled = {place: cell_text(cell.value) for place, cell in sheet._cells.items() if cell.value is not None}
    height, width = (max((place[axis] for place in filled), default=0) for axis in (0, 1))
    check_cells(height, width)
    for merged in sheet.merged_cells.ranges:  # fill downwards only, or a wide title would look like a header
        for row in range(merged.min_row + 1, min(merged.max_row, height) + 1):
            filled[row, merged.min_col] = filled.get((merged.min_row, merged.min_col), "")
    rows = range(1, height + 1)
    columns = {i: [filled.get((row, i + 1), "") for row in rows] for i in range(width)}
    return pd.DataFrame(columns, rows, dtype=TEXT)
