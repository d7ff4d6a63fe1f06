import itertools

import numpy as np
import pytest

from fastgd import SGD, Linear, train


@pytest.mark.parametrize("lr", [1.0, 1.2])
def test_a_full_batch_returns_the_weights_that_had_the_best_loss(backend, lr):
    """Both rates are unstable along the first of these orthogonal columns, so the loss dips, then rises."""
    X = np.array(list(itertools.product([-1, 1], repeat=3))) * [1.02, 0.7, 0.7]
    result = train(Linear(), X, X @ [1, 2, 3], SGD(lr), 100, patience=3, backend=backend)
    losses = result.history["loss"]
    assert result.status == "stopped"
    assert 0 < losses.argmin() == len(losses) - 1 - 3
    assert result.loss == pytest.approx(losses.min(), rel=1e-12)
