"""The columns that say which rows belong together, and which come later. A split needs them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fastgd.tables.columns import DATE, LEFT_OUT, NUMBER, Columns, Reading
from fastgd.tables.labels import read_labels
from fastgd.tables.names import find_columns, name_words, quote
from fastgd.tables.table import Table

KeyName = str | Literal[False] | None  # a column, False for none, or None to look for one
AS_REQUESTED = "as requested"
FEWEST_UNITS = 6  # fewer can't be shared out among the parts of a split
_FEWEST_DATES = 10
_IN_ORDER = 0.9  # of the steps between dates: a late entry, or the start of another series, goes back
_IDENTIFIER = re.compile(r"(?!.*\b(type|category|class|status|region|zone|country|state|city) id)(.* )?id")
_PERSON = re.compile(
    r"(patient|subject|participant|speaker|person|customer|client|user|household) ?(id|no|nr|number|name)?"
)
_MAY_BE_A_KIND = ("person", "customer", "client", "user", "household")  # as in "new" or "returning"


@dataclass(frozen=True, eq=False)
class Key:
    """A whole number for each row: its subject, or the rank of its time. ``why`` is a clause for the user."""

    name: str
    values: np.ndarray
    why: str


def subjects_of(inputs: Columns, names: list[str], group: KeyName) -> Key | None:
    """Their column is no input, unless the user gave its kind."""
    table, kinds = inputs.table, inputs.table.conventions.kinds
    if group is None:  # dropping an identifier doesn't make its rows independent
        key = _find_subjects(table, [name for name in names if kinds.get(name, "drop") == "drop"])
    else:
        key = None if group is False else _subjects_in(table, find_columns([str(group)], names)[0])
    if key and key.name not in kinds:
        inputs.readings[key.name] = Reading(key.name, LEFT_OUT, "says which rows are of one subject")
    return key


def times_of(inputs: Columns, names: list[str], time: KeyName) -> Key | None:
    if time is False:
        return None
    # Nor does dropping a date take the rows out of its order.
    conventions = inputs.table.conventions
    dropped = Columns(replace(inputs.table, remarks={}, conventions=replace(conventions, kinds={})))
    for name in (name for name in names if conventions.kinds.get(name) == "drop"):
        with suppress(ValueError):
            dropped.read(name)
    values = inputs.values | dropped.values
    if time is None:
        return _find_times({name: column for name, column in values.items() if column.dtype.kind == "M"})
    (name,) = find_columns([str(time)], names)
    if name not in values or values[name].dtype == "category":
        raise inputs.table.refusal(name, "is no time, as it is not read as dates or numbers", DATE, NUMBER)
    return _times_in(inputs.table, name, values[name])


def _subjects_in(table: Table, name: str, why: str = AS_REQUESTED) -> Key:
    """A row without a value is a subject of its own."""
    codes = read_labels(table, name).cat.codes.to_numpy(np.int64)
    own = codes.max() + np.cumsum(codes < 0)
    return Key(name, np.where(codes < 0, own, codes), why)


def _find_subjects(table: Table, names: list[str]) -> Key | None:
    """Of the repeated identifiers, the one with most values: a patient rather than a hospital."""
    counts = {}
    for name in names:
        is_person = _PERSON.fullmatch(name_words(name))
        if not is_person and not _IDENTIFIER.fullmatch(name_words(name)):
            continue
        # A few people are still subjects, but a few values of another identifier are a category.
        fewest = 2 if is_person and name_words(name) not in _MAY_BE_A_KIND else FEWEST_UNITS
        text = table.text(name).loc[lambda text: text != ""]
        if fewest <= text.nunique() <= 0.9 * len(text) and not text.str.fullmatch(r"-?\d*[.,]\d*[1-9]").any():
            counts[name] = text.nunique()
    if not counts:
        return None
    name = max(counts, key=counts.__getitem__)
    return _subjects_in(table, name, f"because {quote(name)} is an identifier that repeats")


def _times_in(table: Table, name: str, values: pd.Series) -> Key:
    if len(gaps := values.index[values.isna()]):
        raise ValueError(f"the time {quote(name)} has no value in {table.where(gaps)}; fill or remove those")
    return Key(name, values.factorize(sort=True)[0], AS_REQUESTED)


def _find_times(dates: Mapping[str, pd.Series]) -> Key | None:
    """The first column of dates in whose order the rows stand, forwards or backwards."""
    for name, values in dates.items():
        known = values.dropna()
        steps = np.diff(known.factorize(sort=True)[0])
        one_way = max((steps > 0).sum(), (steps < 0).sum())
        if known.nunique() >= _FEWEST_DATES and one_way >= _IN_ORDER * np.count_nonzero(steps):
            ranks = values.ffill().bfill().factorize(sort=True)[0]
            return Key(name, ranks, f"because the rows are in order of {quote(name)}")
    return None
