"""The two backends: ``fastgd.kernels`` and ``fastgd.reference``."""

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol, cast

from fastgd._core import checks
from fastgd._core.records import Array

_PACKAGES = {"numba": "fastgd.kernels", "numpy": "fastgd.reference"}
_import = functools.cache(import_module)


class Backend(Protocol):
    """What training asks of either package. The twins in ``fastgd.reference`` have the signatures."""

    aligned: Callable[[int, Any], Array]
    workspace: Callable[[Array, int, Any], Any]
    lane_workspace: Callable[[Array, Any], Any]
    fill_outputs: Callable[..., None]
    batch_loss: Callable[..., tuple[float, float]]
    batch_loss_for: Callable[..., Callable[..., tuple[float, float]]]
    shuffle: Callable[..., None]
    compile_rule: Callable[..., Any]
    apply_probe: Callable[..., int]
    apply_update: Callable[..., None]
    train_steps: Callable[..., tuple]
    train_lanes: Callable[..., None]
    descent_loop: Callable[..., Callable[..., tuple[int, int]]]


def load(name: str) -> Backend:
    """Numba is imported only when it is asked for."""
    return cast(Backend, _import(_PACKAGES[checks.one_of("backend", name, _PACKAGES)]))
