"""An online learner as a good Numba programmer would write it: tanh, squared error and Adam.

It allocates nothing in its loop, lets LLVM reorder sums, and keeps all parameters in one flat vector.
"""

import numpy as np
from numba import njit

from fastgd._core.records import Array

_FLAGS = {"fastmath": True, "error_model": "numpy"}


@njit(inline="always", **_FLAGS)
def _adam(params: Array, gradient: Array, m: Array, v: Array, rate: float, unbias: float) -> None:
    real = params.dtype.type
    for i in range(len(params)):
        m[i] = real(0.9) * m[i] + real(0.1) * gradient[i]
        v[i] = real(0.999) * v[i] + real(0.001) * gradient[i] * gradient[i]
        params[i] -= real(rate) * m[i] / (np.sqrt(v[i]) * real(unbias) + real(1e-8))


@njit(**_FLAGS)
def with_loops(params: Array, sizes: Array, X: Array, Y: Array, lr: float) -> None:
    """X and Y have a batch for each step."""
    real, rows, last = params.dtype.type, X.shape[1], len(sizes) - 1
    gradient, m, v = np.zeros_like(params), np.zeros_like(params), np.zeros_like(params)
    A, D = np.zeros((last + 1, sizes.max()), params.dtype), np.zeros((last + 1, sizes.max()), params.dtype)
    decay1 = decay2 = 1.0
    for step in range(len(X)):
        gradient[:] = 0
        for row in range(rows):
            for j in range(sizes[0]):
                A[0, j] = X[step, row, j]
            start = 0
            for layer in range(last):
                inputs, width, a, z = sizes[layer], sizes[layer + 1], A[layer], A[layer + 1]
                b = params[start + inputs * width :]
                for j in range(width):
                    z[j] = b[j]
                for k in range(inputs):
                    w, factor = params[start + k * width :], a[k]
                    for j in range(width):
                        z[j] += factor * w[j]
                for j in range(width if layer < last - 1 else 0):
                    z[j] = np.tanh(z[j])
                start += (inputs + 1) * width
            for j in range(sizes[last]):
                D[last, j] = (A[last, j] - Y[step, row, j]) * real(2 / (rows * sizes[last]))
            for layer in range(last - 1, -1, -1):
                inputs, width, a, d = sizes[layer], sizes[layer + 1], A[layer], D[layer + 1]
                start -= (inputs + 1) * width
                for k in range(inputs):
                    w, g = params[start + k * width :], gradient[start + k * width :]
                    factor, total = a[k], real(0)
                    for j in range(width):
                        g[j] += factor * d[j]
                        total += w[j] * d[j]
                    D[layer, k] = total * (real(1) - factor * factor)
                g = gradient[start + inputs * width :]
                for j in range(width):
                    g[j] += d[j]
        decay1, decay2 = decay1 * 0.9, decay2 * 0.999
        _adam(params, gradient, m, v, lr / (1 - decay1), 1 / np.sqrt(1 - decay2))


@njit(**_FLAGS)
def with_blas(params: Array, sizes: Array, X: Array, Y: Array, lr: float) -> None:
    """The same, with ``np.dot`` for the products."""
    real, rows, last = params.dtype.type, X.shape[1], len(sizes) - 1
    gradient, m, v = np.zeros_like(params), np.zeros_like(params), np.zeros_like(params)
    A, D = [[np.zeros((rows, width), params.dtype) for width in sizes] for _ in range(2)]
    W, G, start = [], [], 0
    for layer in range(last):
        shape = sizes[layer] + 1, sizes[layer + 1]
        W.append(params[start : start + shape[0] * shape[1]].reshape(shape))
        G.append(gradient[start : start + shape[0] * shape[1]].reshape(shape))
        start += shape[0] * shape[1]
    decay1 = decay2 = 1.0
    for step in range(len(X)):
        A[0] = X[step]
        for layer in range(last):
            z, b = np.dot(A[layer], W[layer][:-1], A[layer + 1]), W[layer][-1]
            for row in range(rows):
                for j in range(len(b)):
                    z[row, j] = np.tanh(z[row, j] + b[j]) if layer < last - 1 else z[row, j] + b[j]
        d, z = D[last], A[last]
        for row in range(rows):
            for j in range(sizes[last]):
                d[row, j] = (z[row, j] - Y[step, row, j]) * real(2 / (rows * sizes[last]))
        for layer in range(last - 1, -1, -1):
            a, d, of_biases = A[layer], D[layer + 1], G[layer][-1]
            np.dot(a.T, d, G[layer][:-1])
            of_biases[:] = 0
            for row in range(rows):
                for j in range(len(of_biases)):
                    of_biases[j] += d[row, j]
            if layer:
                below = np.dot(d, W[layer][:-1].T, D[layer])
                for row in range(rows):
                    for j in range(sizes[layer]):
                        below[row, j] *= real(1) - a[row, j] * a[row, j]
        decay1, decay2 = decay1 * 0.9, decay2 * 0.999
        _adam(params, gradient, m, v, lr / (1 - decay1), 1 / np.sqrt(1 - decay2))
