"""Seeded (X, y) pairs of any number of rows."""

from typing import Any

import numpy as np

from fastgd._core.records import Array
from fastgd.problems import language
from fastgd.problems.on_tokens import shifted

Pair = tuple[Array, Array]


def normal(shape: Any, dtype: Any = np.float64, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, dtype)


def line(rows: int) -> Pair:
    x, y = normal(rows), normal(rows, seed=1)
    y += 3 * x + 1
    return x, y


def plane(rows: int, columns: int = 20, dtype: Any = np.float64) -> Pair:
    X = normal((rows, columns), dtype)
    return X, X @ normal(columns, dtype, seed=1) + 0.1 * normal(rows, dtype, seed=2)


def curves(rows: int) -> Pair:
    """Four smooth outputs of four inputs."""
    X = normal((rows, 4), np.float32)
    return X, np.tanh(X @ normal((4, 4), np.float32, seed=1))


def circles(rows: int, dtype: Any = np.float32) -> Pair:
    """A ring around a disc, distributed as in the ``circles`` problem."""
    X = 0.1**0.5 * normal((rows, 2))
    radius = np.hypot(*X.T)
    return X.astype(dtype), (radius > np.median(radius)).astype(np.intp)


def digits(rows: int, dtype: Any = np.float32) -> Pair:
    """Pixels between 0 and 1. The 1,797 images repeat when more are asked for."""
    from sklearn.datasets import load_digits  # slow to import, and most cases don't need it

    X, y = load_digits(return_X_y=True)
    return np.resize((X / 16).astype(dtype), (rows, X.shape[1])), np.resize(y, rows)


def tokens(rows: int) -> Pair:
    """Sequences of 32 tokens, with the next token at each position as the target."""
    return shifted(language.sequences(rows, 33, np.random.default_rng(0)))
