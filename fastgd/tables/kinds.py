"""Deciding what a column holds."""

import re
from typing import Literal

import pandas as pd

from fastgd.tables.labels import SPREADSHEET_ERROR
from fastgd.tables.names import quote
from fastgd.tables.numbers import filled_cells, is_boolean, looks_numeric, plain_numbers
from fastgd.tables.table import Table, as_text, is_number_type

Kind = Literal["numbers", "booleans", "categories", "codes", "dates", "identifiers or free text", "no values"]

_FEW = 12
_MONTH = (
    r"(?:jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|apr(?:il)?|may|jun[ei]?|jul[yi]?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[-+]\d\d:?\d\d)?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|(?:19|20)\d\d-(?:0\d|1[0-2])"
    rf"|\d\d?\.?[- ]{_MONTH}[-, ]+\d{{2,4}}|{_MONTH}[- ](?:\d\d?,? )?\d{{2,4}}"
)
_DATE = rf"(?:(?:{_DAY})(?:[t, ]+{_TIME})?|{_TIME})"
_DATE_OR_CODE = r"\d\d?[-.]\d\d?[-.]\d\d"  # also a version, or a grade of fertilizer
# A word before a number is mostly a label, as in "Zone 12", so only currencies count there.
_MONEY = (
    r"(?:[A-Z]{0,3}[$€£¥₹₩₽₺]|USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF"
    r"|RUB|TRY|ZAR|KRW|SGD|HKD|AED|IDR|Rs\.?|Rp\.?|RM|[Kk]r\.?|Fr\.)"
)
_UNIT = r"(?:[mk]?g|lbs?|oz|[mck]?m|in|ft|m?[lL]|m?s|min|h|[kKMGT]B|[kM]?Wh?|°[CF]|[kKM]| [a-zµ][a-z/²³.]*)"
_AMOUNT = r"[-+]?\d[\d.,' ]*"
_QUANTITY = rf"(?:-?{_MONEY} ?{_AMOUNT}|{_AMOUNT}{_MONEY}|(?:{_AMOUNT}{_UNIT} ?)+)"
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|row|no\.?|nr\.?|#|unnamed: \d+|column 1)|.*[a-z]I[Dd]")


def kind_of(table: Table, name: str) -> Kind:
    column = table.cells[name]
    if column.isna().all():
        return "no values"
    if is_number_type(column):
        return "booleans" if column.dtype.kind == "b" else "numbers"
    if column.dtype.kind in "mM":
        return "dates"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "categories"
    text = filled_cells(column)
    if text.empty:
        return "categories" if as_text(column).isin(["None", "none"]).any() else "no values"
    if is_boolean(text):
        return "booleans"
    if plain_numbers(text) is not None:
        return _kind_of_digits(table, name, text) if text.str.isdigit().all() else "numbers"
    return _kind_of_text(table, name, text)


def _kind_of_digits(table: Table, name: str, text: pd.Series) -> Kind:
    widths = text.str.len()
    padded = text[text.str.startswith("0") & (widths > 1)]
    if padded.empty:
        return "numbers"
    # Few postcodes may start with 0, but a lone "07" among two-digit numbers is a slip.
    uniform = widths.nunique() == 1 and (widths.iloc[0] >= 4 or len(padded) > max(1, 0.02 * len(text)))
    if uniform or 2 * len(padded) >= len(text):
        return "codes"
    table.notes.append(f"Read column {quote(name)} as numbers, although it has {table.first(padded)}.")
    return "numbers"


def _kind_of_text(table: Table, name: str, text: pd.Series) -> Kind:
    counts = text.value_counts()
    values = counts.index.to_series()
    numeric = looks_numeric(values) | values.str.fullmatch(SPREADSHEET_ERROR)
    words = counts[~numeric]
    dates = values.str.lower().str.fullmatch(_DATE)
    if len(counts) <= min(_FEW, len(text) / 3):
        dates &= ~values.str.fullmatch(_DATE_OR_CODE)
    if counts[dates].sum() > 0.8 * len(text):
        return "dates"
    mostly_numeric = 2 * words.sum() <= len(text) or numeric.sum() > max(_FEW, len(words))
    if mostly_numeric:
        # Labels such as "1", "2", "3+", or ticket numbers of which many have letters.
        scale = 0 < len(words) < len(counts) <= _FEW and words.min() >= max(3, 0.05 * len(text))
        tickets = len(words) > 2 * _FEW and len(words) > 0.2 * len(counts)
        if not (scale or tickets):
            return "numbers"  # reading it as such names the cells that are not
        example = table.first(text[text.isin(words.index)])
        table.notes.append(f"Column {quote(name)} is not read as numbers, because it has {example}.")
    if _have_units(values):
        raise ValueError(
            f"column {quote(name)} has numbers with a unit, such as {table.first(text[:1])}; "
            "move the unit to the header, or drop the column"
        )
    return "identifiers or free text" if mostly_distinct(len(counts), len(text)) else "categories"


def _have_units(values: pd.Series) -> bool:
    """Whether these distinct cells are amounts: with known units, or with one or two endings of any kind."""
    enough = max(_FEW, 0.9 * len(values))
    endings = values.str.replace(r"^[-+]?\d[\d.,]*\s*", "", regex=True)
    endings = endings[(endings != values) & (endings != "")]
    known = values.str.replace("\u00a0", " ").str.fullmatch(_QUANTITY)
    return bool(known.sum() > enough or (len(endings) > enough and endings.nunique() <= 2))


def mostly_distinct(distinct: int, rows: int) -> bool:
    """Whether labels repeat too rarely to learn anything from."""
    return distinct == rows > 5 or distinct > max(20, rows / 2)


def is_row_number(name: str, values: pd.Series) -> bool:
    """Whether numbers only tell rows apart. In a sorted table they would give the target away."""
    if len(values) < 5:
        return False
    if _ID_NAME.fullmatch(name):
        return bool((values % 1 == 0).all()) and values.nunique() > 0.9 * len(values)
    if values.iloc[0] not in (0, 1):
        return False
    # Rows without a target have gone by now, and leave the same gaps in the line numbers.
    steps = values.diff().iloc[1:]
    return bool(((steps == 1) | (steps == values.index.to_series().diff().iloc[1:])).all())
