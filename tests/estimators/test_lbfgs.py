"""An overflow never passes for convergence."""

import numpy as np
import pytest
from helpers import both_precisions
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import PoissonRegressor

from fastgd import MLPRegressor

X = np.linspace(3, 300, 100)[:, None]
Y = np.exp(1 + X[:, 0] / 100)


def poisson(seed, **settings):
    fixed = {"hidden_layer_sizes": (), "loss": "poisson", "solver": "lbfgs", "alpha": 0}
    return MLPRegressor(random_state=seed, **fixed | settings)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e4, 0), (1, 2000)])
def test_counts_over_a_wide_column(form, unit, offset):
    for seed in range(20):  # some start at an overflow, and others step into one
        fitted = poisson(seed).fit(form(unit * X + offset), Y)
        assert fitted.coefs_[0].item() * unit == pytest.approx(0.01, rel=1e-3)
        assert len(fitted.loss_curve_) == fitted.n_iter_
        assert (np.diff(fitted.loss_curve_) <= 0).all()


@both_precisions
@pytest.mark.filterwarnings("ignore:.*ABNORMAL")  # the line search may run into float32's rounding
@pytest.mark.parametrize("factor", [1, 1e5])
def test_large_counts_over_a_narrower_column(dtype, factor):
    for seed in range(20):
        fitted = poisson(seed).fit((X / 10).astype(dtype), factor * Y)
        assert fitted.coefs_[0].item() == pytest.approx(0.1, rel=1e-3)


def test_the_penalty_stays_on_the_weights_of_the_raw_columns():
    rows = np.column_stack([X, np.cos(X)])
    fitted = poisson(0, alpha=1e6, tol=0).fit(rows, Y)
    expected = PoissonRegressor(alpha=1e6 / len(X), solver="newton-cholesky", tol=1e-12).fit(rows, Y)
    assert_allclose(fitted.predict(rows), expected.predict(rows), rtol=1e-3)


@pytest.mark.parametrize("slope", [-0.5, -0.1, 0.001, 3])
def test_a_warm_start_that_meets_an_overflow(slope):
    fitted = poisson(0, warm_start=True).fit(X / 1000, Y)
    fitted.coefs_[0][:] = slope
    assert fitted.fit(X, Y).coefs_[0].item() == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_max_iter_covers_the_whole_fit(seed):
    with pytest.warns(ConvergenceWarning, match="after 3 iterations"):
        assert poisson(seed, max_iter=3).fit(X, Y).n_iter_ == 3
