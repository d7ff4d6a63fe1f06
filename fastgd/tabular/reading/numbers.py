"""Reading numbers as people write them, and refusing ambiguous ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from fastgd.tabular.reading.labels import MISSING_LABELS
from fastgd.tabular.reading.table import AMBIGUOUS, TEXT, Table, is_number_type

# Among numbers, "none" and "missing" can't be labels, so they are missing values too.
_MISSING_NUMBERS = [*MISSING_LABELS, "none", "missing"]
MARKS = {"decimal-point": ".", "decimal-comma": ","}
_CURRENCY = "[$€£¥₹]"
_ACCOUNTING_ZERO = rf" *(?:-   |{_CURRENCY} *- *|- *{_CURRENCY} *)"  # as Excel writes it
_SPACE = "[ \u00a0\u202f\u2009]"


def _pattern(decimal: str, group: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2,3}})*[{group}][0-9]{{3}})"
    return rf"[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


_WRITTEN_WITH = [_pattern(".", ",' "), _pattern(",", ".' ")]  # a decimal point, and a decimal comma
_NUMBER = "(?:" + "|".join(_WRITTEN_WITH) + ")"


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
    """The fast path: the cells as floats if all are plain literals such as -1.5e3, and otherwise None."""
    try:
        return pd.Series(pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False), text.index)
    except pa.ArrowInvalid:
        return None


def filled_cells(table: Table, name: str) -> pd.Series:
    text = table.text(name)
    zeros = table.cells[name].astype(TEXT).str.fullmatch(_ACCOUNTING_ZERO, na=False)
    text = text.mask(zeros & (text != ""), "0") if zeros.any() else text
    return text[~text.str.lower().isin(_MISSING_NUMBERS)]


def read_numbers(table: Table, name: str, plausible: float = 0) -> pd.Series:
    """A column as floats, with NaN for missing values. 1.234 is ambiguous if 1234 <= ``plausible``."""
    column = table.cells[name]
    if is_number_type(column):
        values = pd.Series(column.to_numpy(np.float64, na_value=np.nan, copy=True), column.index)
    else:
        values = _parse(table, name, filled_cells(table, name), plausible).reindex(column.index)
    if missing := table.conventions.missing:  # -200 also stands for -200.0
        values = values.mask(values.isin(pd.to_numeric(missing, errors="coerce")))
    if len(infinite := column[np.isinf(values)]):
        fault = f"has the infinite value {table.cite(infinite)}; fix or empty that cell"
        raise table.column_error(name, fault, missing=infinite.iloc[0])
    return values


def is_boolean(text: pd.Series) -> bool:
    return bool(text.str.fullmatch("(?:true|false)", case=False).all())


def _parse(table: Table, name: str, text: pd.Series, plausible: float) -> pd.Series:
    if is_boolean(text):
        return (text.str.lower() == "true").astype(np.float64)
    values = plain_numbers(text)
    # One point that can't be a thousands separator decides the column, and the first cells usually have one.
    if values is not None and (len(_marks_shown(text[:100])) or not text.str.fullmatch(AMBIGUOUS).any()):
        return values
    bare = _bare(text)
    if len(invalid := text[~bare.str.fullmatch(_NUMBER)]):
        fault = f"is numeric except for {table.cite(invalid)}; fix or empty that cell"
        if invalid.index[0] == table.cells.index[0]:
            fault += f", or remove the {table.row_word} if it holds units"
        raise table.column_error(name, fault, "category", missing=invalid.iloc[0])
    units = text.str.replace(f"[^%{_CURRENCY[1:-1]}]", "", regex=True)
    percent = (units == "%").any()
    # Ledgers put the currency on some rows only.
    _refuse_mixture(table, name, "units", units if percent else units[units != ""])
    mark = _decimal_mark(table, name, bare, plausible)
    digits = bare.str.replace(rf"[^-+0-9eE{mark}]", "", regex=True).str.replace(",", ".")
    values = digits.astype("float64[pyarrow]").astype(np.float64)
    if percent:  # as Excel stores them
        table.conventions.percentages.append(name)
        table.note("Read percentages as fractions, 50% as 0.5", name, table.cite(text[:1]))
    return values / 100 if percent else values


def _refuse_mixture(table: Table, name: str, what: str, styles: pd.Series) -> None:
    """``styles`` has the unit, or the decimal mark, of each cell that shows one."""
    if styles.nunique() > 1:
        rows = (styles.eq(style).idxmax() for style in styles.value_counts().index[:2])
        usual, rare = (table.cite(table.text(name)[[row]]) for row in rows)
        raise table.column_error(name, f"mixes {what}: {rare} but {usual}; use one", "category")


def _marks_shown(bare: pd.Series) -> pd.Series:
    """The decimal mark of each cell that can be read with only one."""
    point, comma = (bare.str.fullmatch(f"(?:{pattern})") for pattern in _WRITTEN_WITH)
    return point[point != comma].map({True: ".", False: ","})


def _decimal_mark(table: Table, name: str, bare: pd.Series, plausible: float) -> str:
    shown, ambiguous = _marks_shown(bare), bare[bare.str.contains("[.,]")]
    _refuse_mixture(table, name, "decimal points and commas", shown)
    declared = MARKS.get(table.conventions.kinds.get(name, ""))
    if len(shown) or declared or ambiguous.empty:
        return next(iter(shown), declared or ".")
    marks, written = _marks_in_table(table), {mark for mark in ".," if bare.str.contains(f"[{mark}]").any()}
    if written == {"."} and table.separator != ";" and (not marks or table.separator in ("", ",")):
        marks = marks | {"."}  # as programs write it; a "0,1" in another column may be a list
    example = table.cite(ambiguous[:1])
    could_be_thousands = ambiguous.str.replace(r"\D", "", regex=True).astype(float).max() <= plausible
    if len(marks) != 1 or len(written) != 1 or (marks == written and could_be_thousands):
        fault = f"has {example}, where the separator could mark decimals or thousands"
        raise table.column_error(name, fault + "; omit thousands separators or write 4 decimals", *MARKS)
    (mark,) = marks
    if "," in marks | written:
        table.note(f'Read "{mark}" as the decimal mark, as in other columns', name, example)
    return mark


def _marks_in_table(table: Table) -> set[str]:
    if table.decimal_marks is None:
        table.decimal_marks, head = set(), replace(table, cells=table.cells.head(1000))
        for name in (name for name, column in head.cells.items() if column.dtype.kind == "O"):
            if (bare := _bare(filled_cells(head, name))).str.fullmatch(_NUMBER).all():
                table.decimal_marks.update(_marks_shown(bare))
    return table.decimal_marks
