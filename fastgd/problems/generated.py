"""Rows for the synthetic problems. Each distribution is fixed, and the seed only picks the sample."""

import numpy as np

from fastgd._core.records import Array
from fastgd.problems.fitting import Rows

_WORDS, _NOISY_INPUTS, _UNSCALED_INPUTS, _JOINTS = 100, 10, 8, 4
_TRUTH_SEED = 2**40  # seeds the true model's weights, and differs from any seed of rows


def _classification(X: Array, labels: Array) -> Rows:
    return X.astype(np.float32), labels.astype(np.int64)


def _regression(X: Array, y: Array) -> Rows:
    return X.astype(np.float32), y.astype(np.float32)


def _teacher(X: Array, outputs: int) -> Array:
    """The outputs of a fixed teacher network with eight tanh units, for standard normal inputs."""
    rng, inputs = np.random.default_rng(_TRUTH_SEED), X.shape[1]
    hidden = np.tanh(X @ rng.normal(0, 1.5 / inputs**0.5, (inputs, 8)) + rng.normal(0, 0.5, 8))
    return hidden @ rng.normal(0, 0.5, (8, outputs))


def spirals(size: int, seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    arm, radius = rng.integers(2, size=size), np.sqrt(rng.uniform(0.02, 1, size))
    angle = np.pi * (3 * radius + arm)
    X = 2 * radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return _classification(X + rng.normal(0, 0.1, X.shape), arm)


def checkerboard(size: int, seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.5, 1.5, (size, 2))
    return _classification(X + rng.normal(0, 0.05, X.shape), X.round().sum(axis=1) % 2)


def noisy_labels(size: int, seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((size, _NOISY_INPUTS))
    at_random = rng.random(size) < 0.3
    return _classification(X, np.where(at_random, rng.integers(3, size=size), _teacher(X, 3).argmax(axis=1)))


def rare_words(size: int, seed: int) -> Rows:
    """Word k appears in about one row in k, and rarer words have larger true weights."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(2, _WORDS + 2)
    X = rng.random((size, _WORDS)) < shares
    weights = np.random.default_rng(_TRUTH_SEED).standard_normal(_WORDS) / shares**0.25
    return _classification(X, (X - shares) @ weights > rng.logistic(size=size))


def friedman(size: int, seed: int) -> Rows:
    """Friedman #1, which uses five of ten inputs. The inputs and the target have about unit variance."""
    rng = np.random.default_rng(seed)
    X = rng.random((size, 10))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    return _regression((X - 0.5) * 12**0.5, (y + rng.standard_normal(size) - 14.4) / 5)


def robot_arm(size: int, seed: int) -> Rows:
    """The inputs are a planar arm's joint angles. The targets are the positions of its elbow and hand."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.5, 1.5, (size, _JOINTS))
    places = np.exp(1j * X.cumsum(axis=1)).cumsum(axis=1)[:, [1, -1]] / 2
    y = np.column_stack([places.real, places.imag])
    return _regression(X, y + rng.normal(0, 0.02, y.shape))


def unscaled(size: int, seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((size, _UNSCALED_INPUTS))
    y = _teacher(X, 1)[:, 0] + rng.normal(0, 0.1, size)
    return _regression(X * np.geomspace(0.1, 10, _UNSCALED_INPUTS), y)
