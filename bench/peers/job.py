"""A training run in plain arrays. A peer gets our initial weights, and our batch order for free."""

from typing import NamedTuple

import numpy as np


class Job(NamedTuple):
    layers: list[tuple[np.ndarray, np.ndarray]]  # each W and b; the hidden ones use tanh
    loss: str
    lr: float  # Adam's
    X: np.ndarray
    y: np.ndarray
    epochs: int
    batches: np.ndarray | None  # row numbers, (epochs, steps, batch size); None is the full batch


def flatten(layers: list) -> np.ndarray:
    """A peer's layers in the order of fastgd's ``params``."""
    return np.concatenate([np.ravel(part) for layer in layers for part in layer])
