"""The buffers of a run. NumPy allocates the rest as it goes."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._core.layout import COLUMN
from fastgd._core.records import Array


class Workspace(NamedTuple):
    gradient: Array


def aligned(size: int, dtype: Any) -> Array:
    """Uninitialised room; NumPy's own alignment will do."""
    return np.empty(size, dtype)


def workspace(layers: Array, rows: int, dtype: Any) -> Workspace:
    """Room for a model of these layers, on batches of up to ``rows``."""
    return Workspace(np.empty(layers[-1, COLUMN.stop], dtype))


def lane_workspace(layers: Array, dtype: Any) -> Workspace:
    """Room for a run in each lane, which is the gradient's last axis. Any number of lanes would do here."""
    return Workspace(np.empty((layers[-1, COLUMN.stop], 4), dtype))
