"""Writing CSV that is safe to open in a spreadsheet."""

from contextlib import nullcontext
from pathlib import Path
from typing import TextIO

import pandas as pd

_CELLS_IN_BLOCK = 200_000
_FORMULA = r"(?:[\t\r]|\s*[-=+@])"
_SIGNED_NUMBER = r" *[-+][$€£¥₹]?[.,]?[0-9][0-9., ]*(?:[eE][-+]?[0-9]+)?[%$€£¥₹]? *"


def write_csv(frame: pd.DataFrame, destination: Path | TextIO) -> None:
    """Write UTF-8 CSV without the index. Text that would run as a formula gets an apostrophe in front."""
    header = _escape_formulas(pd.Series([str(name) for name in frame.columns]))
    step = max(1000, _CELLS_IN_BLOCK // max(1, frame.shape[1]))
    with (
        open(destination, "w", encoding="utf-8", newline="")
        if isinstance(destination, str | Path)
        else nullcontext(destination)
    ) as file:
        for start in range(0, max(1, len(frame)), step):  # in blocks, since escaping copies the text
            block = frame.iloc[start : start + step]
            columns = [
                column if column.dtype.kind in "biuf" else _escape_formulas(column)
                for _, column in block.items()
            ]
            safe = pd.DataFrame({i: column.array for i, column in enumerate(columns)}, copy=False)
            safe.to_csv(file, header=False if start else list(header), index=False, lineterminator="\n")


def _escape_formulas(column: pd.Series) -> pd.Series:
    text = column.astype("string[pyarrow]").fillna("")
    text = text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_SIGNED_NUMBER), "'" + text)
    # Before Python 3.13 the writer leaves a lone CR unquoted, and what follows it would start a new row.
    return text.str.replace(r"\r\n?", "\n", regex=True)
