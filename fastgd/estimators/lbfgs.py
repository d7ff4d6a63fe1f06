"""SciPy's L-BFGS over the gradient kernel."""

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from fastgd._core import backends
from fastgd._core.records import Array
from fastgd.estimators.network import Assignment
from fastgd.estimators.settings import Settings
from fastgd.models.networks import LOSSES, full_loss
from fastgd.models.schema import Schema


def solve(settings: Settings, assignment: Assignment, start: Array) -> tuple[OptimizeResult, list[float]]:
    """SciPy's result, and the loss to report after each iteration."""
    model, rows, engine = assignment.model, assignment.rows, backends.load("numba")
    schema = Schema.of(LOSSES[model.loss], rows.X, rows.y, assignment.classes)
    objective, data = model.objective(schema, settings.alpha / rows.total_weight()), schema.data(*rows)
    params = engine.aligned(len(start), schema.dtype)
    work = engine.workspace(objective.sizes, len(rows.X), schema.dtype)
    curve: list[float] = []

    def loss_and_grad(x: Array) -> tuple[float, Array]:
        params[:] = x
        loss, _ = full_loss(engine, objective, params, data, work, with_gradient=True)
        return loss, work.gradient.astype(np.float64)

    def record(intermediate_result: OptimizeResult) -> None:  # SciPy goes by the argument's name
        curve.append(float(intermediate_result.fun) / assignment.divisor)
        if settings.verbose:
            print(f"Iteration {len(curve)}, loss = {curve[-1]:.8f}")

    options = {"maxiter": settings.max_iter, "maxfun": settings.max_fun, "gtol": settings.tol}
    with np.errstate(over="ignore", invalid="ignore"):  # the caller checks the result
        found = minimize(loss_and_grad, start, method="L-BFGS-B", jac=True, callback=record, options=options)
    return found, curve
