"""Finding the column that identifies each row's subject, such as a patient."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastgd.tabular.reading.columns import PUBLIC_CODE
from fastgd.tabular.reading.keys import AS_REQUESTED, FEWEST_GROUPS, Key
from fastgd.tabular.reading.labels import read_labels
from fastgd.tabular.reading.names import name_words, quote
from fastgd.tabular.reading.similarity import STRONG, WEAK, RowPairs, Similarity
from fastgd.tabular.reading.table import Table

_PEOPLE = r"(patient|subject|participant|speaker) ?(id|no|nr|number|name)?"
_IDENTIFIER = (
    r"(?!.*\b(type|category|class|status|region|zone|country|state|city) id)(.* )?id"
    r"|(person|customer|client|user|household) ?(id|no|nr|number|name)?"
)
_SLIGHT = 0.1  # a difference in similarity
_STRONGLY_ALIKE = 1.5  # the similarity of the targets plus that of the inputs
_MANY = 20  # values


class Candidate(NamedTuple):
    name: str
    values: int
    similarity: float  # of the targets of rows that share a value
    named: bool  # its name is that of an identifier
    likely: bool  # if False, it is only reported as an ambiguity
    is_measurement: bool = False  # adjacent values have similar targets, as ages do


def subjects_in(table: Table, name: str, why: str = AS_REQUESTED) -> Key:
    """A row without a value is a subject of its own."""
    labels = read_labels(table, name).cat
    codes = labels.codes.to_numpy(np.int64)
    own = codes.max() + np.cumsum(codes < 0)
    return Key(name, np.where(codes < 0, own, codes), why, frozenset(labels.categories))


def is_named_identifier(table: Table, name: str) -> bool:
    """Whether it is named like an identifier and repeats. With few values, only one of people counts."""
    of_people = re.fullmatch(_PEOPLE, name_words(name))
    if not (of_people or re.fullmatch(_IDENTIFIER, name_words(name))):
        return False
    text = table.text(name).loc[lambda text: text != ""]
    repeats = (2 if of_people else FEWEST_GROUPS) <= text.nunique() <= 0.9 * len(text)
    return repeats and not text.str.fullmatch(r"-?\d*[.,]\d*[1-9]").any()


def candidate(name: str, column: pd.Series, pairs: RowPairs, classes: int, in_time: bool) -> Candidate | None:
    """A column of labels or integers is a candidate if the rows that share a value are similar.

    It is likely to identify subjects if it shows two of three signs: many values, one target for each value,
    and very similar rows. Any single sign is common in ordinary categories.
    """
    if column.dtype.kind == "M" or (column.dtype == float and (column % 1 > 0).any()):
        return None
    if (values := column.nunique()) < max(FEWEST_GROUPS, classes + 1):
        return None
    same = pairs.same_value(name, column)
    adjacent = pairs.next_value(name, column) if column.dtype == float else Similarity()
    own_inputs = same.inputs - max(adjacent.inputs, 0) - 2 * math.hypot(same.error, adjacent.error)
    smooth = adjacent.target >= STRONG
    alike = same.target + own_inputs > _STRONGLY_ALIKE and 2 * values <= column.count()
    constant = same.target == 1 and (alike or not (smooth or re.fullmatch(PUBLIC_CODE, name_words(name))))
    # Testing on later rows of known subjects leaks nothing, unless each subject's target never changes.
    likely = np.count_nonzero([values > _MANY, constant, alike]) >= 2 and (constant or not in_time)
    is_spread = column.value_counts(normalize=True, dropna=False).max() <= 1 / 3
    possible = (same.target >= STRONG and not smooth) or (own_inputs > _SLIGHT and is_spread)
    return Candidate(name, values, same.target, False, bool(likely), smooth) if likely or possible else None


def choose(table: Table, candidates: Iterable[Candidate]) -> Key | None:
    """The coarsest likely candidate that explains much of the target: a patient rather than a visit.

    If none does, the finest: a patient rather than a hospital.
    """
    if not (likely := [each for each in candidates if each.likely]):
        return None
    likely = [each for each in likely if not each.is_measurement] or likely
    if (best := max(each.similarity for each in likely)) >= WEAK:
        least = {False: best - _SLIGHT, True: min(best - _SLIGHT, STRONG)}
        likely = [each for each in likely if each.similarity >= least[each.named]]
        # A trait that few patients share, such as an age, must not be chosen in place of the patients.
        fewest = min(each.values for each in likely)
        likely = [each for each in likely if each.values < 2 * fewest]
    chosen = max(likely, key=lambda each: (each.named, each.values))
    name = quote(chosen.name)
    why = (
        f"{name} is an identifier that repeats" if chosen.named else f"rows with the same {name} are similar"
    )
    return subjects_in(table, chosen.name, f"because {why}")
