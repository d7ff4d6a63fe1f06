"""``minimize`` and ``multistart`` on users' own functions."""

import math
import types
from dataclasses import dataclass

import numba
import numpy as np
import pytest
import scipy.special
from helpers import LINE_X, LINE_Y
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

import fastgd
from fastgd import SGD, Adam, descent, kernels, minimize, multistart
from fastgd._core.threads import Halted
from fastgd.descent.landscape import Form, Landscape
from fastgd.functions import FUNCTIONS, rosenbrock, rosenbrock_gradient, wave, wave_slope

CENTRE = 1.0


def bowl(x, floor=0.0):
    return x * x + floor


def line_cost(w, x, y):
    return kernels.line_ssr(x, y, w[0], w[1])


def line_gradient(w, x, y):
    return kernels.line_ssr_grad(x, y, w[0], w[1])[1:]


LINE = (np.array(LINE_X), np.array(LINE_Y))


@pytest.mark.parametrize("grad", [line_gradient, None])
def test_an_objective_with_its_data_as_arguments(backend, grad):
    result = minimize(line_cost, [0, 0], SGD([1e-5, 1e-2]), 1000, grad, backend=backend, args=LINE)
    assert result.x == approx([1.30271047, -17.98505730], abs=1e-7)
    assert (result.path.shape, len(result.history["loss"])) == ((1001, 2), 1000)


def test_tol(backend):
    result = minimize(wave, 0, SGD(0.2), 1000, wave_slope, 1e-6, backend)
    assert result.status == "converged"
    assert abs(wave_slope(result.x)) <= 1e-6 < abs(wave_slope(result.path[-2]))
    assert minimize(wave, 0, SGD(1e-300), tol=1e-6, backend=backend).status == "completed"


def test_no_steps(backend):
    result = minimize(wave, 2, SGD(0.2), 0, backend=backend)
    assert (result.x, result.value, result.path.tolist()) == (2, approx(wave(2)), [2])


def test_integer_starts_and_the_callers_arrays(backend):
    start = np.zeros(2)
    ends = [minimize(rosenbrock, x0, Adam(0.1), 20, backend=backend).x for x0 in (start, [0, 0], [[0], [0]])]
    assert_array_equal(ends, [ends[0]] * 3)
    assert minimize(wave, 3, SGD(0.1), backend=backend).x == minimize(wave, 3.0, SGD(0.1), backend=backend).x
    ends = [multistart(wave, x0, SGD(0.1), backend=backend).x for x0 in (start, np.zeros((2, 1), np.uint8))]
    assert_array_equal(*ends)
    assert not start.any()


def test_the_length_of_a_stretch_changes_nothing(backend, monkeypatch):
    def run():
        starts, rates = np.linspace(-8, 8, 37), np.linspace(0.01, 0.3, 37)
        many = multistart(wave, starts, Adam(rates), 9, backend=backend)
        one = minimize(rosenbrock, [-1, 1], Adam(0.1), 30, backend=backend)
        return np.r_[many.x, many.value, one.path.ravel(), one.values]

    expected = run()
    monkeypatch.setattr(descent.run, "MOST_STEPS_AT_ONCE", 2)
    monkeypatch.setattr(descent, "_VARIABLES_AT_ONCE", 5)
    assert_array_equal(run(), expected)


def test_each_start_is_a_descent_of_its_own(backend):
    starts, optimizer = np.linspace(-8, 8, 19), Adam(0.1, clip_norm=0.5)
    expected = [minimize(wave, start, optimizer, 30, wave_slope, backend=backend).x for start in starts]
    assert_allclose(multistart(wave, starts, optimizer, 30, wave_slope, backend).x, expected, atol=1e-13)


def test_growth_that_is_still_finite_is_divergence(backend):
    with pytest.warns(fastgd.DivergenceWarning):
        result = minimize(line_cost, [0, 0], SGD(1e-4), 15, backend=backend, args=LINE)
    assert (result.status, math.isfinite(result.value)) == ("diverged", True)


@pytest.mark.parametrize("floor", [0.0, -1e6, 1e6])
def test_divergence_does_not_depend_on_the_level_of_f(backend, floor):
    options = {"backend": backend, "args": (floor,)}
    assert minimize(bowl, 1e-15, Adam(0.01), 5, **options).status == "completed"
    assert not multistart(bowl, [1e-15, 1e-4], Adam(0.01), 5, **options).diverged.any()
    for steps in (15, 2000):
        with pytest.warns(fastgd.DivergenceWarning, match="1 of 2 starts"):
            result = multistart(bowl, [1, 1], SGD([0.1, 2]), steps, **options)
        assert result.status.tolist() == ["completed", "diverged"]
        with pytest.warns(fastgd.DivergenceWarning):
            assert minimize(bowl, 1, SGD(2), steps, **options).status == "diverged"


