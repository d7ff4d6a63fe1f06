"""Every optimizer works as a solver, by name and by value."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastgd
from fastgd import MLPRegressor
from fastgd.optimizers import OPTIMIZERS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(48, 4))
Y = X[:, 0] - X[:, 1] ** 2 / 2
RATE = 0.01
VALUES = {name: fastgd.Nesterov(RATE) if name == "sgd" else kind(RATE) for name, kind in OPTIMIZERS.items()}
VALUES["averaged"] = fastgd.Adam(RATE, average=0.9)
each_value = pytest.mark.parametrize("solver", VALUES.values(), ids=VALUES)


def model(solver, epochs, **settings):
    fixed = {"batch_size": 16, "random_state": 0, "n_iter_no_change": np.inf}
    return MLPRegressor(hidden_layer_sizes=(6, 5), solver=solver, max_iter=epochs, **fixed, **settings)


def weights_of(fitted):
    return np.concatenate([part.ravel() for part in fitted.coefs_ + fitted.intercepts_])


def stored(fitted):
    return pickle.loads(pickle.dumps(fitted))


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_name_is_that_optimizer_and_learns(name):
    named = model(name, 10, learning_rate_init=RATE).fit(X, Y)
    assert_array_equal(weights_of(named), weights_of(model(VALUES[name], 10).fit(X, Y)))
    assert named.loss_curve_[-1] < named.loss_curve_[0]


@each_value
@pytest.mark.parametrize("settings", [{}, {"early_stopping": True}], ids=["plain", "early"])
@pytest.mark.parametrize("y", [Y, np.column_stack([Y, X[:, 2]])], ids=["one", "two"])
def test_25_and_25_epochs_with_a_pickle_between_are_50(solver, settings, y):
    halves = stored(model(solver, 25, warm_start=True, **settings).fit(X, y)).fit(X, y)
    whole = model(solver, 50, **settings).fit(X, y)
    assert_array_equal(weights_of(halves), weights_of(whole))
    assert (halves.loss_curve_, halves.validation_scores_) == (whole.loss_curve_, whole.validation_scores_)


@each_value
def test_partial_fits_go_on_from_a_fit_and_from_each_other(solver):
    stepwise = model(solver, 3).fit(X, Y)
    for _ in range(3):
        stepwise = stored(stepwise).partial_fit(X, Y)
    assert_array_equal(
        weights_of(stepwise.set_params(warm_start=True).fit(X, Y)), weights_of(model(solver, 9).fit(X, Y))
    )


@each_value
def test_sparse_rows(solver):
    halves = stored(model(solver, 2, warm_start=True).fit(sparse.csr_array(X), Y)).fit(sparse.csr_array(X), Y)
    assert_allclose(weights_of(halves), weights_of(model(solver, 4).fit(X, Y)), atol=1e-7)


def test_prodigy_by_name_finds_its_own_rate():
    assert_array_equal(*(weights_of(model(solver, 3).fit(X, Y)) for solver in ("prodigy", fastgd.Prodigy(1))))
