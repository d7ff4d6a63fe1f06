"""The buffers of a run. NumPy allocates the rest as it goes."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._core.layout import COLUMN
from fastgd._core.records import Array


class Workspace(NamedTuple):
    gradient: Array


def aligned(size: int, dtype: Any) -> Array:
    """An uninitialised array. NumPy's own alignment is enough for this backend."""
    return np.empty(size, dtype)


def workspace(layers: Array, rows: int, dtype: Any) -> Workspace:
    """The buffers for a model with these layers, on batches of up to ``rows``."""
    return Workspace(np.empty(layers[-1, COLUMN.stop], dtype))


def lane_workspace(layers: Array, dtype: Any) -> Workspace:
    """The buffers for one run in each lane. Lanes are the gradient's last axis; their number is arbitrary."""
    return Workspace(np.empty((layers[-1, COLUMN.stop], 4), dtype))
