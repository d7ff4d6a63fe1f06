"""A table whose header is known but whose cells are not yet interpreted."""

from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from fastgd.tables.names import listing, quote

# Arrow keeps a column in one buffer; a Python string for each cell takes several times the memory.
TEXT = pd.StringDtype("pyarrow")
BLOCK_CELLS = 200_000  # how many cells become Python strings at a time


@dataclass
class Table:
    cells: pd.DataFrame  # indexed by the number under which the user finds each row
    unit: str  # what the user calls that number: "line" or "row"
    separator: str = ""
    notes: list[str] = field(default_factory=list)

    def where(self, numbers: pd.Index | list[int]) -> str:
        return f"{self.unit}{'s' if len(numbers) > 1 else ''} {listing(list(numbers))}"

    def first(self, cells: pd.Series) -> str:
        """The first of these cells and its place, such as ``"#DIV/0!" in line 17``."""
        more = f" and {len(cells) - 1:,} more" if len(cells) > 1 else ""
        return f"{quote(cells.iloc[0])} in {self.unit} {cells.index[0]}{more}"

    def leave_out(self, numbers: pd.Index | list[int], reason: str) -> None:
        if len(numbers):
            self.notes.append(f"Left out {self.where(numbers)}: {reason}.")
            self.cells = self.cells.drop(index=numbers)


def release_memory() -> None:
    """Arrow keeps what it has freed for itself, where NumPy cannot reuse it."""
    pa.default_memory_pool().release_unused()


def is_number_type(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def as_text(column: pd.Series) -> pd.Series:
    """Cells as text without spaces around them, and "" where there is no value."""
    try:
        text = column.astype(TEXT).fillna("").str.strip()
    except UnicodeError as error:
        raise ValueError(f"column {quote(column.name)} holds binary data; drop it") from error
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    # One gap makes pandas hold whole numbers as floats, but 4.0 is still the label "4".
    return text.str.removesuffix(".0") if values.dtype.kind == "f" else text
