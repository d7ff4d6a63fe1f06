"""What the two estimators share: the course of a fit, and the attributes that it leaves."""

import math
import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd._core.status import Status, warn_of_divergence
from fastgd.estimators import lbfgs, settings, stochastic
from fastgd.estimators.network import Assignment, Perceptron, Samples, initial_params, packed
from fastgd.models.networks import outputs
from fastgd.models.results import TrainResult
from fastgd.optimizers import Optimizer
from fastgd.reference.dense import layers


def takes_steps(estimator: "BaseMLP") -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError('partial_fit needs a stochastic solver, not solver="lbfgs"')
    return True


def _weights(weights: Any, X: Array, suffix: str) -> Array:
    name = f"sample_weight{suffix}"
    weights = checks.numbers(name, weights).astype(np.float64)
    weights = checks.finite(name, checks.vector(name, weights if weights.ndim else np.full(len(X), weights)))
    checks.same_rows(name, weights, f"X{suffix}", X)
    if (weights < 0).any():
        raise ValueError(f"{name} is negative in row {(weights < 0).argmax()}")
    if not weights.any():
        raise ValueError(f"{name} is zero in every row; some weights must be above zero")
    return weights


class BaseMLP(settings.Settings, BaseEstimator, ABC):
    n_outputs_: int
    out_activation_: str
    t_: int  # rows trained on
    _result: TrainResult | None  # the last run of an optimizer
    _params: Array  # the weights as training left them, to tell whether coefs_ was edited
    _slowdown: int  # what learning_rate="adaptive" has divided the rate of partial_fit by
    _stale: int  # calls of partial_fit since the loss last improved

    @abstractmethod
    def _learn_targets(self, X: Array, y: Array, classes: Any) -> None:
        """Set ``n_outputs_``, ``out_activation_`` and any ``classes_``."""

    @abstractmethod
    def _encode(self, y: Array, name: str) -> Array:
        """y as ``train`` takes it."""

    @abstractmethod
    def _assignment(self, rows: Samples, validation: Samples | None) -> Assignment:
        """The model for these rows, and the rows with their final weights."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train on X and y.

        ``X_val`` and ``y_val`` are scored after each epoch. With ``early_stopping`` they decide when
        to stop, and no rows are held back from X.
        """
        self._check_settings()
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("a validation set needs both X_val and y_val")
        if self.solver == "lbfgs" and (self.early_stopping or X_val is not None):
            asked = "early_stopping=True" if self.early_stopping else "X_val"
            raise ValueError(f'{asked} needs a stochastic solver, not solver="lbfgs"')
        before = dict(vars(self))
        try:
            finished = self._fit(
                (X, y, sample_weight), None if X_val is None else (X_val, y_val, sample_weight_val)
            )
        except (ValueError, KeyboardInterrupt):  # the last fit is not lost
            self.__dict__ = before
            raise
        if not finished:
            message = f"training reached max_iter={self.max_iter} epochs before it converged"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _fit(self, given: tuple[Any, Any, Any], held_out: tuple[Any, Any, Any] | None) -> bool:
        """False if a stochastic solver ran out of epochs."""
        optimizer = None if self.solver == "lbfgs" else settings.optimizer(self)
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            self._forget()
        rows = self._rows(*given)
        validation = None if held_out is None else self._rows(*held_out, "_val")
        assignment = self._assignment(rows, validation)
        start = self._start(assignment)
        if optimizer is None:
            self._fit_lbfgs(assignment, start)
            return True
        if self.early_stopping and validation is None:
            assignment = self._split(assignment)
        earlier = self._earlier(assignment, optimizer, start)
        if earlier and (earlier.status == Status.DIVERGED or not np.array_equal(start, self._params)):
            earlier = None  # its optimizer state belongs to other weights
        solver = stochastic.Solver(self, assignment, self._seed, self.t_)
        result = solver.converge(optimizer, earlier or start)
        self._record(solver, result, earlier)
        return result.status != Status.COMPLETED

    def _partial_fit(self, rows: Samples) -> None:
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        optimizer, assignment = settings.optimizer(self), self._assignment(rows, None)
        start, adaptive = self._start(assignment), self.learning_rate == "adaptive"
        if adaptive:
            optimizer = optimizer.with_lr(optimizer.lr / self._slowdown)
        earlier, best = self._earlier(assignment, optimizer, start), self.best_loss_
        solver = stochastic.Solver(self, assignment, self._seed, self.t_)
        self._record(solver, solver.run(optimizer, earlier or start, 1), earlier)
        self._stale = 0 if best is None or self.loss_ < best - self.tol else self._stale + 1
        if adaptive and self._stale > self.n_iter_no_change and optimizer.lr > stochastic.LEAST_RATE:
            self._slowdown, self._stale = self._slowdown * stochastic.SLOWDOWN, 0

    def _check_settings(self) -> None:
        settings.check(self)

    def _forget(self) -> None:
        """Drop the last fit."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)

    def _features(self, X: Any, name: str = "X", reset: bool = False) -> Array:
        clean = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in (np.float64, np.float32)
        if clean and not hasattr(self, "feature_names_in_"):  # validate_data is slow beside a small fit
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == getattr(self, "n_features_in_", None):
                return checks.finite(name, X)
        if np.ma.isMaskedArray(X):
            X = checks.plain(name, X)
        try:
            X = validate_data(
                self,
                X,
                reset=reset,
                accept_sparse=["csr", "csc"],
                dtype=[np.float64, np.float32],
                ensure_all_finite=False,  # our own checks name the row
                ensure_min_samples=0,
            )
        except ValueError as error:
            if name == "X":
                raise
            raise ValueError(f"in {name}: {error}") from None
        return checks.finite(name, checks.matrix(name, X.toarray() if sparse.issparse(X) else X))

    def _rows(self, X: Any, y: Any, weights: Any, suffix: str = "", classes: Any = None) -> Samples:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        first = not suffix and not self.__sklearn_is_fitted__()
        X = self._features(X, f"X{suffix}", reset=first)
        y = checks.plain(f"y{suffix}", y.toarray() if sparse.issparse(y) else y)
        checks.same_rows(f"y{suffix}", np.atleast_1d(y), f"X{suffix}", X)
        if first:
            self._learn_targets(X, y, classes)
        weights = None if weights is None else _weights(weights, X, suffix)
        return Samples(X, self._encode(y, f"y{suffix}"), weights)

    def _model(self, loss: str) -> Perceptron:
        return Perceptron(settings.hidden_widths(self), settings.ACTIVATIONS[self.activation], loss)

    def _sizes(self, model: Perceptron) -> tuple[int, ...]:
        return (self.n_features_in_, *model.hidden, self.n_outputs_)

    def _start(self, assignment: Assignment) -> Array:
        """The weights to start from. A first fit draws them, and clears the counters."""
        sizes = self._sizes(assignment.model)
        if self.__sklearn_is_fitted__():
            return packed(self.coefs_, self.intercepts_, sizes)
        random = check_random_state(self.random_state)
        self._params = initial_params(sizes, assignment.model.activation, random)
        self._seed = int(random.randint(2**31 - 1))
        self._result, self._slowdown, self._stale = None, 1, 0
        self.t_, self.n_layers_ = 0, len(sizes)
        self.loss_curve_: list[float] = []
        self.validation_loss_curve_: list[float] | None = None
        self.validation_scores_: list[float] | None = None
        self.best_loss_: float | None = None
        self.best_validation_score_: float | None = None
        return self._params

    def _split(self, assignment: Assignment) -> Assignment:
        """Hold back ``validation_fraction`` of the rows: the same ones again after a warm start."""
        rows = assignment.rows
        if math.ceil(self.validation_fraction * len(rows.X)) < 2:
            raise ValueError(
                f"validation_fraction={self.validation_fraction} of {len(rows.X)} samples is too small "
                "a validation set; it needs at least 2 rows"
            )
        two_classes = assignment.classes is not None and len(assignment.classes) == 2
        kept, held = train_test_split(
            np.arange(len(rows.X)),
            test_size=self.validation_fraction,
            random_state=self._seed,
            stratify=rows.y if two_classes else None,
        )
        return assignment._replace(rows=rows.take(kept), validation=rows.take(held))

    def _earlier(self, assignment: Assignment, optimizer: Optimizer, params: Array) -> TrainResult | None:
        """The last run, if this one can take up its optimizer state and batch order."""
        last, now = self._result, (assignment.model, assignment.rows.X.dtype, type(optimizer).__qualname__)
        if last is None or (last.model, last.schema.dtype, last.checkpoint.optimizer) != now:
            return None
        return stochastic.resumed(last, params)

    def _keep(self, assignment: Assignment, params: Array, loss: float) -> None:
        if not (math.isfinite(loss) and np.isfinite(params).all()):
            raise ValueError(
                "training diverged to non-finite values; scale the data, or lower the learning rate"
            )
        self._params = params.astype(assignment.rows.X.dtype)
        weights, biases = zip(*layers(self._params.copy(), self._sizes(assignment.model)), strict=True)
        self.coefs_: list[Array] = list(weights)
        self.intercepts_: list[Array] = list(biases)

    def _fit_lbfgs(self, assignment: Assignment, start: Array) -> None:
        found, curve = lbfgs.solve(self, assignment, start)
        self._keep(assignment, found.x, found.fun)
        self._result, self.n_iter_, self.loss_ = None, len(curve), float(found.fun) / assignment.divisor
        self.loss_curve_ += curve
        self.best_loss_ = min(self.loss_curve_, default=self.loss_)
        if not found.success:
            message = f"lbfgs stopped after {len(curve)} iterations, before it converged: {found.message}"
            warnings.warn(f"{message}. Scale the data, or raise max_iter", ConvergenceWarning, stacklevel=4)

    def _record(self, solver: stochastic.Solver, result: TrainResult, earlier: TrainResult | None) -> None:
        assignment, before = solver.assignment, len(earlier.history["loss"]) if earlier else 0
        history = {name: values[before:] for name, values in result.history.items()}
        losses = (history["loss"] / assignment.divisor).tolist()
        if self.early_stopping:
            self._keep(assignment, result.params, result.loss)
        else:
            self._keep(assignment, result.checkpoint.params, result.loss + losses[-1])  # both must be finite
        self._result, self.n_iter_, self.loss_ = result, len(losses), losses[-1]
        self.t_ += len(losses) * len(assignment.rows.X)
        self.loss_curve_ += losses
        best = math.inf if self.best_loss_ is None else self.best_loss_
        self.best_loss_ = None if self.early_stopping else min(best, *losses)
        if assignment.validation:
            curve = (history["val_loss"] / assignment.divisor).tolist()
            self.validation_loss_curve_ = (self.validation_loss_curve_ or []) + curve
            self.validation_scores_ = (self.validation_scores_ or []) + solver.score(history).tolist()
            self.best_validation_score_ = max(self.validation_scores_)
        if result.status == Status.DIVERGED:
            warn_of_divergence(f"training diverged: the loss ended at {self.loss_:.3g}")

    def _outputs(self, X: Any) -> Array:
        """The last layer's values, from ``coefs_`` and ``intercepts_`` as they are now."""
        check_is_fitted(self)
        X = self._features(X)
        sizes = (X.shape[1], *map(len, self.intercepts_))
        params = packed(self.coefs_, self.intercepts_, sizes)
        X = X.astype(checks.precision(X, params), copy=False)
        return outputs("numba", params, sizes, X, settings.ACTIVATIONS[self.activation])
