"""The buffers of a run. NumPy allocates the rest as it goes."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._core.records import Array, count_parameters


class Workspace(NamedTuple):
    gradient: Array


def aligned(size: int, dtype: Any) -> Array:
    """Uninitialised room; NumPy's own alignment will do."""
    return np.empty(size, dtype)


def workspace(sizes: Array, rows: int, dtype: Any) -> Workspace:
    """Room for a network of these widths, on batches of up to ``rows``."""
    return Workspace(np.empty(count_parameters(sizes), dtype))


def lane_workspace(sizes: Array, dtype: Any) -> Workspace:
    """Room for a run in each lane, which is the gradient's last axis. Any number of lanes would do here."""
    return Workspace(np.empty((count_parameters(sizes), 4), dtype))
