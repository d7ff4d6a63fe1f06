"""What a split needs to know: which rows belong together, and which come later."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

KeyName = str | Literal[False] | None  # a column's name, False for no column, or None to detect one
AS_REQUESTED = "as requested"
FEWEST_GROUPS = 6  # fewer subjects or times can't be split into training, validation and test sets


@dataclass(frozen=True, eq=False)
class Key:
    """A column to split by, as an integer for each row: its subject, or the rank of its time."""

    name: str
    values: np.ndarray
    why: str  # a clause that tells the user why this column was chosen
    labels: frozenset[str] = frozenset()  # of the subjects, as the table spells them


class Ambiguity(NamedTuple):
    """A column whose role can't be inferred, with the features and keys that its alternative role gives."""

    name: str
    roles: tuple[str, str]  # the assumed role and the alternative
    flags: tuple[str, str]  # the command-line flag that selects each role
    features: pd.DataFrame
    keys: tuple[Key | None, Key | None]  # subjects, times
