"""Rows for the synthetic problems. Each law is fixed, and the seed only draws other rows from it."""

import numpy as np

from fastgd._core.records import Array
from fastgd.problems.fitting import Rows

_WORDS, _NOISY_INPUTS, _UNSCALED_INPUTS, _JOINTS = 100, 10, 8, 4
_LAW = 2**40  # seeds the fixed parts, apart from any seed of rows


def _labelled(X: Array, labels: Array) -> Rows:
    return X.astype(np.float32), labels.astype(np.int64)


def _measured(X: Array, y: Array) -> Rows:
    return X.astype(np.float32), y.astype(np.float32)


def _teacher(X: Array, outputs: int) -> Array:
    """What a fixed network of eight tanh units makes of standard normal inputs."""
    law, inputs = np.random.default_rng(_LAW), X.shape[1]
    hidden = np.tanh(X @ law.normal(0, 1.5 / inputs**0.5, (inputs, 8)) + law.normal(0, 0.5, 8))
    return hidden @ law.normal(0, 0.5, (8, outputs))


def spirals(size: int, seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    arm, radius = rng.integers(2, size=size), np.sqrt(rng.uniform(0.02, 1, size))
    angle = np.pi * (3 * radius + arm)
    X = 2 * radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return _labelled(X + rng.normal(0, 0.1, X.shape), arm)


def checkerboard(size: int, seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.5, 1.5, (size, 2))
    return _labelled(X + rng.normal(0, 0.05, X.shape), X.round().sum(axis=1) % 2)


def noisy_labels(size: int, seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((size, _NOISY_INPUTS))
    at_random = rng.random(size) < 0.3
    return _labelled(X, np.where(at_random, rng.integers(3, size=size), _teacher(X, 3).argmax(axis=1)))


def rare_words(size: int, seed: int) -> Rows:
    """Word k is in about one row in k, and the rarer it is, the more it says."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(2, _WORDS + 2)
    X = rng.random((size, _WORDS)) < shares
    weights = np.random.default_rng(_LAW).standard_normal(_WORDS) / shares**0.25
    return _labelled(X, (X - shares) @ weights > rng.logistic(size=size))


def friedman(size: int, seed: int) -> Rows:
    """Friedman's first function, of five inputs among ten. Inputs and target have about unit variance."""
    rng = np.random.default_rng(seed)
    X = rng.random((size, 10))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    return _measured((X - 0.5) * 12**0.5, (y + rng.standard_normal(size) - 14.4) / 5)


def robot_arm(size: int, seed: int) -> Rows:
    """From the joints' angles to where the elbow and the hand are, in a plane."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.5, 1.5, (size, _JOINTS))
    places = np.exp(1j * X.cumsum(axis=1)).cumsum(axis=1)[:, [1, -1]] / 2
    y = np.column_stack([places.real, places.imag])
    return _measured(X, y + rng.normal(0, 0.02, y.shape))


def unscaled(size: int, seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((size, _UNSCALED_INPUTS))
    y = _teacher(X, 1)[:, 0] + rng.normal(0, 0.1, size)
    return _measured(X * np.geomspace(0.1, 10, _UNSCALED_INPUTS), y)
