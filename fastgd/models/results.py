"""What ``train``, ``minimize`` and ``multistart`` return."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastgd._core import backends
from fastgd._core.records import BINARY, SOFTMAX, SQUARED, Array
from fastgd._core.status import Status
from fastgd.models.networks import Model, full_loss, outputs
from fastgd.models.schema import Schema
from fastgd.reference.dense import layers
from fastgd.reference.elementary import sigmoid


@dataclass(frozen=True, eq=False)
class DescentResult:
    x: Any  # a float or a vector, as x0 was
    value: float
    status: Status
    path: Array = field(repr=False)  # x0, then x after each step
    values: Array = field(repr=False)  # f along the path

    @property
    def history(self) -> dict[str, Array]:
        """``"loss"``: f after each step."""
        return {"loss": self.values[1:]}


@dataclass(frozen=True, eq=False)
class MultistartResult:
    """One entry for each start."""

    x: Array
    value: Array
    diverged: Array

    @property
    def status(self) -> Array:
        return np.where(self.diverged, Status.DIVERGED, Status.COMPLETED)


class Checkpoint(NamedTuple):
    """What a run needs, besides its result, to go on as if it had never stopped."""

    optimizer: str  # the class whose state this is
    state: Array
    params: Array  # the last ones, which with patience need not be the best
    steps: int
    seed: int
    monitor: str  # the metric behind `best` and `stale`; empty without patience
    best: float
    stale: int
    check: float  # the monitored rows' loss at the result's params: tells whether the data is still the same
    start_loss: float  # NaN unless the divergence test has needed it


@dataclass(frozen=True, eq=False)
class TrainResult:
    model: Model
    status: Status
    loss: float  # of `params` on the training rows, with any penalty
    params: Array = field(repr=False)  # for each layer, W (inputs by outputs, row-major), then b
    history: dict[str, Array] = field(repr=False)  # one value for each epoch
    schema: Schema = field(repr=False)
    checkpoint: Checkpoint = field(repr=False)
    backend: str = field(default="numba", repr=False)

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.schema.inputs, *self.model.hidden, self.schema.outputs)

    @property
    def classes(self) -> Array | None:
        """The labels, in the order of ``predict_proba``'s columns."""
        return self.schema.classes

    @property
    def layers(self) -> list[tuple[Array, Array]]:
        """Each layer's (W, b), as views of ``params``."""
        return list(layers(self.params, self.sizes))

    def decision_function(self, X: Any) -> Array:
        """The outputs before any loss: shape (rows, outputs)."""
        rows = self.schema.features(X)
        if not np.isfinite(self.params).all():
            raise ValueError("this run diverged, so its parameters are not finite; train at a smaller rate")
        return outputs(self.backend, self.params, self.sizes, rows, self.model.activation)

    def predict(self, X: Any) -> Array:
        """Values for regression, labels for classification."""
        Z = self.decision_function(X)
        if self.schema.loss == SQUARED:
            return Z[:, 0] if Z.shape[1] == 1 else Z
        if self.classes is None:
            return (Z > 0).astype(np.intp)
        return self.classes[
            Z.argmax(axis=1) if self.schema.loss == SOFTMAX else (Z[:, 0] > 0).astype(np.intp)
        ]

    def predict_proba(self, X: Any) -> Array:
        """One column for each of ``classes``, or for each binary output where there are several."""
        if self.schema.loss == SQUARED:
            raise ValueError(f"predict_proba needs a cross-entropy loss, not {self.model.loss!r}")
        Z = self.decision_function(X)
        if self.schema.loss == BINARY:
            return sigmoid(Z if self.classes is None else np.hstack([-Z, Z]))
        shares = np.exp(Z - Z.max(axis=1, keepdims=True))
        return shares / shares.sum(axis=1, keepdims=True)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, float]:
        """The ``"loss"`` on these rows, without any penalty, and for classification the ``"accuracy"``."""
        engine, objective = backends.load(self.backend), self.model.objective(self.schema)
        data = self.schema.data(X, y, sample_weight, mean=objective.mean)
        work = engine.workspace(objective.sizes, len(data.X), self.schema.dtype)
        params = np.require(self.params, requirements=["C", "W"])
        loss, accuracy = full_loss(engine, objective, params, data, work)
        return {"loss": loss} if self.schema.loss == SQUARED else {"loss": loss, "accuracy": accuracy}

    def save(self, path: str | Path) -> None:
        """Write a file that ``fastgd.load`` opens. It holds no pickle."""
        from fastgd.models import saving as model_file

        model_file.write(path, self)
