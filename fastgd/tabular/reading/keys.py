"""What a split needs to know: which rows belong together, and which come later."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

KeyName = str | Literal[False] | None  # a column, False for none, or None to look for one
AS_REQUESTED = "as requested"
FEWEST_UNITS = 6  # fewer can't be shared out among the parts of a split
SUBJECT, TIME, INPUT = "a subject", "a time", "an ordinary column"


@dataclass(frozen=True, eq=False)
class Key:
    """A whole number for each row: its subject, or the rank of its time. ``why`` is a clause for the user."""

    name: str
    values: np.ndarray
    why: str
    labels: frozenset[str] = frozenset()  # of the subjects, as the table spells them


class Ambiguity(NamedTuple):
    """A column whose role the rows don't show, and the table with that column in its other role."""

    name: str
    roles: tuple[str, str]  # the one that it was given, and the other
    flags: tuple[str, str]  # that settle on each
    features: pd.DataFrame
    keys: tuple[Key | None, Key | None]  # subjects, times
