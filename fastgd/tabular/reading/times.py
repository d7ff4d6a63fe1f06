"""Finding the column that says which rows come later."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fastgd.tabular.reading.columns import DATE, NUMBER
from fastgd.tabular.reading.keys import AS_REQUESTED, FEWEST_UNITS, Key
from fastgd.tabular.reading.names import quote
from fastgd.tabular.reading.table import Table

_IN_ORDER = 0.9  # of the steps between times: a late entry, or the start of another series, goes back
_CALENDARS = [(1500, 2500), *((3e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9))]  # years; Unix times


def times_in(table: Table, name: str, values: pd.Series | None) -> Key:
    if values is None or values.dtype == "category":
        raise table.refusal(name, "is no time, as it is not read as dates or numbers", DATE, NUMBER)
    if len(gaps := values.index[values.isna()]):
        raise ValueError(f"the time {quote(name)} has no value in {table.where(gaps)}; fill or remove those")
    return ranked(name, values, AS_REQUESTED)


def ranked(name: str, values: pd.Series, why: str) -> Key:
    return Key(name, values.ffill().bfill().factorize(sort=True)[0], why)


def share_in_order(values: pd.Series) -> float:
    """Of the changes from row to row, those that go the commoner way; 0 with too few values to split by."""
    codes, distinct = values.dropna().factorize(sort=True)
    signs = np.sign(np.diff(codes))
    return 0.5 + abs(signs.sum()) / np.count_nonzero(signs) / 2 if len(distinct) >= FEWEST_UNITS else 0.0


def _is_calendar(values: pd.Series) -> bool:
    if values.dtype != float:
        return values.dtype.kind == "M"
    least, greatest = values.min(), values.max()
    return any(low <= least and greatest <= high for low, high in _CALENDARS)


def _is_time_of_day(values: pd.Series) -> bool:
    return (
        values.dtype.kind == "M"
        and values.between("1970-01-01", "1970-01-02").any()
        and values.max().year == 1970
    )


def find(columns: Mapping[str, pd.Series]) -> Key | None:
    """The dates, years or Unix times in whose order the rows stand best, forwards or backwards."""
    ratings = {
        name: (not _is_time_of_day(values), share, values.nunique())
        for name, values in columns.items()
        if _is_calendar(values) and (share := share_in_order(values)) >= _IN_ORDER
    }
    if not ratings:
        return None
    name = max(ratings, key=ratings.__getitem__)
    key = ranked(name, columns[name], f"because the rows are in order of {quote(name)}")
    if _is_time_of_day(columns[name]):  # each step back begins another day
        signs = np.sign(np.diff(key.values, prepend=key.values[0]))
        return ranked(name, pd.Series(np.abs(signs).cumsum() * np.sign(signs.sum())), key.why)
    return key


def may_be_time(values: pd.Series) -> bool:
    """Dates in any order, or numbers by which the rows are sorted."""
    if values.dtype.kind == "M":
        return not _is_time_of_day(values) and values.nunique() >= FEWEST_UNITS
    return values.dtype == float and share_in_order(values) == 1
