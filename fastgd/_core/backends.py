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
    """What training needs from either backend. See ``fastgd.reference`` for the signatures."""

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
    assemble_learner: Callable[..., Any]


def load(name: str) -> Backend:
    """Import a backend by name, so that Numba is loaded only when it is needed."""
    return cast(Backend, _import(_PACKAGES[checks.one_of("backend", name, _PACKAGES)]))


def learner_on(backend: str) -> Callable[..., Any]:
    """Make a backend's ``learner`` function. Its body is in a higher layer, and is imported on first use."""

    def learner(
        model: Any, optimizer: Any, inputs: int | None = None, outputs: int | None = None, rows: int = 1,
        seed: int = 0, *, dtype: Any = None,
    ) -> Any:  # fmt: skip
        """A model, an optimizer and their workspace, for ``forward``, ``backward``, ``loss`` and ``step``.

        Make it in Python, and pass it to your own ``@njit`` function, where those calls allocate nothing.

        inputs, outputs: the number of columns of X and of the outputs. A ``Transformer`` needs neither.
        rows: the largest number of rows that one call of ``forward`` will be given.
        seed: fixes the initial weights, as in ``train``.
        dtype: float64 or float32. The default is float32 for a ``Transformer``, and otherwise float64.

        ``learner.params`` and ``learner.gradient`` are flat, and may be changed in place.
        ``learner.averaged`` holds the averaged weights if the optimizer keeps any, and is otherwise
        the same array as ``params``.
        """
        make = _import("fastgd.training.learner").make_learner
        return make(backend, model, optimizer, inputs, outputs, rows, seed, dtype)

    return learner
