"""``MLPClassifier``."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import neural_network
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastgd._core import checks
from fastgd._core.losses import LOSSES
from fastgd._core.records import Array
from fastgd.estimators import export
from fastgd.estimators.base import BaseMLP, Rows, has_stochastic_solver
from fastgd.models.schema import Schema, clean_labels


@dataclass(eq=False, repr=False)
class MLPClassifier(ClassifierMixin, BaseMLP):
    """A dense network for classes or multi-label data, with the arguments and attributes of scikit-learn's.

    ``solver`` also takes the name of any fastgd optimizer, or an instance such as ``fastgd.Lion(1e-4)``.
    ``class_weight`` is "balanced", or a dict from label to weight.
    ``fit`` also takes a validation set, and then leaves ``validation_loss_curve_``.

    >>> from fastgd import MLPClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["even", "odd", "odd", "even"]
    >>> MLPClassifier(solver="lbfgs", random_state=0).fit(X, y).predict([[0, 1]]).tolist()
    ['odd']
    """

    class_weight: Any = field(default=None, kw_only=True)
    loss = "log_loss"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(has_stochastic_solver)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on these rows. The first call needs every label as ``classes``."""
        self._check_settings()
        if self.class_weight == "balanced":
            raise ValueError('class_weight="balanced" needs all the rows, so partial_fit needs a dict')
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit")
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} differs from the earlier classes, {self.classes_}")
        self._partial_fit(X, y, sample_weight, classes)
        return self

    def predict(self, X: Any) -> Any:
        """One label for each row. For multi-label data, a 0 or 1 in each column: sparse if y was."""
        labels = super().predict(X)
        return self._like_y(labels) if self._multi_label else labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. For multi-label data, a row counts only if all its labels are correct."""
        check_is_fitted(self)
        if self._multi_label:
            y = y > 0 if sparse.issparse(y) else self._targets(checks.plain("y", y))
        return super().score(X, y, sample_weight)

    def to_sklearn(self) -> neural_network.MLPClassifier:
        """A copy as scikit-learn's class, with the same predictions, for tools such as ONNX export."""
        check_is_fitted(self)
        example = self._like_y(np.eye(self.n_outputs_, dtype=int)) if self._multi_label else self.classes_
        return export.to_sklearn(self, example)

    def _like_y(self, indicators: Array) -> Any:
        return sparse.csr_matrix(indicators) if self._sparse_y else indicators

    def predict_proba(self, X: Any) -> Array:
        """One column for each of ``classes_``. Never exactly 0 or 1, so logarithms of it are finite."""
        schema, outputs = self._outputs(X)
        shares = schema.probabilities(outputs)
        limits = np.finfo(shares.dtype)
        return shares.clip(limits.tiny, 1 - limits.epsneg)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of ``predict_proba``."""
        return np.log(self.predict_proba(X))

    @property
    def _multi_label(self) -> bool:
        return self.out_activation_ == "logistic" and self.n_outputs_ > 1

    def _check_settings(self) -> None:
        super()._check_settings()
        if isinstance(self.class_weight, dict):
            for label, weight in self.class_weight.items():
                checks.real(f"class_weight[{label!r}]", weight, least=0)
        elif self.class_weight is not None:
            checks.one_of("class_weight, unless a dict or None,", self.class_weight, ["balanced"])

    def _targets(self, y: Array) -> Array:
        """Multi-label data may use -1 instead of 0."""
        signs = y.ndim == 2 and y.shape[1] > 1 and y.dtype.kind in "if" and (np.abs(y) == 1).all()
        return y > 0 if signs else y

    def _check_warm_start(self, rows: Rows) -> None:
        warm = self.__sklearn_is_fitted__() and not self._multi_label
        if warm and not np.array_equal(found := np.unique(clean_labels("y", rows.y)), self.classes_):
            raise ValueError(
                f"warm_start needs the classes of the last fit, {self.classes_}, but y has {found}; "
                "use partial_fit for rows that lack some classes"
            )

    def _learn_targets(self, y: Array, classes: Any) -> None:
        if y.dtype.kind == "f" and (checks.finite("y", y) % 1).any():
            raise ValueError("y holds continuous values, not labels; for regression use MLPRegressor")
        if (labels := clean_labels("y", y)).ndim == 2:
            self.classes_, self.n_outputs_ = np.arange(y.shape[1]), y.shape[1]
        else:
            self.classes_ = np.unique(labels if classes is None else clean_labels("classes", classes))
            self.n_outputs_ = 1 if len(self.classes_) <= 2 else len(self.classes_)
        self.out_activation_ = "softmax" if labels.ndim == 1 and self.n_outputs_ > 1 else "logistic"

    def _schema(self, dtype: np.dtype) -> Schema:
        loss = LOSSES["cross_entropy" if self.out_activation_ == "softmax" else "binary_cross_entropy"]
        # One output stands for two classes. If y had a single class, both are that class.
        classes = self.classes_[[0, -1]] if self.n_outputs_ == 1 else self.classes_
        return Schema(
            loss, dtype, self.n_features_in_, self.n_outputs_, None if self._multi_label else classes
        )

    def _class_weights(self, rows: Rows, schema: Schema) -> Array:
        labels = self.classes_.tolist()
        if self.class_weight == "balanced":
            totals = np.bincount(_class_numbers(rows, schema), rows.weights, len(labels))
            # A class with no weight in these rows counts for nothing.
            return totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf)
        unknown = [label for label in self.class_weight if label not in labels]
        # A fold may lack a rare class, so an unknown label is an error only if some class has no weight.
        if unknown and any(label not in self.class_weight for label in labels):
            raise ValueError(f"class_weight has the label {unknown[0]!r}, which is not one of {labels}")
        return np.array([self.class_weight.get(label, 1) for label in labels], np.float64)

    def _prepared(self, rows: Rows, validation: Rows | None, schema: Schema) -> tuple[Rows, Rows | None]:
        if rows.y.shape[1:] == (1,):
            column_or_1d(rows.y, warn=True)
        if self.class_weight is None:
            return rows, validation
        if self._multi_label:
            raise ValueError("class_weight is not supported for multi-label y; use sample_weight")
        by_class = self._class_weights(rows, schema)

        def weighted(rows: Rows, prefix: str = "") -> Rows:
            by_row = 1 if rows.weights is None else rows.weights
            weights = by_class[_class_numbers(rows, schema, prefix)] * by_row
            if not weights.any():
                raise ValueError("class_weight leaves every row with a weight of zero")
            return rows._replace(weights=weights)

        return weighted(rows), weighted(validation, "validation ") if validation else None


def _class_numbers(rows: Rows, schema: Schema, prefix: str = "") -> Array:
    return rows.checked(schema, prefix).Y[:, 0].astype(np.intp)
