"""Matching the names that users type to the names in a table, and quoting both in messages."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

from fastgd._core.text import printable


def quote(text: object) -> str:
    """A user's text, short and on one line, with no control characters for a terminal to obey."""
    text = str(text)
    shown = printable(text[:60])
    return f'"{shown}..."' if len(text) > 60 else f'"{shown}"'


def listing(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def quoted(items: Sequence[object]) -> str:
    return listing([quote(item) for item in items])


def name_key(name: str) -> str:
    """A column's name without letter case, spaces or underscores, for matching."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def name_words(name: str) -> str:
    """The words of a name in lower case: "patient id" for PatientID and patient_id."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def find_columns(names: Sequence[str], columns: Sequence[str], advice: str = "") -> list[str]:
    """The column for each name. A column that matches one name exactly is not matched loosely to another."""
    exact = set(names).intersection(columns)
    loose: dict[str, list[str]] = {}
    for column in (column for column in columns if column not in exact):
        loose.setdefault(name_key(column), []).append(column)
    found = {name: [name] if name in exact else loose.get(name_key(name), []) for name in names}
    if missing := [name for name in names if not found[name]]:
        near = [loose[key][0] for key in difflib.get_close_matches(name_key(missing[0]), loose)]
        hint = f"did you mean {quoted(near)}?" if near else f"the columns are {quoted(columns)}"
        raise ValueError(f"the table has no column {quoted(missing)}; {hint}{advice}")
    for name in (name for name in names if len(found[name]) > 1):
        raise ValueError(f"{quote(name)} matches the columns {quoted(found[name])}; spell it as one of them")
    return [found[name][0] for name in names]
