"""``MLPRegressor``."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if

from fastgd._core import checks
from fastgd._core.losses import LOSSES
from fastgd._core.records import Array
from fastgd.estimators.base import BaseMLP, takes_steps
from fastgd.models.schema import Schema


@dataclass(eq=False, repr=False)
class _Loss:
    """As the last base class, this puts ``loss`` first among the arguments, where scikit-learn has it."""

    loss: str = "squared_error"


@dataclass(eq=False, repr=False)
class MLPRegressor(RegressorMixin, BaseMLP, _Loss):
    """A dense network for one or many targets, with the arguments and attributes of scikit-learn's.

    ``solver`` also takes the name of any fastgd optimizer, or a value such as ``fastgd.Lion(1e-4)``.
    ``fit`` also takes a validation set, and then leaves ``validation_loss_curve_``.
    ``loss="poisson"`` is not supported.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @available_if(takes_steps)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows, going on from the last call."""
        self._check_settings()
        self._partial_fit(self._rows(X, y, sample_weight))
        return self

    def _check_settings(self) -> None:
        if self.loss != "squared_error":
            raise ValueError(f'loss={self.loss!r} is not supported; the only loss is "squared_error"')
        super()._check_settings()

    def _learn_targets(self, y: Array, classes: Any) -> None:
        self.n_outputs_, self.out_activation_ = checks.matrix("y", y).shape[1], "identity"

    def _schema(self, dtype: np.dtype) -> Schema:
        return Schema(LOSSES["half_mse"], dtype, self.n_features_in_, self.n_outputs_)
