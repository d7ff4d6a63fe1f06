"""Deciding what each column holds, and reading the columns that can be features."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from fastgd.tabular.reading.dates import ORDERS, SERIAL, are_dates, read_dates
from fastgd.tabular.reading.keys import AS_REQUESTED
from fastgd.tabular.reading.labels import SPREADSHEET_ERROR, mostly_distinct, pool_rare, read_labels
from fastgd.tabular.reading.names import name_words
from fastgd.tabular.reading.numbers import (
    MARKS,
    filled_cells,
    is_boolean,
    looks_numeric,
    plain_numbers,
    read_numbers,
)
from fastgd.tabular.reading.table import Table, release_memory

NUMBER, CATEGORY, DATE, LEFT_OUT = "number", "category", "date", "left out"
# The values that --column accepts, and the kind of column that each one gives.
DECLARED = {NUMBER: NUMBER, CATEGORY: CATEGORY, DATE: DATE, "drop": LEFT_OUT}
DECLARED |= dict.fromkeys(MARKS, NUMBER) | dict.fromkeys(ORDERS, DATE)
BOOLEANS = "true or false"

_FEW_VALUES = 12
# Only a currency counts as a unit before a number, since "Zone 12" is a label. So is a seat such as "12A".
_MONEY = (
    r"(?:[A-Z]{0,3}[$€£¥₹₩₽₺]|USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF"
    r"|RUB|TRY|ZAR|KRW|SGD|HKD|AED|IDR|Rs\.?|Rp\.?|RM|[Kk]r\.?|Fr\.)"
)
_UNIT = r"(?:[^-\d\s.,'/:A-J]|[^-\d\s.,'/:][^\d\s]+| [A-J])(?: [a-z]+)?"
_QUANTITY = rf"(?:-?{_MONEY} ?-?\d[\d.,' ]*|(?:[-+]?\d[\d.,' ]*{_UNIT} ?)+)"
PUBLIC_CODE = r"(.* )?(zip|zip ?code|post(al)? ?code|plz|fips|sku)"  # values that new rows will share
_CODE_NAME = re.compile(rf"{PUBLIC_CODE}|(.* )?(id|(?<!\bof )code)")


class Reading(NamedTuple):
    """How a column is read: as a number, a category or a date, or left out."""

    name: str
    kind: str
    why: str


@dataclass
class Columns:
    """The features' values, and how every column was read. A declared kind overrides an inferred one."""

    table: Table
    values: dict[str, pd.Series] = field(default_factory=dict)
    readings: dict[str, Reading] = field(default_factory=dict)

    def read(self, name: str) -> None:
        release_memory()
        table, kinds = self.table, self.table.conventions.kinds
        kind, why = kind_of(table, name)
        if kind == NUMBER:
            self.values[name] = read_numbers(table, name)
        elif kind == DATE:
            self.values[name], order = read_dates(table, name)
            if order in ORDERS:
                kinds[name], why = order, f"{why}, read as {order}"
        elif kind == CATEGORY and name in kinds:
            self.values[name] = read_labels(table, name)
        elif kind == CATEGORY and mostly_distinct(labels := read_labels(table, name)):
            kind, why = LEFT_OUT, "identifiers or free text"
        elif kind == CATEGORY:
            self.values[name], why = pool_rare(table, name, labels), f"{labels.nunique():,} {why}"
        self.readings[name] = Reading(name, kind, why)

    def inferred(self) -> dict[str, pd.Series]:
        """The features whose kind the user did not declare."""
        kinds = self.table.conventions.kinds
        return {n: column for n, column in self.values.items() if kinds.get(n) != self.readings[n].kind}

    def leave_out(self, test: Callable[[str, pd.Series], bool], why: str, unless_all: bool = False) -> None:
        names = [name for name, column in self.inferred().items() if test(name, column)]
        for name in [] if unless_all and len(names) == len(self.values) else names:
            del self.values[name]
            self.readings[name] = Reading(name, LEFT_OUT, why)


