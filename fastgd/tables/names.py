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
    """What is left of a column's name without letter case and spacing."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def name_words(name: str) -> str:
    """The words of a name in lower case: "patient id" for PatientID and patient_id."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def near_names(name: str, columns: Sequence[str]) -> list[str]:
    wanted, keys = name_key(name), {column: name_key(column) for column in columns}
    close = difflib.get_close_matches(wanted, keys.values())
    return [column for column, key in keys.items() if key in close or (wanted and wanted in key)]


def hint(near: Sequence[str], columns: Sequence[str]) -> str:
    return f"did you mean {quoted(near)}?" if near else f"the columns are {quoted(columns)}"


def find_column(name: str, columns: Sequence[str]) -> str:
    if name in columns:
        return name
    keys = {column: name_key(column) for column in columns}
    wanted = name_key(name)
    found = [column for column, key in keys.items() if key == wanted]
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"{quote(name)} matches the columns {quoted(found)}; spell it as one of them")
    raise ValueError(f"the table has no column {quote(name)}; {hint(near_names(name, columns), columns)}")
