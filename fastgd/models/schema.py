"""A model's schema: the widths, labels and column names of its training data, which other data must match."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastgd._core import checks
from fastgd._core.losses import Loss
from fastgd._core.records import Array, Data

_LABELS_AT_ONCE = 1 << 16  # bounds the temporary memory of looking them up


def _column_names(X: Any) -> tuple[str, ...] | None:
    return tuple(map(str, getattr(X, "columns", ()))) or None


def clean_labels(name: str, given: Any) -> Array:
    """Validate labels, which are numbers or text, in one column or several."""
    y = checks.plain(name, given)
    if y.ndim not in (1, 2) or not y.size:
        raise ValueError(
            f"{name} has no rows" if y.ndim == 1 else f"{name} must have shape (rows,), not {y.shape}"
        )
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.dtype.kind in "OT":
        y = _unboxed(name, y)
    return checks.finite(name, y) if y.dtype.kind == "f" else y


def _unboxed(name: str, y: Array) -> Array:
    """Convert an array of Python objects to one that is all text or all numbers."""
    cells = y.ravel().tolist()
    is_text = [isinstance(cell, str) for cell in cells]
    if not any(is_text):
        checks.numbers(name, y)
    elif not all(is_text):
        odd = is_text.index(False)
        raise ValueError(f"{name} has {cells[odd]!r} in row {odd // (y.size // len(y))}, among text labels")
    return np.array(cells).reshape(y.shape)


def _distinct(labels: Array) -> Array:
    """The sorted distinct labels. Counting is much quicker than ``np.unique``, a tenth of a small run."""
    if labels.dtype.kind in "ib" and labels.ndim == 1 and labels.min() >= 0 and labels.max() < len(labels):
        return np.bincount(labels).nonzero()[0].astype(labels.dtype)
    return np.unique(labels)


def _find_classes(loss: Loss, labels: Array, name: str) -> Array:
    classes = _distinct(labels)
    if len(classes) < 2:
        raise ValueError(f"{name} has one class only ({classes[0]}); classification needs at least two")
    if name != "classes" and classes.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any():
        raise ValueError(f'{name} holds continuous values, not labels; for regression use loss="mse"')
    if not loss.one_of_many and len(classes) > 2:
        raise ValueError(f'{name} has {len(classes)} classes; use loss="cross_entropy" for more than two')
    return classes


def _unseen_label(name: str, labels: Array, row: int) -> ValueError:
    return ValueError(f"{name} has the label {labels[row].item()!r} in row {row}, which training never saw")


def _check_rounding(name: str, given: Array, rounded: Array) -> None:
    """Refuse targets whose variation is lost in float32's seven digits, because of a large offset."""
    low, high = given.min(axis=0).astype(np.float64), given.max(axis=0).astype(np.float64)
    size = np.maximum(-low, high)
    for column in np.flatnonzero((high - low < 1e-5 * size) & (high - low > 1e-13 * size)):
        if np.abs(given[:, column] - rounded[:, column]).max() > 1e-3 * (high - low)[column]:
            raise ValueError(
                f"{name} varies by only {(high - low)[column]:.3g} around {size[column]:.3g}, too fine "
                f"for float32, the precision of X; subtract its mean from {name}, or train on float64 X"
            )


