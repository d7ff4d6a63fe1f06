"""The losses for counts and for outliers, against PyTorch and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model, metrics

from fastgd import SGD, Linear, Nesterov, Network, train

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
COUNTS = RNG.poisson(np.exp(X @ [0.5, -0.3, 0] + 1)).astype(float)
TORCH = {"poisson": "poisson_nll_loss", "huber": "huber_loss"}


@pytest.mark.parametrize("loss", TORCH)
def test_gradients_are_pytorchs(backend, loss):
    torch = pytest.importorskip("torch")
    model = Network((4,), loss=loss)
    params = torch.tensor(model.initial_params(model.layout(3, 1), 0), requires_grad=True)
    hidden = torch.tanh(torch.tensor(X) @ params[:12].view(3, 4) + params[12:16])
    getattr(torch.nn.functional, TORCH[loss])(
        hidden @ params[16:20] + params[20], torch.tensor(COUNTS)
    ).backward()
    assert_allclose(
        model.loss_and_grad(params.detach().numpy(), X, COUNTS, backend)[1], params.grad, atol=1e-13
    )


def test_poisson_regression_is_scikit_learns(backend):
    result = train(Linear("poisson"), X, COUNTS, Nesterov(0.03), 1000, tol=1e-9, backend=backend)
    theirs = linear_model.PoissonRegressor(alpha=0, tol=1e-10).fit(X, COUNTS)
    assert_allclose(result.predict(X), theirs.predict(X), rtol=1e-5)
    assert result.loss == pytest.approx(
        metrics.mean_poisson_deviance(COUNTS, result.predict(X)) / 2, rel=1e-12
    )


def test_huber_takes_the_steps_of_scikit_learn(backend):
    settings = {"penalty": None, "learning_rate": "constant", "tol": None, "shuffle": False}
    theirs = linear_model.SGDRegressor("huber", epsilon=1, eta0=0.01, max_iter=3, **settings).fit(X, COUNTS)
    result = train(Linear("huber"), X, COUNTS, SGD(0.01), 3, 1, shuffle=False, backend=backend)
    assert_allclose(result.params, np.r_[theirs.coef_, theirs.intercept_], rtol=1e-10)


def test_a_negative_count_is_named():
    with pytest.raises(ValueError, match="y is below 0 in row 2"):
        train(Linear("poisson"), X[:3], [1, 0, -1], Nesterov(0.01))
