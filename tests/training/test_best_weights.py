import numpy as np
import pytest

from fastgd import SGD, Linear, train


@pytest.mark.parametrize("lr", [1.0, 1.2])
def test_a_full_batch_returns_the_weights_that_had_the_best_loss(backend, lr):
    X = np.random.default_rng(0).normal(size=(200, 3))
    result = train(Linear(), X, X @ [1, 2, 3], SGD(lr), 100, patience=3, backend=backend)
    assert result.status == "stopped"
    assert result.loss == pytest.approx(result.history["loss"].min(), rel=1e-12)
