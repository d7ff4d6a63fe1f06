"""Initialising scikit-learn's weights, packing them into a flat vector, and computing outputs from them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fastgd._core.layout import Layout
from fastgd._core.records import Array
from fastgd.models import base
from fastgd.training import sparse


def initial_params(sizes: Sequence[int], activation: str, random: np.random.RandomState) -> Array:
    """Glorot-uniform weights and biases: for one ``random_state``, the ones that scikit-learn draws."""
    gain = 2 if activation == "sigmoid" else 6
    layers = [(math.sqrt(gain / (inputs + width)), (inputs + 1) * width) for inputs, width in pairwise(sizes)]
    return np.concatenate([random.uniform(-bound, bound, count) for bound, count in layers])


def packed(coefs: Sequence[Any], intercepts: Sequence[Any], sizes: Sequence[int]) -> Array:
    """The flat vector of these layers, which a user may have edited."""
    found = [np.shape(W) for W in coefs], [np.shape(b) for b in intercepts]
    needed = list(pairwise(sizes)), [(width,) for width in sizes[1:]]
    for name, shapes, right in zip(("coefs_", "intercepts_"), found, needed, strict=True):
        if shapes != right:
            raise ValueError(f"{name} has shapes {shapes}, but hidden_layer_sizes and the data need {right}")
    params = np.concatenate(
        [np.ravel(part) for layer in zip(coefs, intercepts, strict=True) for part in layer]
    )
    if not np.isfinite(params).all():
        raise ValueError("coefs_ or intercepts_ holds NaN or infinity")
    return params


def outputs(layout: Layout, params: Array, X: Any) -> Array:
    """The last layer's values for checked rows, dense or sparse."""
    if isinstance(X, sparse.SparseRows):
        return sparse.outputs(layout, params, X)
    return base.outputs("numba", layout, params, X)