def kind_of(table: Table, name: str) -> tuple[str, str]:
    """A column's kind, and the reason to show to the user."""
    column, words = table.cells[name], name_words(name)
    named_code, named_date = _CODE_NAME.fullmatch(words), "date" in words.split()
    if declared := table.conventions.kinds.get(name):
        return DECLARED[declared], AS_REQUESTED
    if column.dtype.kind == "M" and column.count():
        return DATE, "dates"
    if column.dtype.kind in "iuf" and column.count() and not (named_code or named_date):
        return NUMBER, "numbers"
    if column.dtype == "category" or (text := filled_cells(table, name)).empty:
        return (CATEGORY, "labels") if read_labels(table, name).count() else (LEFT_OUT, "no values")
    if is_boolean(text):
        return NUMBER, BOOLEANS
    if plain_numbers(text) is None:
        return _kind_of_text(table, name, text)
    if named_date and text.str.fullmatch(rf"{SERIAL}|(?:19|20)\d\d[01]\d[0-3]\d").all():
        return DATE, "dates, judging by the name"
    zeros, widths = text.str.match(r"0\d"), text.str.len()
    # A single postcode that starts with 0 marks a column of codes, but a single "07" is a typing error.
    padded = zeros.mean() >= 0.5 or (widths.nunique() == 1 and zeros.sum() > (0 if widths.max() > 3 else 1))
    if (named_code or padded) and text.str.fullmatch(r"\d+(?:\.0)?").all():
        return CATEGORY, "codes, judging by the name" if named_code else "codes with leading zeros"
    return NUMBER, "numbers"


def _kind_of_text(table: Table, name: str, text: pd.Series) -> tuple[str, str]:
    counts = text.value_counts()
    values = counts.index.to_series()
    words = counts[~(looks_numeric(values) | values.str.fullmatch(SPREADSHEET_ERROR))]
    numbers, few = len(counts) - len(words), len(counts) <= min(_FEW_VALUES, len(text) / 3)
    # 1.2.10 and 10-20-10 parse as dates, but a few repeated ones are likelier versions or product grades.
    versions = few and values.str.fullmatch(r"\d\d?[-.]\d\d?[-.]\d\d").all()
    if 2 * words.sum() > len(text) and not versions and are_dates(text):
        return DATE, "dates"
    # Rare words among numbers are errors. Common ones are labels, as in the scale "1", "2", "3+".
    rare_words = 2 * words.sum() <= len(text) and (words.empty or words.min() < max(3, 0.05 * len(text)))
    if (rare_words or numbers > _FEW_VALUES) and len(words) <= max(2 * _FEW_VALUES, numbers / 4):
        return NUMBER, "numbers"  # read_numbers then reports the cells that are not numbers
    with_unit = values.str.replace("\u00a0", " ").str.fullmatch(_QUANTITY)
    if with_unit.sum() > max(_FEW_VALUES, 0.9 * len(values)):
        fault = f"has numbers with a unit, such as {table.cite(text[:1])}; move the unit to the header"
        raise table.column_error(name, fault, CATEGORY, "drop")
    return CATEGORY, f"labels, as it has {table.cite(text[text.isin(words.index)])}" if numbers else "labels"


def is_row_number(name: str, values: pd.Series) -> bool:
    """Whether a column only numbers the rows. In a table sorted by its target, it would leak the target."""
    if values.dtype != float or len(values) < 5:
        return False
    if name == "#" or re.fullmatch(r"(.* )?id|index|row|no|nr|unnamed \d+|column 1", name_words(name)):
        return bool((values % 1 == 0).all()) and values.nunique() > 0.9 * len(values)
    # Rows without a target were removed earlier, so a counter may skip wherever the line numbers do.
    steps, line_steps = values.diff().iloc[1:], values.index.diff()[1:]
    return values.iloc[0] in (0, 1) and bool(((steps == 1) | (steps == line_steps)).all())
