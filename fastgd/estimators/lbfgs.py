"""SciPy's L-BFGS over the gradient kernel."""

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from fastgd._core.records import Array
from fastgd.estimators.settings import Settings, loss_divisor
from fastgd.models.networks import full_loss
from fastgd.training.trainer import Trainer


def solve(settings: Settings, trainer: Trainer, start: Array) -> tuple[OptimizeResult, list[float]]:
    """SciPy's result, and the loss to report after each iteration."""
    backend, objective, dtype = trainer.backend, trainer.objective, trainer.schema.dtype
    params, work = (
        backend.aligned(len(start), dtype),
        backend.workspace(objective.sizes, trainer.batch, dtype),
    )
    curve: list[float] = []

    def loss_and_grad(x: Array) -> tuple[float, Array]:
        params[:] = x
        loss, _ = full_loss(backend, objective, params, trainer.data, work, gradient=True)
        return loss, work.gradient.astype(np.float64)

    def record(intermediate_result: OptimizeResult) -> None:  # SciPy goes by the argument's name
        curve.append(float(intermediate_result.fun) / loss_divisor(trainer.schema))
        if settings.verbose:
            print(f"Iteration {len(curve)}, loss = {curve[-1]:.8f}")

    options = {"maxiter": settings.max_iter, "maxfun": settings.max_fun, "gtol": settings.tol}
    with np.errstate(over="ignore", invalid="ignore"):  # the caller checks the result
        found = minimize(loss_and_grad, start, method="L-BFGS-B", jac=True, callback=record, options=options)
    return found, curve
