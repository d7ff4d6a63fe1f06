"""Reading a column of categories or classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import pandas as pd

from fastgd.tabular.reading.names import listing, quote, quoted
from fastgd.tabular.reading.table import TEXT, Table

SPREADSHEET_ERROR = r"#(?:DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|ERROR!|#{2,})"
# "None" is absent on purpose: among words it is an answer, as in "None, Mild, Severe".
MISSING_LABELS = {"", "na", "n/a", "n.a.", "#n/a", "nan", "<na>", "null", "?", ".", "-", "--", "–", "—"}
POOLED = "(rare)"
_MANY_LABELS, _ENOUGH_ROWS, _ENOUGH_SHARE = 20, 10, 0.008


def label_key(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def _text(table: Table, name: str) -> pd.Series:
    text = table.text(name)
    if len(errors := text[text.str.fullmatch(SPREADSHEET_ERROR)]):
        fault = f"has the error {table.cite(errors)}; fix or empty that cell"
        raise table.column_error(name, fault, missing=errors.iloc[0])
    return text


def read_labels(table: Table, name: str) -> pd.Series:
    """A column as a categorical of strings, with one spelling for each label unless it is declared."""
    text = _text(table, name)
    if table.conventions.kinds.get(name) == "category":
        return text.map({label: label for label in text.unique() if label}).astype("category")
    counts = dict(sorted(text.value_counts().items(), key=lambda item: (-item[1], item[0])))
    usual: dict[str, str] = {}
    meaning = {}
    for label in (label for label in counts if not _is_missing(label, counts)):
        first = usual.setdefault(label_key(label), label)
        apart = _differ_on_purpose(first, label) and 5 * counts[label] >= counts[first]
        meaning[label] = unicodedata.normalize("NFC", label if apart else first)
    if merged := [f"{quote(label)} as {quote(first)}" for label, first in meaning.items() if label != first]:
        table.note("Merged spellings, which --column NAME=category keeps apart", name, listing(merged, 5))
    return text.map(meaning).astype("category")


def mostly_distinct(labels: pd.Series) -> bool:
    """Whether labels repeat too rarely to learn anything from."""
    distinct, rows = labels.nunique(), labels.count()
    return distinct == rows > 5 or distinct > max(20, rows / 2)


def _differ_on_purpose(a: str, b: str) -> bool:
    """Case counts in short codes (AA, Aa) and within a word (hid, hId), but not in yes, Yes and YES."""
    short_code = len(a) <= 2 and a.lower() not in ("no", "ja", "si", "ok")
    return a.upper() == b.upper() and (short_code or bool(re.search(r"\b[a-z]+[A-Z]", f"{a} {b}")))


def pool_rare(table: Table, name: str, labels: pd.Series) -> pd.Series:
    """In a column with many labels, merge those that are too rare to learn from into one category."""
    counts = labels.value_counts()
    rare = counts.index[counts < min(_ENOUGH_ROWS, _ENOUGH_SHARE * len(labels))]
    if len(counts) <= _MANY_LABELS or len(rare) < 2:
        return labels
    table.note("Pooled rare labels, which --column NAME=category keeps apart", name, f"{len(rare):,}")
    table.conventions.pooled[name] = sorted(rare)
    return labels.astype(TEXT).mask(labels.isin(rare), POOLED).astype("category")


def read_known_labels(table: Table, name: str, known: set[str], rare: Collection[str]) -> pd.Series:
    """A column as a categorical, spelled as in training. ``rare`` has the labels that training pooled."""
    text, keys = _text(table, name), Counter(map(label_key, known))
    by_key = {label_key(label): label for label in known if keys[label_key(label)] == 1}
    by_key = dict.fromkeys(map(label_key, rare), POOLED) | by_key
    by_key = {f"{key}.0": label for key, label in by_key.items()} | by_key
    meaning = {label: label if label in known else by_key.get(label_key(label)) for label in text.unique()}
    if unseen := [label for label in meaning if not meaning[label] and label.lower() not in MISSING_LABELS]:
        topic = f"Labels that training did not see are {'pooled' if POOLED in known else 'encoded as zeros'}"
        table.note(topic, name, f"{quoted(unseen)} in {table.where(text.index[text.isin(unseen)])}")
        meaning |= {label: POOLED if POOLED in known else label for label in unseen}
    return text.map(meaning).astype("category")


def _is_missing(label: str, others: Collection[str]) -> bool:
    if label == "NA":  # North America or Namibia, among other codes of two capitals
        return not any(len(o) == 2 and o.isalpha() and o.isupper() and o != label for o in others)
    if label in ("-", "--"):
        return "+" not in others
    return label not in ("Na", "Nan") and label.lower() in MISSING_LABELS
