"""Gradients against finite differences, and losses against their formulas."""

import numpy as np
import pytest
from helpers import both_packages, random_params
from numpy.testing import assert_allclose
from scipy import special

from fastgd import Linear, Network
from fastgd._core.losses import LOSSES
from fastgd._core.records import ACTIVATIONS, FUSED_ACTIVATIONS

ROWS = 21
FORMULAS = {
    "squared": lambda Z, y: (Z - y) ** 2,
    "binary": lambda Z, y: np.logaddexp(0, Z) - y * Z,
    "poisson": lambda Z, y: special.kl_div(y, np.exp(Z)),
    "huber": lambda Z, y: special.huber(1, Z - y),
}


def differences(f, x, h=1e-6):
    return np.array([(f(x + nudge) - f(x - nudge)) / (2 * h) for nudge in h * np.eye(len(x))])


def problem(loss, hidden, many):
    rng, outputs = np.random.default_rng(1), 3 if many else 1
    if loss == "cross_entropy":
        outputs, y = outputs + 1, np.arange(ROWS) % (outputs + 1)
    elif loss == "binary_cross_entropy":
        y = rng.integers(2, size=(ROWS, outputs))
    else:
        y = (2 * rng.normal(size=(ROWS, outputs))).clip(LOSSES[loss].least_target)
    return random_params(rng, (3, *hidden, outputs), float), rng.normal(size=(ROWS, 3)), y


@pytest.mark.parametrize(
    "extras", [{}, {"sample_weight": np.arange(ROWS) % 4, "l2": 0.3}], ids=["plain", "extras"]
)
@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("activation", [*ACTIVATIONS, None])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_gradient_of_each_loss(backend, loss, activation, many, extras):
    model = Network((4, 3), activation, loss) if activation else Linear(loss)
    params, X, y = problem(loss, model.hidden, many)
    expected = differences(lambda p: model.loss_and_grad(p, X, y, backend, **extras)[0], params)
    assert_allclose(model.loss_and_grad(params, X, y, backend, **extras)[1], expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_is_its_formula(backend, loss, many):
    params, X, y = problem(loss, (), many)
    (*W, b), weights = params.reshape(4, -1), np.arange(ROWS) % 4
    Z = X @ W + b
    if loss == "cross_entropy":
        each = np.log(np.exp(Z).sum(axis=1)) - Z[np.arange(ROWS), y]
    else:
        each = FORMULAS[LOSSES[loss].formula](Z, y).mean(axis=1)
    total = weights @ each * Z.shape[1] if loss == "ssr" else np.average(each, weights=weights)
    expected = total / (2 if loss == "half_mse" else 1) + 0.3 / 2 * np.square(W).sum()
    found, _ = Linear(loss).loss_and_grad(params, X, y, backend, sample_weight=weights, l2=0.3)
    assert found == pytest.approx(expected, rel=1e-13)


@both_packages
@pytest.mark.parametrize("activation", FUSED_ACTIVATIONS)
def test_dense_backward(package, activation):
    (params, X, slopes), sizes = problem("mse", (5, 4), True), (3, 5, 4, 3)
    expected = differences(lambda p: (package.dense_forward(p, sizes, X, activation) * slopes).sum(), params)
    assert_allclose(package.dense_backward(params, sizes, X, slopes, activation), expected, atol=1e-7)


@both_packages
def test_least_squares_gradients(package):
    (_, X, y), w = problem("mse", (), False), np.array([0.5, -1, 2])
    assert_allclose(package.ssr_grad(X, y, w)[1], differences(lambda w: package.ssr(X, y, w), w), atol=1e-7)
    expected = differences(lambda line: package.line_ssr(X[:, 0], y, *line), w[:2])
    assert_allclose(package.line_ssr_grad(X[:, 0], y, *w[:2])[1:], expected, atol=1e-7)