def test_changed_variables_are_seen(backend, monkeypatch):
    shift, table, settings = 0.0, np.zeros(1), types.ModuleType("settings")
    settings.offset = 0.0

    def helper():
        return CENTRE + shift

    def f(x):
        return (x - helper() - table[0] - settings.offset) ** 2

    def end():
        x = minimize(f, 0, SGD(0.5), 2, backend=backend).x
        assert multistart(f, [0], SGD(0.5), 2, backend=backend).x == approx([x])
        return x

    assert end() == approx(1)
    monkeypatch.setitem(globals(), "CENTRE", 2.0)
    assert end() == approx(2)
    shift = 1.0
    assert end() == approx(3)
    table[0] = 1
    assert end() == approx(4)
    settings.offset = 1.0
    assert end() == approx(5)


@pytest.mark.parametrize(
    "f",
    [
        np.cos,
        math.cos,
        kernels.cos,
        numba.njit(lambda x: np.cos(x)),
        eval("lambda x: cos(x)", {"cos": np.cos}),
    ],
)
def test_kinds_of_function(backend, f):
    assert multistart(f, [2, 4], SGD(0.5), backend=backend).x == approx([np.pi] * 2)


@dataclass(frozen=True)
class Settings:
    centres: list


SETTINGS = Settings([0.0])


def recursive(x, depth=1):
    return recursive(x, depth - 1) if depth else x * x


def importing(x):
    import operator

    return operator.mul(x, x)


@pytest.mark.parametrize("entry", [minimize, multistart])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: scipy.special.logsumexp([x, -x]),
        lambda x: (x - SETTINGS.centres[0]) ** 2,
        recursive,
        importing,
    ],
)
def test_a_function_that_numba_cannot_compile(entry, f):
    with pytest.raises(ValueError, match='backend="numpy"') as caught:
        entry(f, 1.0, SGD(0.5), 20)
    assert len(str(caught.value)) < 250
    assert entry(f, 1.0, SGD(0.5), 20, backend="numpy").x == approx(0, abs=1e-5)


def test_mistakes_in_the_functions(backend):
    with pytest.raises(IndexError):
        minimize(rosenbrock, [1.0], SGD(0.1), backend=backend)
    with pytest.raises(ValueError, match="one number for each entry"):
        minimize(rosenbrock, [1, 2, 3], SGD(0.1), grad=rosenbrock_gradient, backend=backend)
    with pytest.raises(ValueError, match="f is inf at x0"):
        minimize(rosenbrock, [1e200, 0], SGD(0.1), backend=backend)


@pytest.mark.parametrize("entry", [minimize, multistart])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": [0, np.nan]}, "(x0|starts) has NaN in row 1"),
        ({"start": np.ma.array([0, 1], mask=[0, 1])}, "(x0|starts) has a masked value in row 1"),
        ({"start": []}, "(x0|starts) has no rows"),
        ({"start": np.zeros((2, 2, 2))}, "(x0|starts) must have shape"),
        ({"start": "3"}, "(x0|starts) must hold real numbers"),
        ({"steps": -1}, "steps must be a whole number of at least 0"),
        ({"optimizer": "adam"}, "optimizer must be an instance such as"),
        ({"optimizer": SGD([1, 2, 3])}, "lr has 3 rates but there are 1"),
        ({"f": 3}, "f must be a function"),
        ({"grad": 3}, "grad must be a function"),
        ({"args": [1]}, "args must be a tuple"),
        ({"backend": "jax"}, "backend must be one of numba, numpy"),
    ],
)
def test_bad_arguments(backend, entry, change, message):
    options = {"f": wave, "start": 1, "optimizer": SGD(0.1), "backend": backend} | change
    with pytest.raises(ValueError, match=message):
        entry(options.pop("f"), options.pop("start"), **options)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_by_name(backend, name):
    function = FUNCTIONS[name]
    named = minimize(name.title(), function.start, Adam(0.01), 20, backend=backend)
    assert_array_equal(
        named.path, minimize(function.f, function.start, Adam(0.01), 20, function.grad, None, backend).path
    )
    with pytest.raises(ValueError, match="each start has 3"):
        minimize(name, [1, 2, 3], Adam(0.01), backend=backend)


def test_a_halted_landscape_gives_no_values(backend):
    """Its loop leaves them unwritten, and the choice of differences would go on with whatever was there."""
    landscape = Landscape(wave, None, (), 1, Form(False), backend, halt=np.ones(1, np.uint8))
    with pytest.raises(Halted):
        landscape.values(np.zeros(3))
