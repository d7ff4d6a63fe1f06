"""The linear baseline: a linear model with the same loss as the network that it is compared with."""

from dataclasses import replace

import numpy as np

from fastgd._core.records import Array, loss_scale
from fastgd.models.base import full_loss
from fastgd.models.networks import Linear
from fastgd.training.trainer import Trainer

_PENALTIES = (100.0, 10.0, 1.0, 0.1, 0.001)
_ITERATIONS = 200


def _minimum(trainer: Trainer, centre: Array, spread: Array, start: Array) -> tuple[Array, Array]:
    """Run L-BFGS on standardised columns. Return the solution in those coordinates, and as parameters."""
    from scipy.optimize import minimize  # slow to import

    work = trainer.backend.workspace(trainer.objective.layers, len(trainer.data.X), trainer.schema.dtype)

    def parameters(point: Array) -> Array:
        layer = point.reshape(len(centre) + 1, -1)
        W = layer[:-1] / spread[:, None]
        return np.append(W, layer[-1] - centre @ W).astype(trainer.schema.dtype)

    def loss_and_gradient(point: Array) -> tuple[float, Array]:
        loss, _ = full_loss(trainer.backend, trainer.objective, parameters(point), trainer.data, work, True)
        layer = work.gradient.astype(np.float64).reshape(len(centre) + 1, -1)
        return loss, np.append((layer[:-1] - np.outer(centre, layer[-1])) / spread[:, None], layer[-1])

    options = {"maxiter": _ITERATIONS, "ftol": 1e-10, "gtol": 1e-6}
    point = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return point, parameters(point)


@np.errstate(all="ignore")  # a fit that fails shows in its validation loss
def fit_linear(network: Trainer) -> Array:
    """The parameters, with the L2 penalty that does best on the validation rows."""
    model, (X, Y, weights) = Linear(network.model.loss), network.data
    layout = model.layout(network.schema.inputs, network.schema.outputs)
    plain = replace(network, model=model, layout=layout, objective=model.objective(network.schema))
    centre, spread = X.mean(axis=0, dtype=np.float64), X.std(axis=0).astype(np.float64)
    spread[~(spread > 1e-6 * abs(centre))] = 1
    constant = network.schema.loss.constant(Y, weights, network.schema.outputs)
    point, fits = np.append(np.zeros(len(centre) * len(constant)), constant), []
    # The penalties mean what alpha does in ridge and in logistic regression.
    unit = loss_scale(plain.objective, len(X)) * (1 if network.schema.loss.classifies else 2)
    for penalty in _PENALTIES:
        objective = plain.objective._replace(l2=penalty * unit)
        point, params = _minimum(replace(plain, objective=objective), centre, spread, point)
        fits.append(params)
    return min(fits, key=lambda params: np.nan_to_num(plain.score(params, plain.validation)[0], nan=np.inf))
