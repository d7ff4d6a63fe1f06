"""The public kernels inside users' own compiled functions."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_close, run_code
from numba import njit

from fastgd import kernels, reference

pytestmark = pytest.mark.slow  # each caller compiles a kernel of its own

rng = np.random.default_rng(0)
X, y, w, PARAMS = (rng.normal(size=shape) for shape in ((37, 3), 37, 3, 11))
SIZES = (3, 2, 1)


@njit(nogil=True)
def line(x, y):
    surface = kernels.line_ssr_surface(x, y, np.arange(3), np.ones(2))
    return kernels.line_ssr(x, y, 2, intercept=1), kernels.line_ssr_grad(x, y, 2, 1), surface


@njit(nogil=True)
def matrix(X, y, w):
    return kernels.ssr(X, y, w), kernels.ssr_grad(X, y, w)


@njit(nogil=True)
def network(params, sizes, X, y, activation):
    outputs = kernels.dense_forward(params, sizes, X, activation)
    return outputs, kernels.dense_backward(params, sizes, X, y, activation=activation)


@njit
def elementary(x):
    return kernels.sin(x), kernels.cos(x), kernels.exp(x), kernels.log(x), kernels.tanh(x), kernels.sigmoid(x)


def flat(result):
    return np.concatenate([flat(part) for part in result]) if isinstance(result, tuple) else np.ravel(result)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (line, (X[:, 0].copy(), y)),
        (line, (X[::-1, 0], y[:, None].astype(np.float32))),
        (line, (np.uint8([1]), np.uint8([32]))),
        (matrix, (X, y, w)),
        (matrix, (np.asfortranarray(X > 0), y[:, None], np.arange(3))),
        (network, (PARAMS, SIZES, X, y, "relu")),
        (network, (PARAMS, np.int32(SIZES), np.asfortranarray(X, np.float32), y[:, None], "sigmoid")),
        (elementary, (3,)),
        (elementary, (np.float32(1000),)),
        (elementary, (abs(X).T,)),
    ],
)
def test_the_same_as_from_python(function, arguments):
    np.testing.assert_array_equal(flat(function(*arguments)), flat(function.py_func(*arguments)))


def test_the_default_activation_and_a_literal_one():
    @njit
    def passes(params, X, y):
        forward = kernels.dense_forward(params, (3, 2, 1), X), kernels.dense_forward(params, SIZES, X, "relu")
        return forward, kernels.dense_backward(params, SIZES, X, y)

    forward = reference.dense_forward(PARAMS, SIZES, X), reference.dense_forward(PARAMS, SIZES, X, "relu")
    assert_close(
        flat(passes(PARAMS, X, y)), flat((forward, reference.dense_backward(PARAMS, SIZES, X, y))), float
    )


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (line, (y[1:], y), "same number of rows"),
        (line, (y[:0], y[:0]), "at least one"),
        (line, (X[::-1, 0], X.astype(np.float32)), r"shape \(n,\) or \(n, 1\)"),
        (matrix, (X, y[1:], w), "same number of rows"),
        (matrix, (X[:0], y[:0], w), "must not be empty"),
        (matrix, (X, y, w[1:]), "one entry for each column"),
        (network, (PARAMS[1:], SIZES, X, y, "relu"), "params must hold exactly"),
        (network, (PARAMS, (3, 2**62, 1), X, y, "relu"), "params must hold exactly"),
        (network, (PARAMS, (3, -2, 1), X, y, "relu"), "at least 1"),
        (network, (PARAMS, (2, 2, 1), X, y, "relu"), r"sizes\[0\] columns"),
        (network, (PARAMS, SIZES, X[:0], y, "relu"), "X must have rows"),
        (network, (PARAMS, SIZES, X, y[1:], "relu"), "d_outputs must have shape"),
        (network, (PARAMS, SIZES, X, y, "gelu"), "activation must be one of"),
        (network, (PARAMS, SIZES, X, y, 4), "activation must be one of"),
    ],
)
def test_shapes_are_checked(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)


def test_nan_reaches_the_result():
    spoiled = np.where(np.arange(37) == 17, np.nan, y)
    assert np.isnan(flat((line(y, spoiled), matrix(X, spoiled, w)))).all()


def test_from_threads():
    def everything(scale):
        return flat(
            (line(y * scale, y), matrix(X * scale, y, w), network(PARAMS, SIZES, X * scale, y, "tanh"))
        )

    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(everything, range(64))), list(map(everything, range(64))))


USER_MODULE = """
import numpy as np
from numba import njit, prange
from fastgd import kernels as k

def everything(X, y):
    x, params, sizes = X[0], np.full(200 * 200 + 200, 1e-3), (200, 200)
    lines = k.line_ssr(x, x, 2, 1) + k.line_ssr_grad(x, x, 2, 1)[1] + k.line_ssr_surface(x, x, y, y)[0, 0]
    dense = k.dense_forward(params, sizes, X)[0, 0] + k.dense_backward(params, sizes, X, X, "relu")[0]
    functions = k.sin(x[0]) + k.cos(x[0]) + k.exp(x[0]) + k.log(x[0]) + k.tanh(x[0]) + k.sigmoid(x)[0]
    return lines + dense + functions + k.ssr(X, y, x) + k.ssr_grad(X, y, x)[1][0]

cached = njit(cache=True)(everything)

@njit(parallel=True)
def spread(stack, y):
    out = np.empty(len(stack))
    for i in prange(len(stack)):
        out[i] = cached(stack[i], y)
    return out

stack, y = np.random.default_rng(0).uniform(1, 2, (8, 50, 200)), np.ones(50)
"""


def test_cached_and_parallel(tmp_path):
    """In other processes, since Numba's own threads would make this one unsafe to fork."""
    (tmp_path / "mine.py").write_text(USER_MODULE)
    first = "from mine import *; print(cached(stack[0], y), len(cached.stats.cache_hits))"
    second = f"{first}; assert np.allclose(spread(stack, y), [everything(X, y) for X in stack], 1e-14, 0)"
    (value, hits), (again, later_hits) = (run_code(code, cwd=tmp_path).split() for code in (first, second))
    assert (again, hits, later_hits) == (value, "0", "1")
