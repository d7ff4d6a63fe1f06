"""Starts that descend one by one: vectors, data for each, a tolerance, and rules that are not elementwise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

import fastgd
from fastgd import LBFGS, SGD, Adam, descent, minimize, multistart
from fastgd.speed.cases.descents import decay_cost, decay_gradient, decays

both_backends = pytest.mark.parametrize("backend", ["numba", "numpy"])
STARTS = np.array([[1.0, 1.0], [-2.0, 0.5], [0.3, -1.0]])


class Uncompiled(fastgd.Optimizer):
    @staticmethod
    def rule(x, g, lr, state, constants):
        return x - lr * np.sin(g / abs(g).max()), ()


@both_backends
@pytest.mark.parametrize(
    "optimizer",
    [
        Adam([0.1, 0.01]),
        Adam(0.1, clip_norm=1, average=0.9),
        fastgd.ScheduleFreeAdamW(0.1),
        fastgd.Prodigy(1),
        fastgd.SAM(Adam(0.1)),
        LBFGS(1),
        Uncompiled(0.1),
    ],
    ids=repr,
)
def test_each_start_ends_where_minimize_does(optimizer, backend, monkeypatch):
    monkeypatch.setattr(descent, "_VARIABLES_AT_ONCE", 4)
    monkeypatch.setattr(descent.run, "MOST_STEPS_AT_ONCE", 5)
    result = multistart("himmelblau", STARTS, optimizer, 12, backend=backend)
    alone = [minimize("himmelblau", start, optimizer, 12, backend=backend) for start in STARTS]
    assert_allclose(result.x, [each.x for each in alone], rtol=1e-12)
    assert_allclose(result.value, [each.value for each in alone], rtol=1e-9, atol=1e-20)


@both_backends
@pytest.mark.parametrize("grad", [decay_gradient, None])
def test_curve_fits_agree_with_scipy(grad, backend):
    starts, x, Y = decays(4)
    result = multistart(decay_cost, starts, LBFGS(1), 100, grad, backend, args=(x,), data=(Y,), tol=1e-6)
    expected = [curve_fit(lambda x, a, b, c: a * np.exp(-b * x) + c, x, y, starts[0])[0] for y in Y]
    assert_allclose(result.x, expected, atol=1e-5)
    assert_allclose(result.value, [decay_cost(*each) for each in zip(result.x, [x] * 4, Y, strict=True)])
    assert set(result.status) == {"converged"}


def scaled_square(x, scale, centre):
    return scale * (x - centre) ** 2


@both_backends
def test_each_start_has_its_own_data_and_status(backend):
    data = [1, 0.001, 100], np.array([2.0, 3.0, 4.0])
    with pytest.warns(fastgd.DivergenceWarning, match="1 of 3 starts"):
        result = multistart(scaled_square, [0, 0, 0], SGD(0.25), 40, None, backend, data=data, tol=1e-6)
    assert result.status.tolist() == ["converged", "completed", "diverged"]
    assert_allclose(result.x[:2], [2, 3 * (1 - 0.9995**40)], rtol=1e-6)


def test_nan_in_a_starts_data_is_not_blamed_on_the_rate():
    with pytest.warns(fastgd.DivergenceWarning, match="f is nan at start 1 already"):
        multistart(scaled_square, [0, 0], SGD(0.1), backend="numpy", data=([1, 1], [1, np.nan]))


def of_logarithms(x, size):
    return np.sum(np.log(x / size) ** 2)


@both_backends
def test_numerical_gradients_follow_the_scale_of_each_start(backend):
    sizes = np.array([1.0, 1e-7])
    starts = sizes[:, None] * [2.0, 0.5]
    moved = multistart(of_logarithms, starts, SGD(1e-16), 1, None, backend, data=(sizes,)).x - starts
    assert_allclose(moved[1], -1e-16 * 2 * np.log([2, 0.5]) / starts[1], rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": np.ones(3)}, "data must be a tuple"),
        ({"data": (np.ones(2),)}, r"each of 3 starts; got shape \(2,\)"),
        ({"optimizer": SGD([1, 2, 3])}, "3 rates but a start has 2 variables"),
        ({"starts": np.ones((2, 2, 2))}, "starts must have shape"),
        ({"starts": np.ones((2, 3))}, "takes 2 variables, but each start has 3"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        multistart(**{"f": "bowl", "starts": STARTS, "optimizer": SGD(0.1)} | options)


@both_backends
def test_forgotten_data_is_named(backend):
    starts, x, _ = decays(3)
    message = r"f takes \(p, x, y\), but was called with x and 1 value from args: missing .* 'y'.* data="
    with pytest.raises(ValueError, match=message):
        multistart(decay_cost, starts, SGD(0.1), grad=decay_gradient, backend=backend, args=(x,))


@both_backends
def test_a_gradient_that_does_not_take_the_data_is_named(backend):
    with pytest.raises(ValueError, match=r"grad takes \(x\), .* and 1 from data: too many"):
        multistart(lambda x, a: a * x * x, [1, 2], SGD(0.1), 1, lambda x: 2 * x, backend, data=([1.0, 2.0],))


def test_a_type_error_inside_the_function_is_not_blamed_on_its_arguments():
    with pytest.raises(TypeError, match="has no len"):
        multistart(lambda x, a=0: len(None), [1, 2], SGD(0.1), backend="numpy")
