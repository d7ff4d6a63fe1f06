"""Reading dates and times as people write them, and refusing ambiguous ones."""

import pandas as pd

from fastgd.tabular.reading.numbers import filled_cells
from fastgd.tabular.reading.table import Table

# These formats apply after _TIDY has turned separators into spaces and cut month names to three letters.
_UNAMBIGUOUS = [
    "%Y %m %d",
    "%d %b %Y",
    "%b %d %Y",
    "%Y %b %d",
    "%d %b %y",
    "%b %d %y",
    "%Y %m",
    "%m %Y",
    "%b %Y",
]
ORDERS = {
    "date-dmy": ["%d %m %Y", "%d %m %y"],
    "date-mdy": ["%m %d %Y", "%m %d %y"],
    "date-ymd": ["%y %m %d"],
}
_TIME = (
    r"^(?P<day>.*?)(?:(?:^|(?<=\d)t|[ ,]+(?:at )?)(?P<hour>\d{1,5}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt|[a-z]{2,3}t)?"
    r"(?:[-+]\d\d(?::?\d\d)?)?)?$"
)
SERIAL = r"[2-6]\d{4}(?:\.\d+)?"  # days as a spreadsheet counts them, from 1954 to 2091
_TIDY = [
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +", ""),
    (r"(\d)(?:st|nd|rd|th)\b(?: of)?", r"\1"),
    (r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|ust|t?ember|ober|e|y|t)?", r" \1 "),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
    (r"[-/., ]+", " "),
]


def _by_order(text: pd.Series) -> dict[str, pd.Series]:
    """The cells parsed in each order of day, month and year; NaT where that fails. Time zones are ignored."""
    codes, distinct = text.factorize()
    parts = pd.Series(distinct).str.slice(0, 80).str.lower().str.replace("\u202f", " ").str.extract(_TIME)
    day = parts["day"].fillna("?")
    for old, new in _TIDY:
        day = day.str.replace(old, new, regex=True)
    day = day.str.strip().mask(parts["hour"].notna() & (day == ""), "1970 1 1")
    hour, minute, second = (
        parts[unit].fillna("0").str.replace(",", ".").astype(float) for unit in ("hour", "minute", "second")
    )
    hour = hour.mask(parts["half"].notna(), hour % 12 + 12 * parts["half"].isin(["p"]))
    time = pd.to_timedelta(3600 * hour + 60 * minute + second, unit="s").astype("timedelta64[us]")
    clear = _filled(pd.Series(pd.NaT, day.index, "datetime64[us]"), day, _UNAMBIGUOUS)
    dates = {order: _filled(clear, day, formats) + time for order, formats in ORDERS.items()}
    return {order: values.take(codes).set_axis(text.index) for order, values in dates.items()}


def _filled(dates: pd.Series, day: pd.Series, formats: list[str]) -> pd.Series:
    for form in formats:
        if len(left := day[dates.isna()]):
            dates = dates.fillna(pd.to_datetime(left, format=form, errors="coerce").astype(dates.dtype))
    return dates


def are_dates(text: pd.Series) -> bool:
    sample = text.iloc[:: max(1, len(text) // 200)]
    if sample.str.contains(r"\d[-/.: ].*\d|\d{4}").mean() <= 0.8:
        return False
    return max(dates.notna().mean() for dates in _by_order(sample).values()) > 0.8


def read_dates(table: Table, name: str) -> tuple[pd.Series, str]:
    """A column as dates, and its kind: one of ORDERS if its cells need an order, or else "date"."""
    column, kind = table.cells[name], table.conventions.kinds.get(name, "date")
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None).astype("datetime64[us]"), "date"
    if (text := filled_cells(table, name)).empty:
        return pd.Series(pd.NaT, column.index, "datetime64[us]"), kind
    if text.str.fullmatch(SERIAL).all():
        dates = pd.to_datetime(text.astype(float), unit="D", origin="1899-12-30").dt.round("s")
        return dates.astype("datetime64[us]").reindex(column.index), kind
    short, long = (text[text.str.fullmatch(rf"\d+:\d\d{end}(?:[.,]\d+)?")] for end in ("", r":\d\d"))
    if len(short) and len(long):  # 59:30 beside 1:02:10 is minutes, and 8:30 beside 8:30:15 is hours
        fault = f"has {table.cite(short[:1])} but {table.cite(long[:1])}; write all as h:mm:ss"
        raise table.column_error(name, fault, "category", "drop")
    found = _by_order(text)
    fits = {order: dates.count() for order, dates in found.items()}
    orders = [kind] if kind in ORDERS else [order for order in fits if fits[order] == max(fits.values())]
    dates = found[orders[0]]
    if len(invalid := text[dates.isna()]):
        fault = f"has {table.cite(invalid)}, which is not a date like the others; write it as 2024-12-31"
        raise table.column_error(name, fault, "category", "drop", missing=invalid.iloc[0])
    # 31/12/23 could also mean 2031-12-23, but the year is seldom written first without dashes.
    for other in (order for order in orders[1:] if order != "date-ymd" or text.str.contains("-").any()):
        if len(ambiguous := text[dates != found[other]]):
            fault = f"has {table.cite(ambiguous[:1])}, where the order of day and month is ambiguous"
            raise table.column_error(name, fault + "; write dates as 2024-12-31", *orders)
    shows_order = kind in ORDERS or fits["date-dmy"] != fits["date-mdy"] or len(orders) == 1
    return dates.reindex(column.index), orders[0] if shows_order else "date"
