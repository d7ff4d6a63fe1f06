"""Reading the columns that a model may learn from."""

from dataclasses import dataclass, field

import pandas as pd

from fastgd.tables.dates import read_dates
from fastgd.tables.kinds import (
    CATEGORY,
    DATE,
    LEFT_OUT,
    NUMBER,
    Reading,
    is_row_number,
    mostly_distinct,
    reading_of,
)
from fastgd.tables.labels import pool_rare, read_labels
from fastgd.tables.numbers import read_numbers
from fastgd.tables.table import Table, release_memory

_ORDER_WORDS = {"date-dmy": ", day first", "date-mdy": ", month first", "date-ymd": ", year first"}


@dataclass
class Columns:
    """The inputs' values, and how every column was read. What the user ``declared`` overrules each guess."""

    table: Table
    declared: dict[str, str]
    values: dict[str, pd.Series] = field(default_factory=dict)
    readings: dict[str, Reading] = field(default_factory=dict)
    date_orders: dict[str, str] = field(default_factory=dict)

    def read(self, name: str) -> None:
        release_memory()
        table, declared = self.table, self.declared.get(name)
        _, kind, why = reading_of(table, name, declared)
        if kind == NUMBER:
            self.values[name] = read_numbers(table, name, declared or kind)
        elif kind == DATE:
            self.values[name], self.date_orders[name] = read_dates(table, name, declared or kind)
            why += _ORDER_WORDS.get(self.date_orders[name], "")
        elif kind == CATEGORY and declared:
            self.values[name] = read_labels(table, name, as_written=True)
        elif kind == CATEGORY:
            labels = read_labels(table, name)
            if mostly_distinct(labels.nunique(), labels.count()):
                kind, why = LEFT_OUT, "identifiers or free text"
            else:
                self.values[name], why = pool_rare(table, name, labels), f"{labels.nunique():,} {why}"
        self.readings[name] = Reading(name, kind, why)

    def guessed(self, kind: str | None = None) -> list[str]:
        """The inputs, of one kind or of all, about which the user said nothing."""
        names = (name for name in self.values if self.declared.get(name) not in (NUMBER, CATEGORY, DATE))
        return [name for name in names if kind in (None, self.readings[name].kind)]

    def leave_out(self, names: list[str], why: str) -> None:
        for name in names:
            self.values.pop(name, None)
            self.readings[name] = Reading(name, LEFT_OUT, why)

    def leave_out_counters(self) -> None:
        counters = [name for name in self.guessed(NUMBER) if is_row_number(name, self.values[name])]
        if len(counters) < len(self.values):  # with nothing else to go on, 1, 2, 3... is the x of a curve
            self.leave_out(counters, "row numbers or identifiers")
