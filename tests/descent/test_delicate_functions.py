"""Functions on which a careless descent goes wrong in silence."""

import numpy as np
import pytest

from fastgd import SGD, kernels, minimize, multistart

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
