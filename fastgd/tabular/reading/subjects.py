"""Finding the column that says which rows are of one subject, such as a patient."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastgd.tabular.reading.columns import PUBLIC_CODE
from fastgd.tabular.reading.keys import AS_REQUESTED, FEWEST_UNITS, Key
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
_STRONGLY_ALIKE = 1.5  # of the two similarities together
_MANY = 20  # values


class Candidate(NamedTuple):
    name: str
    values: int
    similarity: float  # of the targets of rows that share a value
    named: bool  # as an identifier
    likely: bool  # or else only possible
    measures: bool = False  # its next value has much the same target, as in a measurement such as an age


def subjects_in(table: Table, name: str, why: str = AS_REQUESTED) -> Key:
    """A row without a value is a subject of its own."""
    labels = read_labels(table, name).cat
    codes = labels.codes.to_numpy(np.int64)
    own = codes.max() + np.cumsum(codes < 0)
    return Key(name, np.where(codes < 0, own, codes), why, frozenset(labels.categories))


def is_named_identifier(table: Table, name: str) -> bool:
    """A few people are still subjects, but a few values of another identifier are a category."""
    of_people = re.fullmatch(_PEOPLE, name_words(name))
    if not (of_people or re.fullmatch(_IDENTIFIER, name_words(name))):
        return False
    text = table.text(name).loc[lambda text: text != ""]
    repeats = (2 if of_people else FEWEST_UNITS) <= text.nunique() <= 0.9 * len(text)
    return repeats and not text.str.fullmatch(r"-?\d*[.,]\d*[1-9]").any()


def candidate(name: str, column: pd.Series, pairs: RowPairs, classes: int, in_time: bool) -> Candidate | None:
    """Labels or whole numbers whose rows are alike.

    They are likely subjects on two of three signs: many values, one target for each, and rows that are
    strongly alike. Any one sign is common in ordinary categories.
    """
    if column.dtype.kind == "M" or (column.dtype == float and (column % 1 > 0).any()):
        return None
    if (values := column.nunique()) < max(FEWEST_UNITS, classes + 1):
        return None
    same = pairs.same_value(name, column)
    beside = pairs.next_value(name, column) if column.dtype == float else Similarity()
    own_inputs = same.inputs - max(beside.inputs, 0) - 2 * math.hypot(same.error, beside.error)
    measures = beside.target >= STRONG
    alike = same.target + own_inputs > _STRONGLY_ALIKE and 2 * values <= column.count()
    constant = same.target == 1 and (alike or not (measures or re.fullmatch(PUBLIC_CODE, name_words(name))))
    # A test on the future of known subjects is an honest one, unless their targets never change.
    likely = np.count_nonzero([values > _MANY, constant, alike]) >= 2 and (constant or not in_time)
    is_spread = column.value_counts(normalize=True, dropna=False).max() <= 1 / 3
    possible = (same.target >= STRONG and not measures) or (own_inputs > _SLIGHT and is_spread)
    return Candidate(name, values, same.target, False, bool(likely), measures) if likely or possible else None


def choose(table: Table, candidates: Iterable[Candidate]) -> Key | None:
    """Of those that fix much of the target, the coarsest: a patient rather than a visit.

    If none does, the finest: a patient rather than a hospital.
    """
    if not (likely := [each for each in candidates if each.likely]):
        return None
    likely = [each for each in likely if not each.measures] or likely
    if (best := max(each.similarity for each in likely)) >= WEAK:
        least = {False: best - _SLIGHT, True: min(best - _SLIGHT, STRONG)}
        likely = [each for each in likely if each.similarity >= least[each.named]]
        # A trait that few patients share, such as an age, is no coarser level.
        fewest = min(each.values for each in likely)
        likely = [each for each in likely if each.values < 2 * fewest]
    chosen = max(likely, key=lambda each: (each.named, each.values))
    name = quote(chosen.name)
    why = f"{name} is an identifier that repeats" if chosen.named else f"rows with the same {name} are alike"
    return subjects_in(table, chosen.name, f"because {why}")
