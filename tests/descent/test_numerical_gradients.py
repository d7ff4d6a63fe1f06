"""A numerical gradient follows each coordinate's scale, and stays inside the domain of f."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import fastgd
from fastgd import SGD, Adam, DivergenceWarning, Momentum, minimize, multistart


def x_log_x(x, edge=0.0, side=1.0):
    return side * (x - edge) * np.log(side * (x - edge))


def x_log_x_slope(x, edge=0.0, side=1.0):
    return side * (np.log(side * (x - edge)) + 1)


def guarded_x_log_x(x):
    if x <= 0:
        raise ValueError("x must be positive")
    return x * math.log(x)


@pytest.mark.parametrize("f", [x_log_x, lambda x: x * math.log(x), guarded_x_log_x])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_starts_near_the_edge_of_the_domain(backend, f, dtype):
    starts = np.array([1e-6, 1e-30, 7e-6, 0.9], dtype)
    ends = [minimize(f, start, SGD(0.01), 500, backend=backend).x for start in starts]
    assert_allclose(ends, 1 / math.e, rtol=1e-4)
    assert_allclose(multistart(f, starts, SGD(0.01), 500, backend=backend).x, 1 / math.e, rtol=1e-4)


@pytest.mark.parametrize(("edge", "side", "gap"), [(0.0, 1.0, 1e-6), (1.0, -1.0, 1e-10), (1e4, 1.0, 1e-3)])
@pytest.mark.parametrize("average", [None, 0.9])
def test_the_path_from_an_edge_is_that_of_the_exact_gradient(backend, edge, side, gap, average):
    start, optimizer = edge + side * gap, SGD(0.01, average=average)
    found, exact = (
        minimize(x_log_x, start, optimizer, 500, grad, backend=backend, args=(edge, side))
        for grad in (None, x_log_x_slope)
    )
    assert_allclose(found.path, exact.path, rtol=0, atol=1e-5)


@pytest.mark.parametrize("log", [np.log, math.log])
def test_a_descent_from_afar_to_a_minimum_at_the_edge(backend, log):
    def barrier(x):
        return x - 1e-8 * log(x)

    optimizer = SGD(lambda step: max(0.5 ** (step + 1), 5e-9) if step < 26 else 5e-9)
    result = minimize(barrier, 1.0, optimizer, 200, tol=1e-6, backend=backend)
    assert (result.status, result.x) == ("converged", approx(1e-8, rel=1e-5, abs=0))
    assert_allclose(multistart(barrier, [1.0, 1.0], optimizer, backend=backend).x, 1e-8, rtol=1e-5)


TIMES = np.linspace(0, 4e8, 50)
DECAY = (TIMES, 2 * np.exp(-5e-9 * TIMES) + 0.5)


def decay_cost(p, x, y):
    return np.mean((p[0] * np.exp(-p[1] * x) + p[2] - y) ** 2)


def decay_gradient(p, x, y):
    fall = np.exp(-p[1] * x)
    twice = 2 * (p[0] * fall + p[2] - y)
    return np.array([np.mean(twice * fall), -np.mean(twice * p[0] * x * fall), np.mean(twice)])


@pytest.mark.parametrize("start", [(1, 1e-8, 0), (1, 0, 0), (0, 1e-8, 0), (1, -1e-9, 1)])
def test_coordinates_of_very_different_scales(backend, start):
    found, exact = (
        minimize(decay_cost, start, Adam([0.05, 5e-10, 0.05]), 1500, grad, backend=backend, args=DECAY)
        for grad in (None, decay_gradient)
    )
    assert_allclose(exact.x, [2, 5e-9, 0.5], rtol=0.02)
    assert_allclose(found.x, exact.x, rtol=1e-4)


def scaled_cosh(x, scales):
    return np.sum(np.cosh(x / scales - 1))


@pytest.mark.parametrize("start", [0.0, 1e-20, -1.0], ids=["zero", "near zero", "across zero"])
def test_any_scale_at_and_around_zero(backend, start):
    scales = np.array([1e-12, 1e-6, 1, 1e6, 1e12])
    optimizer, options = SGD(0.2 * scales**2), {"backend": backend, "args": (scales,)}
    found = minimize(scaled_cosh, start * scales, optimizer, **options)
    exact = minimize(
        scaled_cosh, start * scales, optimizer, grad=lambda x, s: np.sinh(x / s - 1) / s, **options
    )
    assert_allclose(found.path / scales, exact.path / scales, atol=1e-3)
    assert_allclose(found.x, scales, rtol=1e-5)


def test_a_start_on_the_edge_takes_a_one_sided_difference(backend):
    def f(x):
        return x**1.5 - 3 * x

    result = minimize(f, 0.0, SGD(0.5), backend=backend)
    assert (result.path[1], result.x) == (approx(1.5, rel=1e-4), approx(4))
    assert_allclose(multistart(f, [0, 1], SGD(0.5), backend=backend).x, 4)


def root(x):
    return np.sqrt(x) if x < 1 else x


def test_where_there_is_no_slope_the_numerical_gradient_is_named(backend):
    with pytest.raises(ValueError, match="numerical gradient can't be taken at x0"):
        minimize(root, 0.0, SGD(0.1), backend=backend)
    with pytest.warns(DivergenceWarning, match="numerical gradient can't be taken after step 2") as caught:
        minimize(root, 4.0, SGD(16, clip_value=0.125), backend=backend)
    with pytest.warns(DivergenceWarning, match="1 of 2 starts.*numerical gradient") as more:
        multistart(root, [0.0, 9.0], SGD(0.001), backend=backend)
    assert not any("learning rate" in str(warning.message) for warning in (*caught, *more))


@pytest.mark.parametrize(("f", "start"), [(x_log_x, 2.0), (lambda x: np.exp(x * x), 1.0)])
def test_a_rate_that_is_too_high_is_still_blamed(backend, f, start):
    for entry in (minimize, multistart):
        with pytest.warns(DivergenceWarning, match="try a smaller learning rate"):
            entry(f, start, SGD(5), backend=backend)


@pytest.mark.parametrize("f", [lambda x: (x - 3) ** 2 + 1000, abs], ids=["smooth", "kink"])
def test_an_ordinary_function_costs_few_evaluations_beyond_the_gradients(f):
    points = []

    def counted(x):
        points.append(np.size(x))
        return f(x)

    multistart(counted, np.linspace(-8, 8, 2000), Momentum(0.01), 200, backend="numpy")
    assert sum(points) < 1.1 * (2 * 200 * 2000)


def test_a_sweep_of_a_function_from_the_edge_of_its_domain():
    found = fastgd.sweep(x_log_x, x0=1e-6, spread=0, optimizers=["sgd"], learning_rates=[0.03], epochs=300)
    assert found.runs.loss[found.runs.steps == found.setup.steps].max() == approx(-1 / math.e)
