"""Reading numbers as people write them, and refusing those that can be read in two ways."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from fastgd.tables.encoder import Scaled
from fastgd.tables.labels import NO_LABEL
from fastgd.tables.names import quote
from fastgd.tables.table import Table, as_text, is_number_type

# In a column of numbers none of these can be a label.
NO_NUMBER = [*NO_LABEL, "none", "missing"]
AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_PLAUSIBLE = 5  # standard deviations
_CURRENCY = "[$€£¥₹]"
_SPACE = "[ \u00a0\u202f\u2009]"


def _pattern(decimal: str, group: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2,3}})*[{group}][0-9]{{3}})"
    return rf"[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


_WRITTEN_WITH = {".": _pattern(".", ",' "), ",": _pattern(",", ".' ")}
_NUMBER = "(?:" + "|".join(_WRITTEN_WITH.values()) + ")"


def _bare(text: pd.Series) -> pd.Series:
    """Numbers without their currency or percent sign, and with a plain minus."""
    for old, new in [
        ("−", "-"),
        ("’", "'"),
        (_SPACE, " "),
        (r"^\((.*)\)$", r"-\1"),
        (rf"^([-+]?){_CURRENCY} *", r"\1"),
        (rf" *(?:{_CURRENCY}|%)$", ""),
    ]:
        text = text.str.replace(old, new, regex=True)
    return text


def looks_numeric(text: pd.Series) -> pd.Series:
    return _bare(text).str.fullmatch(_NUMBER)


def plain_numbers(text: pd.Series) -> pd.Series | None:
    """The cells as floats if every one is written as a program would write it. This is the quick case."""
    try:
        return pd.Series(pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False), text.index)
    except pa.ArrowInvalid:
        return None


def filled_cells(column: pd.Series) -> pd.Series:
    text = as_text(column)
    return text[~text.str.lower().isin(NO_NUMBER)]


def read_numbers(table: Table, name: str, trained: Scaled | None = None) -> pd.Series:
    """A column as floats, with NaN where it has no value. ``trained`` helps to tell what 1.234 means."""
    column = table.cells[name]
    if is_number_type(column):
        values = pd.Series(column.to_numpy(np.float64, na_value=np.nan, copy=True), column.index)
    else:
        values = _parse(table, name, filled_cells(column), trained).reindex(column.index)
    if len(infinite := column[np.isinf(values)]):
        raise ValueError(
            f"column {quote(name)} has the infinite value {table.first(infinite)}; fix or empty that cell"
        )
    return values


def is_boolean(text: pd.Series) -> bool:
    return len(text) > 0 and all(
        cells.str.lower().isin(["true", "false"]).all() for cells in (text[:1], text)
    )


def _parse(table: Table, name: str, text: pd.Series, trained: Scaled | None) -> pd.Series:
    if is_boolean(text):
        return (text.str.lower() == "true").astype(np.float64)
    values = plain_numbers(text)
    # One point that is not a thousands mark settles the column, and the first cells nearly always have one.
    if values is not None and (_marks_shown(text[:100]) or not text.str.fullmatch(AMBIGUOUS).any()):
        return values
    bare = _bare(text)
    if len(stray := text[~bare.str.fullmatch(_NUMBER)]):
        raise ValueError(
            f"column {quote(name)} is numeric except for {table.first(stray)}; " + _remedy(table, stray)
        )
    divisor = _divisor(table, name, text)
    if trained:  # in the units that the cells are written in
        trained = replace(trained, mean=trained.mean * divisor, scale=trained.scale * divisor)
    return _floats(bare, _decimal_mark(table, name, bare, trained)) / divisor


def _floats(bare: pd.Series, decimal: str) -> pd.Series:
    digits = bare.str.replace(rf"[^-+0-9eE{decimal}]", "", regex=True).str.replace(",", ".")
    return digits.astype("float64[pyarrow]").astype(np.float64)


def _remedy(table: Table, stray: pd.Series) -> str:
    if len(stray) > 1:
        return "fix or empty those cells, or drop the column"
    if stray.index[0] == table.cells.index[0]:
        return f"fix or empty that cell, or remove the {table.unit} if it holds units"
    return "fix or empty that cell"


def _marks_shown(bare: pd.Series) -> dict[str, pd.Series]:
    """For each decimal mark, the cells that can only be read with that one."""
    point, comma = (bare.str.fullmatch(f"(?:{pattern})") for pattern in _WRITTEN_WITH.values())
    only = {".": bare[point & ~comma], ",": bare[comma & ~point]}
    return {mark: cells for mark, cells in only.items() if len(cells)}


def _decimal_mark(table: Table, name: str, bare: pd.Series, trained: Scaled | None) -> str:
    shown = _marks_shown(bare)
    if len(shown) == 2:
        rare, usual = sorted(shown.values(), key=len)
        raise ValueError(
            f"column {quote(name)} mixes decimal points and commas: {table.first(rare[:1])} "
            f"but {table.first(usual[:1])}; use one of them"
        )
    if shown:
        return next(iter(shown))
    unclear = bare[bare.str.contains("[.,]")][:1]
    if unclear.empty:
        return "."
    marks = _marks_in_table(table)
    has_comma = bare.str.contains(",").any()
    has_both = has_comma and bare.str.contains(".", regex=False).any()
    source = "as in the other columns"
    if trained and not has_both:
        likely = _likely_marks(bare, trained)
        if not marks:
            source = "which fits the training data"
        marks = (marks or likely) & likely
    elif not marks and not has_comma and table.separator != ";":
        return "."
    if len(marks) != 1 or has_both:
        raise ValueError(
            f"column {quote(name)} has {table.first(unclear)}, where the mark may set off decimals or "
            "thousands; save the numbers without thousands marks, or with another number of decimals"
        )
    mark = marks.pop()
    if has_comma or mark == ",":
        table.notes.append(
            f'Read {table.first(unclear)} of column {quote(name)} with "{mark}" as the decimal mark, '
            f"{source}."
        )
    return mark


def _likely_marks(bare: pd.Series, trained: Scaled) -> set[str]:
    """The decimal marks that the training data do not rule out."""
    unclear = bare[bare.str.contains("[.,]")]
    distance = {mark: (_floats(unclear, mark) - trained.mean).abs().max() for mark in ".,"}
    limit = max(_PLAUSIBLE * trained.scale, 2 * min(distance.values()))
    return {mark for mark in distance if distance[mark] <= limit}


def _marks_in_table(table: Table) -> set[str]:
    marks: set[str] = set()
    for _, column in table.cells.head(1000).items():
        bare = _bare(filled_cells(column))
        if not is_number_type(column) and bare.str.fullmatch(_NUMBER).all():
            marks.update(_marks_shown(bare))
    return marks


def _divisor(table: Table, name: str, text: pd.Series) -> float:
    """100 for percentages, which is how Excel stores them, else 1. A column must keep to one unit."""
    units = text.str.replace(f"[^%{_CURRENCY[1:-1]}]", "", regex=True)
    if not (units == "%").any():
        units = units[units != ""]  # ledgers put the currency on some rows only
    usual = units.mode()
    if len(units) and len(odd := units.index[units != usual[0]]):
        raise ValueError(
            f"column {quote(name)} mixes units: {table.first(text.loc[odd[:1]])} but "
            f"{table.first(text.loc[units.index[units == usual[0]][:1]])}; use one unit"
        )
    if list(usual) == ["%"]:
        table.notes.append(f"Read the percentages in column {quote(name)} as fractions: 50% is 0.5.")
        return 100.0
    return 1.0
