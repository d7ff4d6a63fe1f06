"""What ``train``, ``minimize`` and ``multistart`` return."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastgd._core import backends
from fastgd._core.records import Array
from fastgd._core.status import Status
from fastgd.models.base import full_loss, outputs
from fastgd.models.saving import SavedRun


@dataclass(frozen=True, eq=False)
class DescentResult:
    """The result of ``minimize``: the final point and value, the status, and the path."""

    x: Any  # a float or a vector, as x0 was
    value: float
    status: Status
    path: Array = field(repr=False)  # x0, then x after each step
    values: Array = field(repr=False)  # f along the path
    evaluations: int = field(default=0, repr=False)  # of the gradient

    @property
    def steps(self) -> int:
        return len(self.path) - 1

    @property
    def history(self) -> dict[str, Array]:
        """``"loss"``: f after each step."""
        return {"loss": self.values[1:]}


@dataclass(frozen=True, eq=False)
class MultistartResult:
    """The result of ``multistart``. Each array has one entry for each start."""

    x: Array
    value: Array
    diverged: Array
    converged: Array = field(repr=False)

    @property
    def status(self) -> Array:
        return np.select(
            [self.diverged, self.converged], [Status.DIVERGED, Status.CONVERGED], Status.COMPLETED
        )


@dataclass(frozen=True, eq=False)
class TrainResult(SavedRun):
    """A trained model: its ``params``, ``loss``, ``status`` and ``history``, and its predictions."""

    @property
    def steps(self) -> int:
        """The number of steps taken, including those of earlier runs whose optimizer state was resumed."""
        return self.checkpoint.steps

    @property
    def evaluations(self) -> int:
        """The number of gradient evaluations: one for each step, unless the optimizer asks for more."""
        return self.checkpoint.evaluations

    @property
    def classes(self) -> Array | None:
        """The labels, in the order of ``predict_proba``'s columns."""
        return self.schema.classes

    @property
    def layers(self) -> list[tuple[Array, Array]]:
        """Each dense layer's (W, b), as views of ``params``."""
        return self.layout.dense_views(self.params)

    @property
    def tensors(self) -> dict[str, Array]:
        """Each tensor by name, as a view of ``params``, in the order in which they are stored."""
        return self.layout.views(self.params)

    def decision_function(self, X: Any) -> Array:
        """The outputs before any loss: shape (rows, outputs), or (rows, positions, vocabulary)."""
        rows = self.schema.features(X)
        if not np.isfinite(self.params).all():
            raise ValueError("this run diverged, so its parameters are not finite; train at a smaller rate")
        return self.schema.by_row(outputs(self.backend, self.layout, self.params, rows), X)

    def predict(self, X: Any) -> Array:
        """Values for regression, labels for classification."""
        return self.schema.predict(self.decision_function(X))

    def predict_proba(self, X: Any) -> Array:
        """One column for each of ``classes``, or for each binary output where there are several."""
        return self.schema.probabilities(self.decision_function(X))

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, float]:
        """The ``"loss"`` on these rows, without any penalty, and for classification the ``"accuracy"``."""
        data, params = self.schema.data(X, y, sample_weight), np.require(self.params, requirements=["C", "W"])
        loss, accuracy = full_loss(
            backends.load(self.backend), self.model.objective(self.schema), params, data
        )
        return {"loss": loss, "accuracy": accuracy} if self.schema.loss.classifies else {"loss": loss}
