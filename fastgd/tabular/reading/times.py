"""Finding the column that gives each row's time."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fastgd.tabular.reading.columns import DATE, NUMBER
from fastgd.tabular.reading.keys import AS_REQUESTED, FEWEST_GROUPS, Key
from fastgd.tabular.reading.names import quote
from fastgd.tabular.reading.table import Table

_IN_ORDER = 0.9  # the share of steps that must go one way; a late entry or a second series goes back
_CALENDARS = [(1700, 2300), *((3e8 * unit, 2.5e9 * unit) for unit in (1, 1e3, 1e6, 1e9))]  # years; Unix times


def times_in(table: Table, name: str, values: pd.Series | None) -> Key:
    if values is None or values.dtype == "category":
        raise table.column_error(name, "must hold dates or numbers to be the time; fix it", DATE, NUMBER)
    if len(rows := values.index[values.isna()]):
        raise table.column_error(name, f"has no time in {table.where(rows)}; every row needs one")
    return ranked(name, values, AS_REQUESTED)


def ranked(name: str, values: pd.Series, why: str) -> Key:
    """The rank of each time. Rows sorted by time of day, or by too few times, are ranked by position."""
    ranks = values.ffill().bfill().factorize(sort=True)[0]
    if (_is_time_of_day(values) or ranks.max() + 1 < FEWEST_GROUPS) and share_in_order(values) >= _IN_ORDER:
        ranks = np.arange(len(ranks))[:: np.sign(np.sign(np.diff(ranks)).sum())]
    return Key(name, ranks, why)


def share_in_order(values: pd.Series) -> float:
    """The share of row-to-row changes that go in the more common direction; 0 for under two changes."""
    signs = np.sign(np.diff(values.dropna().factorize(sort=True)[0]))
    return 0.5 + abs(signs.sum()) / changes / 2 if (changes := np.count_nonzero(signs)) > 1 else 0.0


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
    """The column of dates, years or Unix times by which the rows are best sorted, in either direction."""
    ratings = {
        name: (not _is_time_of_day(values), share, values.nunique())
        for name, values in columns.items()
        if _is_calendar(values) and (share := share_in_order(values)) >= _IN_ORDER
    }
    if not ratings:
        return None
    name = max(ratings, key=ratings.__getitem__)
    return ranked(name, columns[name], f"because the rows are in order of {quote(name)}")


def may_be_time(values: pd.Series) -> bool:
    """Dates in any order, or numbers by which the rows are sorted."""
    if values.dtype == "category" or values.nunique() < FEWEST_GROUPS:
        return False
    return not _is_time_of_day(values) if values.dtype.kind == "M" else share_in_order(values) == 1
