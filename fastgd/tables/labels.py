"""Reading a column of categories or classes."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping

import pandas as pd

from fastgd.tables.names import quote, quoted
from fastgd.tables.table import Table, as_text

SPREADSHEET_ERROR = r"#(?:DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|ERROR!|#{2,})"
# "None" is absent on purpose: among words it is an answer, as in "None, Mild, Severe".
NO_LABEL = {"", "na", "n/a", "n.a.", "#n/a", "nan", "<na>", "null", "?", ".", "-", "--", "–", "—"}


def label_key(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def refuse_errors(table: Table, name: str, text: pd.Series) -> None:
    if len(errors := text[text.str.fullmatch(SPREADSHEET_ERROR)]):
        raise ValueError(f"column {quote(name)} has the error {table.first(errors)}; fix or empty that cell")


def read_labels(table: Table, name: str) -> pd.Series:
    """A column as a categorical of strings, with one spelling for each label."""
    text = as_text(table.cells[name])
    refuse_errors(table, name, text)
    counts = dict(sorted(text.value_counts().items(), key=lambda item: (-item[1], item[0])))
    empty = [label for label in counts if _is_empty(label, counts)]
    if spelled := [label for label in empty if label]:
        table.notes.append(f"Read {quoted(spelled)} in column {quote(name)} as empty.")
    spellings = defaultdict(list)
    for label in counts:
        if label not in empty:
            spellings[label_key(label)].append(label)
    meaning = {}
    for key, group in spellings.items():
        # In short codes such as "AA", "Aa" and "aa", a spelling that is common is no slip of the hand.
        distinct = len(key) <= 2 and counts[group[-1]] * 5 >= counts[group[0]]
        meaning.update(
            {label: unicodedata.normalize("NFC", label if distinct else group[0]) for label in group}
        )
    if merged := [f"{quote(old)} as {quote(new)}" for old, new in meaning.items() if old != new]:
        more = f" and merged {len(merged) - 5:,} more spellings" if len(merged) > 5 else ""
        table.notes.append(f"In column {quote(name)}, read {', '.join(merged[:5])}{more}.")
    return _categorical(text, meaning)


def read_known_labels(table: Table, name: str, known: Collection[str]) -> pd.Series:
    """A column as a categorical, in the spellings that a model was trained on."""
    text = as_text(table.cells[name])
    refuse_errors(table, name, text)
    exact, by_key = set(known), {label_key(label): label for label in known}
    meaning, unseen = {}, []
    for label in text.unique():
        key = label_key(label)
        match = label if label in exact else by_key.get(key, by_key.get(key.removesuffix(".0")))
        if match is not None:
            meaning[label] = match
        elif label.lower() not in NO_LABEL:
            meaning[label] = label
            unseen.append(label)
    if unseen:
        table.notes.append(
            f"Column {quote(name)} has {quoted(unseen)} in {table.where(text.index[text.isin(unseen)])}, "
            "which training did not see; the model takes that as none of its categories."
        )
    return _categorical(text, meaning)


def _is_empty(label: str, others: Collection[str]) -> bool:
    if label == "NA":  # North America or Namibia, among other codes of two capitals
        return not any(len(o) == 2 and o.isalpha() and o.isupper() and o != label for o in others)
    if label in ("-", "--"):
        return "+" not in others
    return label not in ("Na", "Nan") and label.lower() in NO_LABEL


def _categorical(text: pd.Series, meaning: Mapping[str, str]) -> pd.Series:
    codes, spellings = text.factorize()
    categories = pd.Index(sorted(set(meaning.values())))
    positions = categories.get_indexer([meaning.get(spelling) for spelling in spellings])
    return pd.Series(pd.Categorical.from_codes(positions[codes], categories), text.index)
