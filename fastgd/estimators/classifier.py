"""``MLPClassifier``."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if

from fastgd._core import checks
from fastgd._core.records import BINARY, SOFTMAX, Array
from fastgd.estimators.base import BaseMLP, takes_steps
from fastgd.estimators.network import Assignment, Samples
from fastgd.models.schema import Schema


@dataclass(eq=False, repr=False)
class MLPClassifier(ClassifierMixin, BaseMLP):
    """A dense network for classes or multi-label data, with the arguments and attributes of scikit-learn's.

    ``solver`` also takes the name of any fastgd optimizer, or a value such as ``fastgd.Lion(1e-4)``.
    ``class_weight`` is "balanced", or a dict from label to weight.
    ``fit`` also takes a validation set, and then leaves ``validation_loss_curve_``.
    """

    class_weight: Any = field(default=None, kw_only=True)
    loss = "log_loss"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(takes_steps)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on these rows. The first call needs ``classes``: every label there will be."""
        self._check_settings()
        if self.class_weight == "balanced":
            raise ValueError('partial_fit sees too few rows for class_weight="balanced"; pass a dict')
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit")
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} differs from the earlier classes, {self.classes_}")
        self._partial_fit(self._rows(X, y, sample_weight, classes=classes))
        return self

    def predict(self, X: Any) -> Array:
        """One label for each row; for multi-label data, a 0 or 1 in each column."""
        logits = self._logits(X)
        return (logits > 0).astype(int) if self._multi_label else self.classes_[logits.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Array:
        """One column for each of ``classes_``. Never exactly 0 or 1, so logarithms of it are finite."""
        logits = self._logits(X)
        shares = softmax(logits, axis=1) if self.out_activation_ == "softmax" else expit(logits)
        limits = np.finfo(shares.dtype)
        return shares.clip(limits.tiny, 1 - limits.epsneg)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of ``predict_proba``."""
        return np.log(self.predict_proba(X))

    def _logits(self, X: Any) -> Array:
        outputs = self._outputs(X)
        return np.hstack([-outputs, outputs]) if outputs.shape[1] == 1 else outputs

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

    def _learn_targets(self, X: Array, y: Array, classes: Any) -> None:
        if y.dtype.kind == "f" and (checks.finite("y", y) % 1).any():
            raise ValueError("y holds continuous values, not labels; for regression use MLPRegressor")
        self._schema = Schema.of(BINARY if y.ndim == 2 and y.shape[1] > 1 else SOFTMAX, X, y, classes)
        labels, outputs = self._schema.classes, self._schema.outputs
        self.classes_ = np.arange(outputs) if labels is None else labels
        self.n_outputs_ = 1 if labels is not None and outputs == 2 else outputs
        self.out_activation_ = "softmax" if labels is not None and outputs > 2 else "logistic"

    def _encode(self, y: Array, name: str) -> Array:
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        targets = self._schema.targets(y, name)
        return targets if self._multi_label else targets[:, 0].astype(np.intp)

    def _class_weights(self, rows: Samples) -> Array:
        labels = self.classes_.tolist()
        if self.class_weight == "balanced":
            totals = np.bincount(rows.y, rows.weights, len(labels))
            # A class with no weight in these rows counts for nothing.
            return totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf)
        unknown = [label for label in self.class_weight if label not in labels]
        # A fold may lack a rare class, so a spare label is a fault only if some class went unnamed.
        if unknown and any(label not in self.class_weight for label in labels):
            raise ValueError(f"class_weight has the label {unknown[0]!r}, which is not one of {labels}")
        return np.array([self.class_weight.get(label, 1) for label in labels], np.float64)

    def _assignment(self, rows: Samples, validation: Samples | None) -> Assignment:
        if self.class_weight is not None:
            if self._multi_label:
                raise ValueError("class_weight is not supported for multi-label y; use sample_weight")
            by_class = self._class_weights(rows)
            rows = _weighted(rows, by_class)
            validation = _weighted(validation, by_class) if validation else None
        loss = "cross_entropy" if self.out_activation_ == "softmax" else "binary_cross_entropy"
        classes = None if self._multi_label else np.arange(len(self.classes_))
        return Assignment(self._model(loss), classes, rows, validation)


def _weighted(rows: Samples, by_class: Array) -> Samples:
    weights = by_class[rows.y] * (1 if rows.weights is None else rows.weights)
    if not weights.any():
        raise ValueError("class_weight leaves every row with a weight of zero")
    return rows._replace(weights=weights)
