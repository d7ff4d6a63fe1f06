"""SciPy's L-BFGS over the gradient kernel.

SciPy's line search interpolates, so after an overflow it takes a NaN step, or a step so short that it looks
like convergence. A fit that overflows therefore continues in standardised coordinates, with backtracking.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeResult, minimize
from sklearn.utils.sparsefuncs import mean_variance_axis

from fastgd._core.records import Array
from fastgd.estimators.settings import Settings, loss_divisor
from fastgd.models.base import full_loss
from fastgd.training.trainer import Trainer


class _Overflow(Exception):
    pass


class _Point(NamedTuple):
    x: Array
    loss: float
    gradient: Array


class _Standardised:
    """Coordinates in which the first layer sees each column of X centred, with a variance of at most 1."""

    def __init__(self, trainer: Trainer) -> None:
        X, (inputs, width) = trainer.data.X, trainer.layout.tensors[0].shape
        mean, variance = mean_variance_axis(X, 0) if sparse.issparse(X) else (X.mean(0), X.var(0))
        self.mean, self.spread = mean, np.sqrt(np.maximum(variance, 1))[:, None]
        self.shape, self.size = (inputs + 1, width), (inputs + 1) * width

    def _split(self, flat: Array) -> tuple[Array, Array, Array]:
        layer = flat[: self.size].reshape(self.shape)
        return layer[:-1], layer[-1], flat[self.size :]

    def of(self, params: Array) -> Array:
        W, b, rest = self._split(params)
        return np.r_[(W * self.spread).ravel(), b + self.mean @ W, rest]

    def params(self, x: Array) -> Array:
        W, b, rest = self._split(x)
        W = W / self.spread
        return np.r_[W.ravel(), b - self.mean @ W, rest]

    def gradient(self, by_params: Array) -> Array:
        dW, db, rest = self._split(by_params)
        return np.r_[((dW - np.outer(self.mean, db)) / self.spread).ravel(), db, rest]


class _Fit:
    def __init__(self, settings: Settings, trainer: Trainer) -> None:
        self.settings, self.trainer, self.evaluations = settings, trainer, 0
        self.params = trainer.backend.aligned(trainer.parameters, trainer.schema.dtype)
        self.work = trainer.backend.workspace(trainer.objective.layers, trainer.batch, trainer.schema.dtype)
        self.curve: list[float] = []

    def evaluate(self, x: Array) -> _Point:
        trainer, self.params[:] = self.trainer, x
        loss, _ = full_loss(trainer.backend, trainer.objective, self.params, trainer.data, self.work, True)
        gradient = self.work.gradient.astype(np.float64)
        return _Point(x.copy(), loss if math.isfinite(loss + gradient @ gradient) else math.inf, gradient)

    def overflows(self, point: _Point, usual_loss: float) -> bool:
        """A finite loss counts too, if it is so large that ``usual_loss`` is below its rounding error."""
        return not point.loss * float(np.finfo(self.params.dtype).eps) < 1 + usual_loss

    def descend(self, evaluate: Callable[[Array], _Point], start: _Point, backtracks: bool) -> OptimizeResult:
        """Run L-BFGS. Without ``backtracks``, an overflow raises ``_Overflow`` with the last iterate."""
        settings, iterate, trial = self.settings, start, start

        def loss_and_grad(x: Array) -> tuple[float, Array]:
            nonlocal trial
            self.evaluations += 1
            trial = start if np.array_equal(x, start.x) else evaluate(x)
            if not self.overflows(trial, iterate.loss):
                return trial.loss, trial.gradient
            if not backtracks:
                raise _Overflow(iterate)
            # Report a parabola with the iterate's slope whose minimum is a quarter of the way to x.
            return iterate.loss + abs(iterate.gradient @ (x - iterate.x)), -3 * iterate.gradient

        def record(intermediate_result: OptimizeResult) -> None:  # SciPy requires this argument name
            nonlocal iterate
            iterate = trial
            self.curve.append(float(intermediate_result.fun) / loss_divisor(self.trainer.schema))
            if settings.verbose:
                print(f"Iteration {len(self.curve)}, loss = {self.curve[-1]:.8f}")

        left = {"maxiter": settings.max_iter - len(self.curve), "maxfun": settings.max_fun - self.evaluations}
        options = {**left, "gtol": settings.tol}
        return minimize(loss_and_grad, start.x, method="L-BFGS-B", jac=True, callback=record, options=options)

    def descend_standardised(self, start: Array, reached: Array) -> OptimizeResult:
        coordinates = _Standardised(self.trainer)

        def evaluate(x: Array) -> _Point:
            _, loss, gradient = self.evaluate(coordinates.params(x))
            return _Point(x.copy(), loss, coordinates.gradient(gradient))

        # Initial weights are drawn for standardised columns, so in these coordinates they may be better.
        best = min(map(evaluate, (coordinates.of(reached), start)), key=lambda point: point.loss)
        found = self.descend(evaluate, best, backtracks=True)
        found.x = coordinates.params(found.x)
        return found


@np.errstate(over="ignore", invalid="ignore")  # the caller checks the result
def solve(settings: Settings, trainer: Trainer, start: Array) -> tuple[OptimizeResult, list[float]]:
    """SciPy's result, and the loss to report after each iteration."""
    fit, start = _Fit(settings, trainer), start.astype(np.float64)
    reached = fit.evaluate(start)
    if not fit.overflows(reached, trainer.constant_loss(trainer.data)):
        try:
            return fit.descend(fit.evaluate, reached, backtracks=False), fit.curve
        except _Overflow as overflow:
            (reached,) = overflow.args
    return fit.descend_standardised(start, reached.x), fit.curve
