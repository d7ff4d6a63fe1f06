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
    assemble_learner: Callable[..., Any]


def load(name: str) -> Backend:
    """Numba is imported only when it is asked for."""
    return cast(Backend, _import(_PACKAGES[checks.one_of("backend", name, _PACKAGES)]))


def learner_on(backend: str) -> Callable[..., Any]:
    """A backend's ``learner``. Models and optimizers lie above the backends, so its body is found by name."""

    def learner(
        model: Any, optimizer: Any, inputs: int | None = None, outputs: int | None = None, rows: int = 1,
        seed: int = 0, *, dtype: Any = None,
    ) -> Any:  # fmt: skip
        """A model, an optimizer and their workspace, for ``forward``, ``backward``, ``loss`` and ``step``.

        Make it in Python, and pass it to your own ``@njit`` function, where those calls allocate nothing.

        inputs, outputs: the widths of X and of the outputs. A ``Transformer`` knows its own.
        rows: the most that one call of ``forward`` is given.
        seed: fixes the initial weights, as in ``train``.
        dtype: float64 or float32. The default is float32 for a ``Transformer``, and otherwise float64.

        ``learner.params`` and ``learner.gradient`` are flat, and may be changed in place.
        ``learner.averaged`` has the weights to keep if the optimizer averages them, and else is ``params``.
        """
        make = _import("fastgd.training.learner").make_learner
        return make(backend, model, optimizer, inputs, outputs, rows, seed, dtype)

    return learner
