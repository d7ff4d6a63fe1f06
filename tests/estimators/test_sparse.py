"""A sparse X gives what its dense copy gives, without being made dense."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastgd import MLPClassifier, MLPRegressor
from fastgd.training import sparse as sparse_training

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SMALL = {"hidden_layer_sizes": (5, 3), "batch_size": 16, "max_iter": 4, "random_state": 0, "alpha": 0.1}


def problem(columns, dtype=np.float64):
    random = np.random.default_rng(0)
    X = random.normal(size=(70, columns)) * (random.random((70, columns)) < 4 / columns)
    X[:20] = 0  # in order, a whole batch uses no column
    return X.astype(dtype), X @ random.normal(size=(columns, 3))


def assert_same_fit(found, expected, tolerance=1e-9):
    for a, b in zip(found.coefs_ + found.intercepts_, expected.coefs_ + expected.intercepts_, strict=True):
        assert_allclose(a, b, atol=tolerance, strict=True)
    assert_allclose(found.loss_curve_, expected.loss_curve_, atol=tolerance)
    assert_allclose(found.validation_scores_ or [], expected.validation_scores_ or [], atol=tolerance)


@pytest.mark.parametrize("columns", [12, 300])
@pytest.mark.parametrize(
    ("kind", "target", "settings"),
    [
        (MLPClassifier, lambda Z: Z.argmax(axis=1), {"class_weight": "balanced", "early_stopping": True}),
        (MLPClassifier, lambda Z: Z > 0, {"shuffle": False}),
        (MLPClassifier, lambda Z: Z[:, 0] > 0, {"solver": "lbfgs"}),
        (MLPRegressor, lambda Z: Z, {"early_stopping": True}),
        (MLPRegressor, lambda Z: Z[:, 0], {"early_stopping": True, "hidden_layer_sizes": ()}),
    ],
    ids=["classes", "multi-label", "lbfgs", "outputs", "linear"],
)
def test_same_fit_as_a_dense_copy(kind, target, settings, columns, monkeypatch):
    monkeypatch.setattr(sparse_training, "_BLOCK", 11)  # so that batches span blocks
    X, Z = problem(columns)
    y, weights, rows = target(Z), 1.0 + np.arange(70) % 3, sparse.csr_array(X)
    found, expected = (kind(**SMALL | settings).fit(form, y, weights) for form in (rows, X))
    assert_same_fit(found, expected)
    assert_allclose(found.predict(rows), expected.predict(X), atol=1e-9, strict=True)


@pytest.mark.parametrize("columns", [12, 300])
def test_float32_stays_float32(columns):
    X, Z = problem(columns, np.float32)
    found, expected = (MLPRegressor(**SMALL).fit(form, Z) for form in (sparse.csr_array(X), X))
    assert_same_fit(found, expected, 1e-4)
    assert found.predict(sparse.csr_array(X)).dtype == np.float32


def with_repeats(X):
    """Each entry is stored as two halves."""
    whole = sparse.csr_array(X)
    return sparse.csr_array((whole.data.repeat(2) / 2, whole.indices.repeat(2), whole.indptr * 2), X.shape)


@pytest.mark.parametrize("form", [sparse.csc_matrix, sparse.coo_array, sparse.lil_array, with_repeats])
@pytest.mark.parametrize("other", [np.array, sparse.csr_array])
def test_any_format_beside_dense_or_sparse_rows(form, other):
    X, Z = problem(300)
    expected = MLPRegressor(**SMALL).fit(X, Z, X_val=X[30:], y_val=Z[30:])
    assert_same_fit(MLPRegressor(**SMALL).fit(form(X), Z, X_val=other(X[30:]), y_val=Z[30:]), expected)
    assert_same_fit(MLPRegressor(**SMALL).fit(other(X), Z, X_val=form(X[30:]), y_val=Z[30:]), expected)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_bad_value_is_refused_by_its_row(early_stopping):
    X, Z = problem(300)
    X[33, 0] = np.nan
    with pytest.raises(ValueError, match=r"X has NaN.* in row 33"):
        MLPRegressor(early_stopping=early_stopping).fit(sparse.csr_array(X), Z)


def test_a_matrix_that_no_memory_could_hold_dense():
    X, y = sparse.eye_array(100_000, 1_000_000, format="csr"), np.arange(100_000) % 2  # 800 GB
    model = MLPClassifier(1, solver="sgd", batch_size=20_000, max_iter=1, early_stopping=True)
    model.fit(X[:40], y[:40])  # compiles
    tracemalloc.start()
    predicted = model.fit(X, y).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert predicted.shape == y.shape
    assert peak < 200e6
