"""How a run ended, and the warning for one that diverged."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum

import numpy as np

from fastgd._core.records import Array

# A run has diverged if its final loss is this many times its initial loss and a constant prediction's.
DIVERGENCE_FACTOR = 10

_quiet = ContextVar("divergence is expected", default=False)


class Status(StrEnum):
    """How a run ended."""

    # In the order of the codes in ``records``.
    COMPLETED = "completed"  # took all its steps
    CONVERGED = "converged"  # the gradient's norm reached tol
    STOPPED = "stopped"  # by patience or a callback
    DIVERGED = "diverged"


STATUSES = tuple(Status)


class DivergenceWarning(RuntimeWarning):
    """A run's loss became infinite or NaN, or ended far above where it started."""


@contextmanager
def expecting_divergence() -> Iterator[None]:
    """Suppress ``DivergenceWarning`` in this thread only. A warning filter would affect all threads."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def overflowed(state: Array) -> bool:
    """Whether an optimizer's state is infinite. Dividing by it gives zero steps, so the loss looks stable."""
    return bool(np.isinf(state).any())


def warn_of_divergence(what: str, state: Array | None = None, advice: str | None = None) -> None:
    """Issue a ``DivergenceWarning``. ``state`` is the optimizer's state, which may explain the divergence."""
    advice = advice or "try a smaller learning rate"
    if state is not None and overflowed(state):
        advice = f"the optimizer's state overflowed {state.dtype}, so scale the data down or {advice}"
    if not _quiet.get():
        warnings.warn(f"{what}; {advice}", DivergenceWarning, stacklevel=3)
