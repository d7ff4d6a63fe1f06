"""Runs that would look fine, and be wrong."""

import numpy as np
import pytest
from helpers import run_code

from fastgd import SGD, Adam, DivergenceWarning, Linear, train


@pytest.mark.parametrize("labels", [(1, 2, 3), (0, 1, 2), (-1, 0, 1), ("a", "b", "c")])
def test_a_batch_that_lacks_a_class_is_not_guessed_at(backend, labels):
    model, X = Linear("cross_entropy"), np.eye(3)
    result = train(model, X, labels, SGD(1), 20, backend=backend)
    for rows in (slice(0, 2), slice(1, 3)):
        with pytest.raises(ValueError, match=r"2 of the model's 3 classes.*classes="):
            model.loss_and_grad(result.params, X[rows], labels[rows], backend)
        loss, _ = model.loss_and_grad(result.params, X[rows], labels[rows], backend, classes=labels)
        assert loss == result.evaluate(X[rows], labels[rows])["loss"]


@pytest.mark.parametrize("loss", ["binary_cross_entropy", "cross_entropy"])
@pytest.mark.parametrize("labels", [(1, 2), (0, 1), (-1, 0), (False, True)])
def test_a_binary_batch_with_one_label_is_not_guessed_at(backend, loss, labels):
    model, X = Linear(loss), np.eye(2)
    result = train(model, X, labels, SGD(1), 20, backend=backend)
    for y in ([labels[0]] * 2, [[labels[1]]] * 2):
        with pytest.raises(ValueError, match=r"1 of the model's 2 classes.*classes="):
            model.loss_and_grad(result.params, X, y, backend)
        found, _ = model.loss_and_grad(result.params, X, y, backend, classes=labels)
        assert found == result.evaluate(X, y)["loss"]


@pytest.mark.parametrize("unknown", [-9999, 1e30])
def test_a_row_without_weight_changes_no_status(backend, unknown):
    X, y, options = (
        np.float32([[1], [2], [3]]),
        [1, 2, unknown],
        {"sample_weight": [1, 1, 0], "backend": backend},
    )
    with pytest.warns(DivergenceWarning):
        assert train(Linear(), X, y, SGD(1), 3, **options).status == "diverged"
    assert train(Linear(), X, y, SGD(0.1), 3, **options).status == "completed"


def test_a_target_that_float32_would_flatten(backend):
    x = np.linspace(0, 1, 50, dtype=np.float32)
    y = 1e9 + 5 * x.astype(float)
    with pytest.raises(ValueError, match=r"^y .*float32.*subtract its mean"):
        train(Linear(), x, y, SGD(0.1), backend=backend)
    result = train(Linear(), x, y - y.mean(), SGD(0.5), 500, backend=backend)
    assert result.params[0] == pytest.approx(5, rel=1e-4)
    with pytest.raises(ValueError, match="float32"):
        result.evaluate(x, y)


def test_a_square_that_overflows(backend):
    huge = np.float32([[1e11]])
    with pytest.warns(DivergenceWarning, match="overflowed float32"):
        assert train(Linear(), huge, huge, Adam(0.01), backend=backend).status == "diverged"


def test_with_numba_switched_off():
    code = """
        import fastgd
        from fastgd.functions import wave
        slope = fastgd.train(fastgd.Linear(), [1, 2], [2, 4], fastgd.SGD(0.2), 999).params[0]
        lowest = fastgd.minimize(wave, 0, fastgd.SGD(1)).x
        print(round(slope, 3), fastgd.kernels.ssr([1], [3], [1]), round(lowest, 3))
    """
    assert run_code(code, NUMBA_DISABLE_JIT=1) == "2.0 4.0 -1.353"
