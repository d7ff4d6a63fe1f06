"""Long sums, which float32 alone would round badly."""

import numpy as np

from fastgd._core.records import Array

_SHORT = 4096


def sum_of_squares(x: Array) -> float:
    flat = x.ravel().astype(np.float64, copy=False)
    return float(flat @ flat)


def sum_over_rows(A: Array, B: Array) -> Array:
    """``A.T @ B``. For float32, it multiplies blocks of rows and adds their products in float64."""
    if A.dtype == np.float64 or len(A) <= _SHORT:
        return A.T @ B
    total = np.zeros(A.shape[1:] + B.shape[1:])
    for first in range(0, len(A), _SHORT):
        total += A[first : first + _SHORT].T @ B[first : first + _SHORT]
    return total.astype(A.dtype)
