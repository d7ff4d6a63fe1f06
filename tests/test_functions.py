"""The table of functions tells the truth about each."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import approx_fprime, rosen

import fastgd
from fastgd.functions import FUNCTIONS

each = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


def places(function, count):
    low, high = np.transpose(function.region)
    return np.random.default_rng(0).uniform(low, high, (count, len(low)))


@each
def test_the_gradient_is_the_slope(function):
    for x in places(function, 20):
        slope = approx_fprime(x, lambda x: np.sum(function.f(x)))
        np.testing.assert_allclose(function.grad(x), slope, rtol=1e-5, atol=1e-4)


@each
def test_the_minimum_is_the_least_value_and_the_region_shows_it_and_the_starts(function):
    low, high = np.transpose(function.region)
    assert np.min(function.f(places(function, 10_000).T)) >= function.minimum
    for x in function.minimizers:
        assert function.f(x) == pytest.approx(function.minimum, abs=1e-11)
        assert np.all((low < x) & (x < high))
    assert np.all((low + function.spread <= function.start) & (function.start <= high - function.spread))


def test_published_values():
    assert FUNCTIONS["beale"].f((1, 1)) == 14.203125
    assert FUNCTIONS["himmelblau"].f((-0.270845, -0.923039)) == pytest.approx(181.617, abs=1e-3)
    assert FUNCTIONS["rosenbrock"].f((-1.2, 1)) == pytest.approx(rosen([-1.2, 1]))


@pytest.mark.parametrize("backend", ["numpy", pytest.param("numba", marks=pytest.mark.slow)])
@each
def test_adam_finds_the_minimum_from_the_usual_start(function, backend):
    result = fastgd.minimize(
        function.f, function.start, fastgd.Adam(0.1), function.steps, function.grad, backend=backend
    )
    assert result.value == pytest.approx(function.minimum, abs=1e-4)


def test_numba_loads_only_for_the_function_that_needs_it():
    script = """
import sys
from fastgd.functions import FUNCTIONS
FUNCTIONS["beale"].f((0, 0))
assert "numba" not in sys.modules
assert FUNCTIONS["wave"].f(0.0) == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)
