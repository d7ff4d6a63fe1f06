"""Functions on which a careless descent goes wrong in silence."""

import numpy as np
import pytest

from fastgd import SGD, Adam, DivergenceWarning, kernels, minimize, multistart

X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
Y = X @ np.float32([1, 2, 3]) + 1000


@pytest.mark.parametrize("through_args", [True, False])
def test_differences_of_a_function_computed_in_float32(backend, through_args):
    f, args = (
        ((lambda w, X, y: kernels.ssr(X, y, w)), (X, Y))
        if through_args
        else (lambda w: kernels.ssr(X, Y, w), ())
    )
    result = minimize(f, [0, 0, 0], SGD(1e-3), 500, tol=1e-6, backend=backend, args=args)
    np.testing.assert_allclose(result.x, np.linalg.lstsq(X, Y)[0], rtol=0.01)


def test_differences_under_a_huge_constant(backend):
    result = minimize(lambda x: 1e12 + (x - 3) ** 2, 0, SGD(0.1), tol=1e-6, backend=backend)
    assert result.x == pytest.approx(3, abs=0.01)


def test_starts_stay_apart_in_a_function_that_sums(backend):
    def spread(centre, points):
        return np.sum((points - centre) ** 2) + 0 * centre

    for count in (3, 300):
        result = multistart(spread, np.linspace(-1, 5, count), SGD(0.1), backend=backend, args=([1.0, 2, 6],))
        np.testing.assert_allclose(result.x, 3, rtol=1e-8)


def well(x, centre, width):
    return -np.exp(-(((x - centre) / width) ** 2))


@pytest.mark.parametrize(("centre", "width"), [(1e6, 1.0), (-1e9, 1.0), (0.0, 1e-7), (1e6, 1e6)])
def test_differences_fit_the_width_of_f_and_not_the_size_of_x(backend, centre, width):
    options = {"backend": backend, "args": (centre, width)}
    start, optimizer = centre + width / 2, SGD(0.3 * width**2)
    result = minimize(well, start, optimizer, tol=1e-6 / width, **options)
    assert result.status == "converged"
    ends = [result.x, *multistart(well, [start], optimizer, **options).x]
    np.testing.assert_allclose(ends, centre, rtol=0, atol=1e-5 * width)


def test_a_fine_minimum_far_from_a_smooth_start(backend):
    def lopsided(x):
        return (x - 1e6) ** 2 + np.log1p(np.exp(-abs(x - 1e6))) + max(x - 1e6, 0.0)

    result = minimize(lopsided, 0.0, SGD(0.4), tol=1e-6, backend=backend)
    assert 2 * (result.x - 1e6) + 1 / (1 + np.exp(1e6 - result.x)) == pytest.approx(0, abs=1e-3)


def test_an_overflowing_state_is_divergence(backend):
    def steep(x):
        return 1e200 * x

    with pytest.warns(DivergenceWarning, match="state overflowed float64"):
        assert minimize(steep, 1.0, Adam(0.1), backend=backend).status == "diverged"
    with pytest.warns(DivergenceWarning):
        assert multistart(steep, [1.0], Adam(0.1), backend=backend).diverged.all()


@pytest.mark.parametrize("backend", ["numba", "numpy"])
def test_a_slope_lost_in_rounding_is_no_minimum(backend):
    with pytest.raises(ValueError, match="less than its rounding"):
        minimize(lambda x: 1e15 + (x - 3) ** 2, 0.0, SGD(0.1), tol=1e-6, backend=backend)
