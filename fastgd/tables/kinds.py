"""Deciding what a column holds."""

import re
from typing import NamedTuple

import pandas as pd

from fastgd.tables.dates import ORDERS, SERIAL, are_dates
from fastgd.tables.labels import SPREADSHEET_ERROR
from fastgd.tables.names import name_words
from fastgd.tables.numbers import MARKS, filled_cells, is_boolean, looks_numeric, plain_numbers
from fastgd.tables.table import Table, is_number_type

NUMBER, CATEGORY, DATE, LEFT_OUT = "number", "category", "date", "left out"
# What the user may say that a column is, and the kind that it then has.
DECLARED = {NUMBER: NUMBER, CATEGORY: CATEGORY, DATE: DATE, "drop": LEFT_OUT}
DECLARED |= dict.fromkeys(MARKS, NUMBER) | dict.fromkeys(ORDERS, DATE)
BOOLEANS = "true or false"

_FEW = 12
# A word before a number is mostly a label, as in "Zone 12", so only currencies count there.
_MONEY = (
    r"(?:[A-Z]{0,3}[$€£¥₹₩₽₺]|USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF"
    r"|RUB|TRY|ZAR|KRW|SGD|HKD|AED|IDR|Rs\.?|Rp\.?|RM|[Kk]r\.?|Fr\.)"
)
_UNIT = r"(?:[mk]?g|lbs?|oz|[mck]?m|in|ft|m?[lL]|m?s|min|h|[kKMGT]B|[kM]?Wh?|°[CF]|[kKM]| [a-zµ][a-z/²³.]*)"
_AMOUNT = r"[-+]?\d[\d.,' ]*"
_QUANTITY = rf"(?:-?{_MONEY} ?{_AMOUNT}|{_AMOUNT}{_MONEY}|(?:{_AMOUNT}{_UNIT} ?)+)"
_COUNTER_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|row|no\.?|nr\.?|#|unnamed: \d+|column 1)|.*[a-z]I[Dd]")
_CODE_NAME = re.compile(r"(.* )?(zip|zip ?code|post(al)? ?code|plz|fips|sku|id|(?<!\bof )code)")


class Reading(NamedTuple):
    """How a column is read: as a number, a category or a date, or left out."""

    name: str
    kind: str
    why: str


def reading_of(table: Table, name: str, declared: str | None = None) -> Reading:
    kind, why = (DECLARED[declared], "as requested") if declared else _guess(table, name)
    return Reading(name, kind, why)


def _guess(table: Table, name: str) -> tuple[str, str]:
    column, words = table.cells[name], name_words(name)
    if column.isna().all():
        return LEFT_OUT, "no values"
    if column.dtype.kind in "bM" or column.dtype == "category":
        return {"b": (NUMBER, BOOLEANS), "M": (DATE, "dates")}.get(column.dtype.kind, (CATEGORY, "labels"))
    if is_number_type(column) and not (_CODE_NAME.fullmatch(words) or "date" in words.split()):
        return NUMBER, "numbers"
    text = filled_cells(table, name)
    if text.empty:
        has_label = table.text(name).isin(["None", "none"]).any()
        return (CATEGORY, "labels") if has_label else (LEFT_OUT, "no values")
    if is_boolean(text):
        return NUMBER, BOOLEANS
    if plain_numbers(text) is None:
        return _guess_text(table, name, text)
    if "date" in words.split() and text.str.fullmatch(rf"{SERIAL}|(?:19|20)\d\d[01]\d[0-3]\d").all():
        return DATE, "dates, judging by the name"
    whole = text.str.removesuffix(".0")
    return _guess_digits(table, name, whole) if whole.str.isdigit().all() else (NUMBER, "numbers")


def _guess_digits(table: Table, name: str, text: pd.Series) -> tuple[str, str]:
    widths = text.str.len()
    if _CODE_NAME.fullmatch(name_words(name)):
        return CATEGORY, "codes, judging by the name"
    padded = text[text.str.startswith("0") & (widths > 1)]
    if padded.empty:
        return NUMBER, "numbers"
    # Few postcodes may start with 0, but a lone "07" among two-digit numbers is a slip.
    uniform = widths.nunique() == 1 and (widths.iloc[0] >= 4 or len(padded) > max(1, 0.02 * len(text)))
    if uniform or 2 * len(padded) >= len(text):
        return CATEGORY, "codes with leading zeros"
    table.remark("Read as numbers, despite a leading zero", name, table.first(padded))
    return NUMBER, "numbers"


def _guess_text(table: Table, name: str, text: pd.Series) -> tuple[str, str]:
    counts = text.value_counts()
    values = counts.index.to_series()
    numeric = looks_numeric(values) | values.str.fullmatch(SPREADSHEET_ERROR)
    words, why = counts[~numeric], "labels"
    few = len(counts) <= min(_FEW, len(text) / 3)
    # Such as 1.2.10 and 10-20-10, which are also a version and a grade of fertilizer.
    if len(words) and not (few and values.str.fullmatch(r"\d\d?[-.]\d\d?[-.]\d\d").all()) and are_dates(text):
        return DATE, "dates"
    if 2 * words.sum() <= len(text) or numeric.sum() > max(_FEW, len(words)):
        # Labels such as "1", "2", "3+", or ticket numbers of which many have letters.
        scale = 0 < len(words) < len(counts) <= _FEW and words.min() >= max(3, 0.05 * len(text))
        tickets = len(words) > 2 * _FEW and len(words) > 0.2 * len(counts)
        if not (scale or tickets):
            return NUMBER, "numbers"  # reading it as such names the cells that are not
        why = f"labels, as it has {table.first(text[text.isin(words.index)])} among its numbers"
    if _have_units(values):
        fault = f"has numbers with a unit, such as {table.first(text[:1])}; move the unit to the header"
        raise table.refusal(name, fault, CATEGORY, "drop")
    return CATEGORY, why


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
    if _COUNTER_NAME.fullmatch(name):
        return bool((values % 1 == 0).all()) and values.nunique() > 0.9 * len(values)
    if values.iloc[0] not in (0, 1):
        return False
    # Rows without a target have gone by now, and leave the same gaps in the line numbers.
    steps = values.diff().iloc[1:]
    return bool(((steps == 1) | (steps == values.index.to_series().diff().iloc[1:])).all())
