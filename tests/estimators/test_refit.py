import numpy as np
import pytest

from fastgd import MLPRegressor


def test_a_refused_fit_keeps_the_last_one():
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs").fit(X, X[:, 0])
    before = model.predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.full((50, 3), np.nan), X[:, 0])
    np.testing.assert_array_equal(model.predict(X), before)
