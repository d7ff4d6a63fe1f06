"""A table whose header is known but whose cells are not yet interpreted."""

import re
import shlex
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa

from fastgd._core.checks import MAX_CELLS
from fastgd.tabular.reading.conventions import Conventions
from fastgd.tabular.reading.names import listing, quote

# Arrow keeps a column in one buffer; a Python string for each cell takes several times the memory.
TEXT = pd.StringDtype("pyarrow")
AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # such as 1.234, which may also mean 1234


@dataclass
class Table:
    cells: pd.DataFrame  # indexed by line or row number, as the user's editor shows it
    row_word: str  # "line" or "row", for messages
    separator: str = ""
    target: str | None = None  # the target column, if the file format specifies it
    group: str | None = None  # the column of subjects, if the file format specifies it
    conventions: Conventions = field(default_factory=Conventions)
    takes_flags: bool = True  # whether errors may suggest flags, which `predict` does not have
    decimal_marks: set[str] | None = None  # a cache of the decimal marks that its columns use
    notes: list[str] = field(default_factory=list)
    column_notes: dict[str, dict[str, str]] = field(default_factory=dict)  # by topic, then by column

    def text(self, name: str) -> pd.Series:
        text, missing = as_text(self.cells[name]), self.conventions.missing
        return text.mask(text.isin(missing), "") if missing else text

    def where(self, numbers: pd.Index | list[int], most: int = 8) -> str:
        return f"{self.row_word}{'s' if len(numbers) > 1 else ''} {listing(list(numbers), most)}"

    def cite(self, cells: pd.Series) -> str:
        """The first of these cells and its place, such as ``"#DIV/0!" in line 17``."""
        more = f" and {len(cells) - 1:,} more" if len(cells) > 1 else ""
        return f"{quote(cells.iloc[0])} in {self.row_word} {cells.index[0]}{more}"

    def column_error(self, name: str, fault: str, *kinds: str, missing: object = None) -> ValueError:
        """An error that suggests declaring the column as one of ``kinds``, or a cell as ``missing``."""
        flags = [] if missing is None else [f"--missing={shlex.quote(quote(missing)[1:-1])}"]
        flags += [column_flag(name, kind) for kind in kinds]
        remedy = f", or pass {' or '.join(flags)}" if flags and self.takes_flags else ""
        return ValueError(f"column {quote(name)} {fault}{remedy}")

    def leave_out(self, numbers: pd.Index | list[int], reason: str) -> None:
        if len(numbers):
            self.notes.append(f"Left out {self.where(numbers)}: {reason}.")
            self.cells = self.cells.drop(index=numbers)

    def note(self, topic: str, name: str, detail: str) -> None:
        self.column_notes.setdefault(topic, {})[name] = f"{quote(name)} ({detail})"

    def features(self, columns: dict[str, pd.Series]) -> pd.DataFrame:
        """The columns as one frame, with a note of their missing values."""
        for name, values in columns.items():
            if len(rows := values.index[values.isna()]):
                self.note("Missing values are imputed", name, self.where(rows, 3))
        return pd.DataFrame({name: values.array for name, values in columns.items()}, copy=False)

    def all_notes(self) -> tuple[str, ...]:
        """The notes on the table, and one note for each topic, which lists the columns concerned."""
        topics = {topic: list(columns.values()) for topic, columns in self.column_notes.items() if columns}
        return (*self.notes, *(f"{topic}: {listing(columns)}." for topic, columns in topics.items()))


def check_cells(rows: int, width: int, advice: str = "") -> None:
    if rows * width > MAX_CELLS:
        raise ValueError(
            f"{rows:,} rows of {width:,} encoded columns are over the limit of {MAX_CELLS:,} cells; "
            f"{advice}use fewer rows"
        )


def check_widths(rows: int, widths: dict[str, int]) -> None:
    """Refuse a table that is too large, given the number of inputs that each column becomes."""
    widest = max(widths, key=widths.__getitem__)
    advice = f"drop {quote(widest)}, which has {widths[widest]:,} categories, or "
    check_cells(rows, sum(widths.values()), advice if widths[widest] > 1 else "")


def column_flag(name: str, kind: str) -> str:
    return "--column " + shlex.quote(f"{quote(name)[1:-1]}={kind}")


def release_memory() -> None:
    """Return Arrow's freed memory to the system, so that NumPy can reuse it."""
    pa.default_memory_pool().release_unused()


def is_number_type(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def cell_text(value: object) -> str:
    """A typed cell as text. The float 1.234 becomes "1.2340", so that it can't be read as 1234."""
    if isinstance(value, timedelta) and value.days > 0:  # as Excel shows it, and not as "1 day, 2:00:00"
        return f"{value // timedelta(hours=1)}{str(value % timedelta(hours=1))[1:]}"
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return text + "0" if isinstance(value, float | Decimal) and re.fullmatch(AMBIGUOUS, text) else text


def as_text(column: pd.Series) -> pd.Series:
    """Cells as text without spaces around them, and "" where there is no value."""
    text = column.astype(TEXT).fillna("").str.strip()
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    # One missing value makes pandas hold whole numbers as floats, but 4.0 is still the label "4".
    return text.str.removesuffix(".0") if values.dtype.kind == "f" else text
