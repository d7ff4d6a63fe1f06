"""Finding the column that says which rows are of one subject, such as a patient."""

import math
import re
from collections.abc import Mapping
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


class Candidate(NamedTuple):
    name: str
    values: int
    similarity: float  # of the targets of rows that share a value
    named: bool  # as an identifier
    likely: bool  # or else only possible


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
    """Labels or whole numbers whose rows are alike. In a measurement, those of the next value are too."""
    if column.dtype.kind == "M" or (column.dtype == float and (column % 1 > 0).any()):
        return None
    values, shares = column.nunique(), column.value_counts(normalize=True, dropna=False)
    if values < max(FEWEST_UNITS, classes + 1) or shares.max() > 1 / 3:  # too few to split by
        return None
    same = pairs.same_value(name, column)
    beside = pairs.next_value(name, column) if column.dtype == float else Similarity()
    own_inputs = same.inputs - max(beside.inputs, 0) - 2 * math.hypot(same.error, beside.error)
    fixes_target = same.target >= STRONG
    arbitrary = fixes_target and beside.target < STRONG
    # A test on the future of known subjects is an honest one, unless their targets never change.
    recognisable = fixes_target and own_inputs >= STRONG and 2 * values <= column.count() and not in_time
    is_constant = arbitrary and same.target == 1 and not re.fullmatch(PUBLIC_CODE, name_words(name))
    likely = recognisable or is_constant
    found = Candidate(name, values, same.target, False, likely)
    return found if likely or arbitrary or own_inputs > _SLIGHT else None


def choose(table: Table, candidates: Mapping[str, Candidate]) -> Key | None:
    """Of those that fix the target best, the one with fewest values: a patient rather than a visit.

    If none fixes it, the one with most: a patient rather than a hospital.
    """
    if not (likely := [each for each in candidates.values() if each.likely]):
        return None
    if (best := max(each.similarity for each in likely)) < WEAK:
        chosen = max(likely, key=lambda each: each.values)
    else:
        least = {False: best - _SLIGHT, True: min(best - _SLIGHT, STRONG)}
        contenders = [each for each in likely if each.similarity >= least[each.named]]
        chosen = min(contenders, key=lambda each: (each.values, not each.named))
    name = quote(chosen.name)
    why = f"{name} is an identifier that repeats" if chosen.named else f"rows with the same {name} are alike"
    return subjects_in(table, chosen.name, f"because {why}")
