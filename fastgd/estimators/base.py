"""What the two estimators share: the steps of a fit, and the fitted attributes."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fastgd._core import checks
from fastgd._core.layout import network_layout
from fastgd._core.records import Array, Data
from fastgd._core.status import Status, warn_of_divergence
from fastgd.estimators import format_1, lbfgs, settings, stochastic
from fastgd.estimators.weights import initial_params, outputs, packed
from fastgd.models.results import TrainResult
from fastgd.models.schema import Schema
from fastgd.optimizers import Optimizer
from fastgd.training.rates import last_rate, warn_if_schedule_ended
from fastgd.training.sparse import SparseRows, SparseTrainer, stand_in
from fastgd.training.trainer import Trainer


class Rows(NamedTuple):
    X: Any  # an array or a CSR matrix
    y: Array
    weights: Array | None

    def take(self, index: Array) -> "Rows":
        return Rows(self.X[index], self.y[index], None if self.weights is None else self.weights[index])

    def checked(self, schema: Schema, prefix: str = "") -> Data:
        """Validate the rows before they are split or weighted, so that an error names the user's row."""
        if sparse.issparse(self.X):
            SparseRows.of(self.X, schema.dtype, f"{prefix}X")
            return replace(schema, inputs=1).data(stand_in(self.X), self.y, self.weights, prefix=prefix)
        return schema.data(*self, prefix=prefix)


def has_stochastic_solver(estimator: "BaseMLP") -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError('partial_fit needs a stochastic solver, not solver="lbfgs"')
    return True


