"""The errors of the elementary functions, which docs/kernels.md quotes. Run this file to print them."""

import numpy as np
import pytest
from helpers import both_packages, both_precisions
from numpy.testing import assert_array_equal

from fastgd import kernels, reference
from fastgd.kernels._products import BLAS_WIDTH

EXACT = {name: getattr(np, name) for name in ("sin", "cos", "exp", "log", "tanh")}
EXACT["sigmoid"] = lambda x: 1 / (1 + np.exp(-x))
# In units of the last place: float32, float64.
LIMITS = {
    "sin": (1, 2),
    "cos": (1, 2),
    "exp": (1.5, 1.5),
    "log": (1.5, 1.5),
    "tanh": (7, 3),
    "sigmoid": (3, 3),
}


def domain(name, dtype, count):
    """Every magnitude, the busy range near zero, and the points that are hardest for a sine."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    top = 1e14 if name in ("sin", "cos") else float(info.max) * 0.999
    sizes = np.exp(rng.uniform(np.log(float(info.smallest_subnormal)), np.log(top), count))
    turns = np.floor(np.exp(rng.uniform(0, 31, count))) * np.pi / 2
    near = [rng.uniform(-reach, reach, count) for reach in (2, 12, 110, 760)]
    x = np.concatenate([sizes, -sizes, turns, *near]).astype(dtype)
    return x[x > 0] if name == "log" else x


@both_precisions
def test_gelu_is_within_rounding_of_its_input(dtype):
    x = domain("gelu", dtype, 100_000)
    errors = abs(kernels.gelu(x) - reference.gelu(x.astype(np.float64)))
    assert (errors <= (4 if dtype == np.float32 else 24) * np.spacing(abs(x))).all()


def worst_error(name, dtype, count=100_000):
    x = domain(name, dtype, count)
    with np.errstate(all="ignore"):
        exact = EXACT[name](x.astype(np.longdouble if dtype == np.float64 else np.float64))
        found, rounded = getattr(kernels, name)(x), exact.astype(dtype)
        errors = abs(found - exact) / np.spacing(abs(rounded))
    errors[np.isinf(rounded) & (found == rounded)] = 0
    if name == "sigmoid":  # as with NumPy's formula, subnormal results may come out as zero
        errors[(exact < np.finfo(dtype).tiny) & (found == 0)] = 0
    return float(errors.max())


@both_precisions
@pytest.mark.parametrize("name", EXACT)
def test_error_in_ulp(name, dtype):
    if dtype == np.float64 and np.finfo(np.longdouble).nmant <= 52:
        pytest.skip("this platform has nothing more exact than float64")
    assert worst_error(name, dtype) <= LIMITS[name][dtype == np.float64]


def in_a_layer(x, weight=1):
    return kernels.dense_forward(np.array([weight, 0, 1, 0], x.dtype), (1, 1, 1), x[:, None])[:, 0]


def test_a_layer_s_tanh_is_as_exact():
    """With AVX-512, vectors of float32 have a formula of their own."""
    dtype = np.float32
    x = domain("tanh", dtype, 100_000)
    found, exact = in_a_layer(x), np.tanh(x.astype(np.float64))
    limit = LIMITS["tanh"][0] * np.spacing(abs(exact.astype(dtype)))
    assert (abs(found - exact) <= limit).all() and abs(found).max() == 1
    assert in_a_layer(np.array([2, -2, 0], dtype), np.finfo(dtype).max).tolist() == [1, -1, 0]


@both_precisions
@pytest.mark.parametrize("width", [1, BLAS_WIDTH])
def test_a_layer_s_tanh_saturates(width, dtype):
    """Each input reaches one unit, through weights that overflow for the largest."""
    sizes = np.array([0, 1e-9, 0.1, 3.9, 4, 9, 11, 400, 1e30, np.finfo(dtype).max], dtype)
    X = np.zeros((2 * len(sizes), width), dtype)
    X[:, 0] = [*sizes, *-sizes]
    first, last = 2 * np.eye(width + 1, width), np.eye(width + 1, 1)
    params = np.concatenate([first.ravel(), last.ravel()]).astype(dtype)
    found = kernels.dense_forward(params, (width, width, 1), X)[:, 0]
    exact = np.tanh(2 * X[:, 0].astype(np.float64).clip(-99, 99))
    np.testing.assert_allclose(found, exact, rtol=LIMITS["tanh"][0] * np.finfo(dtype).eps)
    assert (abs(found[abs(X[:, 0]) > 10]) == 1).all()


@both_packages
@both_precisions
@pytest.mark.parametrize("name", EXACT)
def test_special_values(package, name, dtype):
    x = [np.nan, np.inf, -np.inf, 0.0, -0.0]
    x += {"log": [1, -1, -1e-40], "sin": [], "cos": []}.get(name, [1000, -1000, 3e38, -3e38])
    x = np.array(x * 9, dtype)  # in whole vectors and in the tail
    with np.errstate(all="ignore"):
        expected = EXACT[name](x)
    assert_array_equal(getattr(package, name)(x), expected, strict=True)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_the_domain_of_sine_and_cosine(name):
    function = getattr(kernels, name)
    assert [function(x) for x in (1e10, -1e14)] == pytest.approx(EXACT[name]([1e10, -1e14]), rel=5e-16)
    assert np.isnan(function([1.01e14, -1e300])).all()


@both_precisions
def test_ranges_hold(dtype):
    x = domain("sin", dtype, 50_000)
    assert max(abs(function(x)).max() for function in (kernels.sin, kernels.cos, kernels.tanh)) == 1
    assert (kernels.sigmoid(x).min(), kernels.sigmoid(x).max()) == (0, 1)


@both_packages
def test_shapes_and_types(package):
    assert type(package.exp(1)) is np.float64
    assert type(package.exp(np.float32(1))) is np.float32
    assert package.exp([]).shape == (0,)
    grid = np.arange(6, dtype=np.uint8).reshape(2, 3).T
    assert package.exp(grid) == pytest.approx(np.exp(grid.astype(float)), rel=1e-15)


if __name__ == "__main__":
    for name in EXACT:
        print(name, *(f"{worst_error(name, dtype, 1_000_000):.2f}" for dtype in (np.float32, np.float64)))
