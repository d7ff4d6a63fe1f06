"""``MLPRegressor``."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn import neural_network
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastgd._core import checks
from fastgd._core.losses import LOSSES
from fastgd._core.records import Array
from fastgd.estimators import export
from fastgd.estimators.base import BaseMLP, has_stochastic_solver
from fastgd.models.schema import Schema

_OUT_ACTIVATIONS = {"squared_error": "identity", "poisson": "exp"}


@dataclass(eq=False, repr=False)
class _Loss:
    """As the last base class, this puts ``loss`` first among the arguments, where scikit-learn has it."""

    loss: str = "squared_error"


@dataclass(eq=False, repr=False)
class MLPRegressor(RegressorMixin, BaseMLP, _Loss):
    """A dense network for one or many targets, with the arguments and attributes of scikit-learn's.

    ``solver`` also takes the name of any fastgd optimizer, or an instance such as ``fastgd.Lion(1e-4)``.
    ``fit`` also takes a validation set, and then leaves ``validation_loss_curve_``.
    ``loss="poisson"`` fits counts, and predicts the exponential of the last layer.

    >>> from fastgd import MLPRegressor
    >>> model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", random_state=0)
    >>> model.fit([[0], [1], [2]], [1, 3, 5]).predict([[4]]).round(2)
    array([9.])
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @available_if(has_stochastic_solver)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows, continuing from the last call."""
        self._check_settings()
        self._partial_fit(X, y, sample_weight)
        return self

    def to_sklearn(self) -> neural_network.MLPRegressor:
        """A copy as scikit-learn's class, with the same predictions, for tools such as ONNX export."""
        check_is_fitted(self)
        return export.to_sklearn(self)

    def _check_settings(self) -> None:
        checks.one_of("loss", self.loss, _OUT_ACTIVATIONS)
        super()._check_settings()

    def _learn_targets(self, y: Array, classes: Any) -> None:
        self.n_outputs_, self.out_activation_ = checks.matrix("y", y).shape[1], _OUT_ACTIVATIONS[self.loss]

    def _start(self, schema: Schema) -> Array:
        if self.out_activation_ != _OUT_ACTIVATIONS[self.loss]:
            raise ValueError(f"loss={self.loss!r} can't continue from weights fitted with another loss")
        return super()._start(schema)

    def _schema(self, dtype: np.dtype) -> Schema:
        loss = LOSSES["poisson" if self.out_activation_ == "exp" else "half_mse"]
        return Schema(loss, dtype, self.n_features_in_, self.n_outputs_)