class BaseMLP(settings.Settings, BaseEstimator, ABC):
    n_outputs_: int
    out_activation_: str
    t_: int  # the number of rows seen in training
    _result: TrainResult | None  # the last run of an optimizer
    _params: Array  # the weights as training left them, to tell whether coefs_ was edited
    _slowdown: int  # what learning_rate="adaptive" has divided the rate by
    _no_improvement_count: int  # epochs since the last improvement
    _sparse_y = False

    @abstractmethod
    def _learn_targets(self, y: Array, classes: Any) -> None:
        """Set ``n_outputs_``, ``out_activation_`` and any ``classes_``."""

    @abstractmethod
    def _schema(self, dtype: np.dtype) -> Schema:
        """The schema of the data, from the fitted attributes."""

    def _targets(self, y: Array) -> Array:
        """y in the form that the schema takes."""
        return y

    def _check_warm_start(self, rows: Rows) -> None:
        """Raise if ``fit`` can't continue from the last fit with these rows."""

    def _prepared(self, rows: Rows, validation: Rows | None, schema: Schema) -> tuple[Rows, Rows | None]:
        """The rows with their final targets and weights."""
        return rows, validation

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def __getstate__(self) -> dict[str, Any]:
        """Plain data, so that a pickle names no class that may move."""
        result = vars(self).get("_result")
        return vars(self) | ({"_result": result.parts()} if result else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(format_1.upgraded(state))
        if parts := vars(self).get("_result"):
            self._result = TrainResult.from_parts(*parts)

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
        if self.solver == "lbfgs" and X_val is not None:
            raise ValueError('X_val needs a stochastic solver, not solver="lbfgs"')
        with self._all_or_nothing():
            if not (self.warm_start and self.__sklearn_is_fitted__()):
                for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
                    delattr(self, name)
            rows = self._rows(X, y, sample_weight)
            validation = None if X_val is None else self._rows(X_val, y_val, sample_weight_val, "_val")
            finished = self._fit(rows, validation)
        if not finished:
            message = f"training reached max_iter={self.max_iter} epochs before it converged"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A call that fails leaves the last fit as it was."""
        before = dict(vars(self))
        try:
            yield
        except (ValueError, KeyboardInterrupt):
            self.__dict__ = before
            raise

    def _fit(self, rows: Rows, validation: Rows | None) -> bool:
        """Returns False if a stochastic solver reached ``max_iter`` before it converged."""
        self._check_warm_start(rows)
        schema = self._schema(checks.precision(rows.X))
        start, trainer = self._start(schema), self._trainer(schema, rows, validation)
        if self.solver == "lbfgs":
            self._fit_lbfgs(trainer, start)
            return True
        optimizer = settings.optimizer(self)
        earlier = self._earlier(trainer, optimizer)
        if earlier and (earlier.status == Status.DIVERGED or not np.array_equal(start, self._params)):
            earlier = None  # its optimizer state belongs to other weights
        solver = stochastic.Solver(self, trainer, start, earlier, self._seed, self.t_)
        if earlier:
            solver.slowdown = self._slowdown
            if self.early_stopping:
                solver.resume_early_stopping(self.best_validation_score_, self._no_improvement_count)
        finished = solver.converge(optimizer)
        result = self._record(solver, optimizer)
        callback = solver.callback if self.early_stopping else None
        self._no_improvement_count = callback.stale if callback else result.checkpoint.stale
        return finished

    def _partial_fit(self, X: Any, y: Any, weights: Any, classes: Any = None) -> None:
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        with self._all_or_nothing():
            rows, optimizer = self._rows(X, y, weights, classes=classes), settings.optimizer(self)
            schema = self._schema(checks.precision(self._params if self.__sklearn_is_fitted__() else rows.X))
            start, trainer = self._start(schema), self._trainer(schema, rows, None)
            earlier = self._earlier(trainer, optimizer)
            solver = stochastic.Solver(self, trainer, start, earlier, self._seed, self.t_)
            solver.slowdown, best = self._slowdown, self.best_loss_
            solver.train(optimizer, 1)
            now = self._record(solver, optimizer).checkpoint
        if best is None or self.loss_ < best - self.tol:
            stale = 0
        else:
            rate_rose = earlier and last_rate(optimizer, now) > last_rate(optimizer, earlier.checkpoint)
            stale = self._no_improvement_count + (not rate_rose)
        if stale > self.n_iter_no_change and solver.slow_down():
            self._slowdown, stale = solver.slowdown, 0
        self._no_improvement_count = stale

    def _check_settings(self) -> None:
        settings.check(self)

    def _features(self, X: Any, name: str = "X", reset: bool = False) -> Any:
        """Validate X as scikit-learn does. The schema checks its values later, and names the row."""
        clean = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in (np.float64, np.float32)
        if clean and not hasattr(self, "feature_names_in_"):  # validate_data would dominate a small fit
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == getattr(self, "n_features_in_", None):
                return X
        X = checks.plain(name, X) if np.ma.isMaskedArray(X) else X
        rules = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": False}
        try:
            X = validate_data(self, X, reset=reset, ensure_min_samples=0, **rules)
        except ValueError as error:
            raise error if name == "X" else ValueError(f"in {name}: {error}") from None
        return X if sparse.issparse(X) else checks.matrix(name, X)

    def _rows(self, X: Any, y: Any, weights: Any, suffix: str = "", classes: Any = None) -> Rows:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        first = not suffix and not self.__sklearn_is_fitted__()
        X = self._features(X, f"X{suffix}", reset=first)
        if first:
            self._sparse_y = sparse.issparse(y)
        y = self._targets(checks.plain(f"y{suffix}", y.toarray() if sparse.issparse(y) else y))
        if first:
            self._learn_targets(y, classes)
        if weights is not None:
            name = f"sample_weight{suffix}"
            weights = checks.numbers(name, weights).astype(np.float64)
            weights = checks.vector(name, weights if weights.ndim else np.full(X.shape[0], weights))
        return Rows(X, y, weights)

    def _start(self, schema: Schema) -> Array:
        """The weights to start from. A first fit draws them, and clears the counters."""
        model = settings.network(self, schema.loss.name)
        sizes = [schema.inputs, *model.hidden, schema.outputs]
        if self.__sklearn_is_fitted__():
            return packed(self.coefs_, self.intercepts_, sizes)
        random = check_random_state(self.random_state)
        self._params = initial_params(sizes, model.activation, random)
        self._seed = int(random.randint(2**31 - 1))
        self._result, self._slowdown, self._no_improvement_count = None, 1, 0
        self.t_, self.n_layers_ = 0, len(sizes)
        self.loss_curve_: list[float] = []
        self.validation_loss_curve_: list[float] | None = None
        self.validation_scores_: list[float] | None = None
        self.best_loss_: float | None = None
        self.best_validation_score_: float | None = None
        return self._params

    def _split(self, rows: Rows, schema: Schema) -> tuple[Rows, Rows]:
        """Hold out ``validation_fraction`` of the rows. A warm start holds out the same rows again."""
        rows.checked(schema)
        Y = schema.targets(rows.y)
        strata = (Y[:, 0] > 0).astype(str) if schema.loss.classifies and schema.outputs == 1 else None
        # If a class has one row, let train_test_split raise its error instead, as scikit-learn does.
        lone = strata is not None and 1 in np.bincount(Y[:, 0] > 0)
        if math.ceil(self.validation_fraction * len(Y)) < 2 and not lone:
            raise ValueError(
                f"The validation set is too small: validation_fraction={self.validation_fraction} "
                f"of {len(Y)} samples is under 2 rows"
            )
        kept, held = train_test_split(
            np.arange(len(Y)), test_size=self.validation_fraction, random_state=self._seed, stratify=strata
        )
        return rows.take(kept), rows.take(held)

    def _trainer(self, schema: Schema, rows: Rows, validation: Rows | None) -> Trainer:
        rows, validation = self._prepared(rows, validation, schema)
        if self.early_stopping and validation is None and self.solver != "lbfgs":
            rows, validation = self._split(rows, schema)
        is_sparse = sparse.issparse(rows.X) or (validation and sparse.issparse(validation.X))
        trainer = (SparseTrainer if is_sparse else Trainer).of(
            settings.network(self, schema.loss.name), rows.X, rows.y, batch_size=settings.batch_size(self),
            shuffle=self.shuffle, validation=validation, sample_weight=rows.weights, schema=schema, n_jobs=-1,
        )  # fmt: skip
        # As in scikit-learn, the loss is summed over the outputs, and alpha is divided by a batch's weight.
        total_weight = len(rows.y) if rows.weights is None else rows.weights.sum()
        l2 = self.alpha * trainer.steps_per_epoch / total_weight
        return replace(trainer, objective=trainer.objective._replace(factor=schema.loss.factor, l2=float(l2)))

    def _earlier(self, trainer: Trainer, optimizer: Optimizer) -> TrainResult | None:
        """The last run, if this run can continue from its optimizer state and batch order."""
        last, now = self._result, (trainer.model, trainer.schema.dtype, optimizer.state_name())
        return last if last and (last.model, last.schema.dtype, last.checkpoint.optimizer) == now else None

    def _keep(self, trainer: Trainer, params: Array, loss: float) -> None:
        if not (math.isfinite(loss) and np.isfinite(params).all()):
            raise ValueError(
                "training diverged to non-finite values; scale the data, or lower the learning rate"
            )
        self._params = params.astype(trainer.schema.dtype, copy=False)
        weights, biases = zip(*trainer.layout.dense_views(self._params.copy()), strict=True)
        self.coefs_: list[Array] = list(weights)
        self.intercepts_: list[Array] = list(biases)

    def _fit_lbfgs(self, trainer: Trainer, start: Array) -> None:
        found, curve = lbfgs.solve(self, trainer, start)
        self._keep(trainer, found.x, found.fun)
        self._result, self.n_iter_, self.best_validation_score_ = None, len(curve), None
        self.loss_ = float(found.fun) / settings.loss_divisor(trainer.schema)
        self.loss_curve_ = self.loss_curve_ + curve
        self.best_loss_ = min(self.loss_curve_, default=self.loss_)
        if not found.success:
            message = f"lbfgs stopped after {len(curve)} iterations, before it converged: {found.message}"
            warnings.warn(f"{message}. Scale the data, or raise max_iter", ConvergenceWarning, stacklevel=4)

    def _record(self, solver: stochastic.Solver, optimizer: Optimizer) -> TrainResult:
        trainer, result, divisor = solver.trainer, solver.last, settings.loss_divisor(solver.trainer.schema)
        assert result is not None
        history = solver.history
        losses = (history["loss"] / divisor).tolist()
        # Early stopping may have kept good weights from before the loss overflowed.
        loss = result.loss if solver.kept_params is result.params else 0.0
        self._keep(trainer, solver.kept_params, loss if self.early_stopping else loss + losses[-1])
        self._result, self.n_iter_, self.loss_ = result, len(losses), losses[-1]
        self._slowdown = solver.slowdown
        self.t_ += len(losses) * len(trainer.data.X)
        self.loss_curve_ += losses
        best = math.inf if self.best_loss_ is None else self.best_loss_
        self.best_loss_ = None if self.early_stopping else min(best, *losses)
        self.best_validation_score_ = solver.kept_score
        if solver.scorer:
            curve = (history["val_loss"] / divisor).tolist()
            self.validation_loss_curve_ = (self.validation_loss_curve_ or []) + curve
            self.validation_scores_ = (self.validation_scores_ or []) + solver.scorer.scores(history).tolist()
        if result.status == Status.DIVERGED:
            warn_of_divergence(
                f"training diverged: the loss ended at {self.loss_:.3g}", result.checkpoint.state
            )
        warn_if_schedule_ended(
            optimizer, result.checkpoint, len(losses) * trainer.steps_per_epoch, stacklevel=4
        )
        return result

    def _outputs(self, X: Any) -> tuple[Schema, Array]:
        """The last layer's values, from ``coefs_`` and ``intercepts_`` as they are now."""
        check_is_fitted(self)
        X = self._features(X)
        sizes = (X.shape[1], *map(len, self.intercepts_))
        params = packed(self.coefs_, self.intercepts_, sizes)
        schema = self._schema(checks.precision(X, params))
        X = SparseRows.of(X, schema.dtype) if sparse.issparse(X) else schema.features(X)
        return schema, outputs(network_layout(sizes, settings.ACTIVATIONS[self.activation]), params, X)

    def predict(self, X: Any) -> Array:
        """A value or a label for each row; a column for each output, where there are several."""
        schema, values = self._outputs(X)
        return schema.predict(values)
