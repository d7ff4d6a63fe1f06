"""Convert the arguments that compiled callers pass to public kernels, at no cost if they need no change."""

from typing import Any

import numpy as np
from numba import types

from fastgd._core.records import FUSED_ACTIVATIONS, Array
from fastgd.kernels import _jit


def precision(a: Array, b: Array) -> Any:
    """float32 if both are, otherwise float64."""


def vector(x: Array, dtype: Any) -> Any:
    """C-ordered and flat, from a flat array or a column."""


def matrix(X: Array, dtype: Any) -> Any:
    """C-ordered rows by columns; a flat array is one column."""


def widths(sizes: Any) -> Any:
    """An array of layer widths, from a tuple or an array."""


def activation_code(activation: Any) -> Any:
    """An activation's position in FUSED_ACTIVATIONS."""


def _is_clean(x: Any, ndim: int, dtype: Any) -> bool:
    return x.ndim == ndim and x.layout == "C" and x.dtype == dtype


@_jit.by_type(precision)
def _precision(a: Any, b: Any) -> Any:
    dtype = np.float32 if a.dtype == b.dtype == types.float32 else np.float64
    return lambda a, b: dtype


@_jit.by_type(vector)
def _vector(x: Any, dtype: Any) -> Any:
    def convert(x: Array, dtype: Any) -> Array:
        if x.size != len(x):
            raise ValueError("expected an array of shape (n,) or (n, 1)")
        return x.ravel().astype(dtype)

    return (lambda x, dtype: x) if _is_clean(x, 1, dtype.dtype) else convert


@_jit.by_type(matrix)
def _matrix(X: Any, dtype: Any) -> Any:
    def convert(X: Array, dtype: Any) -> Array:
        if X.ndim > 2:
            raise ValueError("expected an array of shape (rows, columns)")
        return X.ravel().astype(dtype).reshape((len(X), X.shape[-1] if X.ndim == 2 else 1))

    return (lambda X, dtype: X) if _is_clean(X, 2, dtype.dtype) else convert


@_jit.by_type(widths)
def _widths(sizes: Any) -> Any:
    if isinstance(sizes, types.Array) and _is_clean(sizes, 1, types.intp):
        return lambda sizes: sizes
    return lambda sizes: np.array([np.intp(size) for size in sizes])


@_jit.by_type(activation_code)
def _activation_code(activation: Any) -> Any:
    message = f"activation must be one of {', '.join(FUSED_ACTIVATIONS)}"

    def from_name(activation: str) -> int:
        for code in range(len(FUSED_ACTIVATIONS)):
            if FUSED_ACTIVATIONS[code] == activation:
                return code
        raise ValueError(message)

    def from_code(activation: int) -> int:
        if not 0 <= activation < len(FUSED_ACTIVATIONS):
            raise ValueError(message)
        return activation

    return from_code if isinstance(activation, types.Integer) else from_name