@dataclass(frozen=True, eq=False)
class Schema:
    loss: Loss
    dtype: np.dtype
    inputs: int
    outputs: int
    classes: Array | None = None  # sorted; None for regression and for several binary outputs
    columns: tuple[str, ...] | None = None

    @property
    def positions(self) -> int:
        """The number of samples in a row of X."""
        return 1

    @classmethod
    def of(cls, loss: Loss, X: Any, y: Any, classes: Any = None) -> "Schema":
        """Infer the schema from training data. ``classes`` lists the labels if ``y`` may lack some."""
        rows, found = checks.matrix("X", X), None
        if not loss.classifies:
            outputs = checks.matrix("y", y).shape[1]
        elif (labels := clean_labels("y", y)).ndim == 2:
            if loss.one_of_many:
                raise ValueError(
                    f'y must be one label for each row with loss="cross_entropy", not {labels.shape}'
                )
            outputs = labels.shape[1]
        else:
            checks.same_rows("y", labels, "X", rows)
            name, listed = ("y", labels) if classes is None else ("classes", clean_labels("classes", classes))
            found = _find_classes(loss, listed, name)
            outputs = len(found) if loss.one_of_many else 1
        return cls(loss, checks.precision(rows), rows.shape[1], outputs, found, _column_names(X))

    def features(self, X: Any, name: str = "X") -> Array:
        """Validate X. If it has named columns, they are matched by name."""
        names = _column_names(X)
        if names and self.columns and names != self.columns:
            if missing := [column for column in self.columns if column not in names]:
                raise ValueError(f"{name} lacks the column {missing[0]!r}, which training had")
            if extra := [column for column in names if column not in self.columns]:
                raise ValueError(f"{name} has the column {extra[0]!r}, which training did not have")
            by_name = dict(zip(names, X.columns, strict=True))
            X = X[[by_name[column] for column in self.columns]]
        rows = checks.matrix(name, X)
        if rows.shape[1] != self.inputs:
            raise ValueError(f"{name} has {rows.shape[1]} columns but the model takes {self.inputs}")
        return checks.finite(name, checks.frozen(rows, self.dtype))

    def _class_numbers(self, y: Any, name: str) -> Array:
        assert self.classes is not None
        labels = clean_labels(name, y)
        if labels.ndim != 1:
            raise ValueError(f"{name} must be one label for each row, not {labels.shape}")
        if (labels.dtype.kind in "fiub") != (self.classes.dtype.kind in "fiub"):
            raise _unseen_label(name, labels, 0)
        numbers = np.empty((len(labels), 1), self.dtype)
        for first in range(0, len(labels), _LABELS_AT_ONCE):
            part = labels[first : first + _LABELS_AT_ONCE]
            positions = self.classes.searchsorted(part)
            unseen = self.classes.take(positions, mode="clip") != part
            if unseen.any():
                raise _unseen_label(name, labels, first + int(unseen.argmax()))
            numbers[first : first + len(part), 0] = positions
        return numbers

    def targets(self, y: Any, name: str = "y") -> Array:
        if self.classes is not None:
            return checks.frozen(self._class_numbers(y, name), self.dtype)
        given = checks.matrix(name, y)
        Y = checks.finite(name, checks.frozen(given, self.dtype))
        if given.itemsize > Y.itemsize:
            _check_rounding(name, given, Y)
        if Y.shape[1] != self.outputs:
            raise ValueError(f"{name} has {Y.shape[1]} columns but the model has {self.outputs} outputs")
        if self.loss.classifies and (other := (Y != 0) & (Y != 1)).any():
            row, column = np.argwhere(other)[0]
            raise ValueError(f"{name} must hold 0 or 1 in each column, but has {Y[row, column]} in row {row}")
        if (least := self.loss.least_target) > -np.inf and (low := (least > Y).any(axis=1)).any():
            raise ValueError(
                f"{name} is below {least:g} in row {low.argmax()}, which {self.loss.name} loss forbids"
            )
        return Y

    def by_row(self, outputs: Array, X: Any) -> Array:
        """Reshape a backend's outputs for these rows to the shape that users get."""
        return outputs

    def predict(self, outputs: Array) -> Array:
        """Values for regression, labels for classification."""
        if not self.loss.classifies:
            return self.loss.predict(outputs[:, 0] if self.outputs == 1 else outputs)
        if self.classes is None:
            return (outputs > 0).astype(np.intp)
        return self.classes[outputs.argmax(axis=-1) if self.loss.one_of_many else (outputs[:, 0] > 0) * 1]

    def probabilities(self, outputs: Array) -> Array:
        """One column for each of ``classes``, or for each binary output where there are several."""
        if not self.loss.classifies:
            raise ValueError(f"predict_proba needs a cross-entropy loss, not {self.loss.name!r}")
        two_classes = self.classes is not None and not self.loss.one_of_many
        return self.loss.predict(np.hstack([-outputs, outputs]) if two_classes else outputs)

    def data(self, X: Any, y: Any, weights: Any = None, *, prefix: str = "") -> Data:
        """Validate X, y and the weights. If the loss is a mean, the weights are scaled to average 1."""
        rows, Y = self.features(X, f"{prefix}X"), self.targets(y, f"{prefix}y")
        checks.same_rows(f"{prefix}y", Y, f"{prefix}X", rows)
        if weights is None:
            return Data(rows, Y, rows[0, :0])
        name = f"{prefix}sample_weight"
        weights = checks.finite(name, checks.vector(name, weights).astype(np.float64))
        checks.same_rows(name, weights, f"{prefix}X", rows)
        if (weights < 0).any():
            raise ValueError(f"{name} is negative in row {(weights < 0).argmax()}")
        if not weights.any():
            raise ValueError(f"{name} is zero in every row")
        if not weights.all():  # a placeholder target may overflow, and a zero weight times infinity is NaN
            Y = checks.frozen(np.where(weights[:, None] > 0, Y, Y[weights.argmax()]), self.dtype)
        return Data(
            rows, Y, checks.frozen(weights / weights.mean() if self.loss.mean else weights, self.dtype)
        )
