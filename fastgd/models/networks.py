"""Models of dense layers, whose input and output widths come from the data."""

import math
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from fastgd._core import checks
from fastgd._core.layout import NORMS, Layout, Tensor, network_layout
from fastgd._core.losses import LOSSES
from fastgd._core.records import ACTIVATIONS, Array
from fastgd.models.base import Model
from fastgd.models.schema import Schema, clean_labels


class _Dense(Model):
    """What ``Linear`` and ``Network`` share."""

    norm: str | None = None
    residual: bool = False

    def schema(self, X: Any, y: Any, classes: Any = None) -> Schema:
        return Schema.of(LOSSES[self.loss], X, y, classes)

    def schema_of_widths(self, inputs: Any, outputs: Any, dtype: Any) -> Schema:
        widths = (
            checks.whole("inputs", inputs),
            checks.whole("outputs", outputs, 1 + LOSSES[self.loss].one_of_many),
        )
        return Schema(LOSSES[self.loss], np.dtype(dtype or np.float64), *widths)

    def layout(self, inputs: int, outputs: int) -> Layout:
        return network_layout((inputs, *self.hidden, outputs), self.activation, self.norm, self.residual)

    def with_hidden(self, hidden: tuple[int, ...]) -> Model:
        if not hidden:
            return Linear(self.loss)
        activation = self.activation if self.hidden else Network.activation
        return Network(hidden, activation, self.loss, norm=self.norm, residual=self.residual)

    def _schema_for(self, params: Any, X: Any, y: Any, classes: Any) -> Schema:
        if classes is None:
            self._check_all_classes(params, X, y)
        return self.schema(X, y, classes)

    def _check_all_classes(self, params: Any, X: Any, y: Any) -> None:
        """Refuse a batch that lacks a class, since a label's output is its rank among all the classes."""
        labels, loss = checks.plain("y", y), LOSSES[self.loss]
        if not loss.classifies or not labels.size or labels.size != len(np.atleast_1d(labels)):
            return
        output = self.layout(checks.matrix("X", X).shape[1], 1).tensors[-2]
        count, spare = divmod(np.size(params) - output.start, output.shape[0] + 1)
        count, seen = count if loss.one_of_many else 2, np.unique(clean_labels("y", y))
        if len(seen) < count and not spare:
            raise ValueError(f"y has {len(seen)} of the model's {count} classes; list them all in classes=")


@dataclass(frozen=True)
class Linear(_Dense):
    """The linear model ``X @ W + b``, initialised to zero. With cross-entropy it is logistic regression.

    >>> import fastgd
    >>> fastgd.Linear().loss_and_grad([2, 0], [1, 2], [3, 5])  # slope and intercept, x, y
    (1.0, array([-3., -2.]))
    """

    loss: str = "mse"
    hidden: ClassVar[tuple[int, ...]] = ()  # type: ignore[misc]
    activation: ClassVar[str] = "identity"  # type: ignore[misc]

    def __post_init__(self) -> None:
        checks.one_of("loss", self.loss, LOSSES)

    def initial_params(self, layout: Layout, seed: int | tuple[int, ...]) -> Array:
        return np.zeros((*np.shape(seed), layout.size))


@dataclass(frozen=True)
class Network(_Dense):
    """A multilayer perceptron, with Glorot-uniform weights (He-uniform for ReLU and GELU) and zero biases.

    norm: "layer" or "rms" normalises each hidden layer before its activation.
    residual: each hidden layer that follows one of the same width adds its input to its output.

    >>> import fastgd
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> fastgd.train(fastgd.Network(hidden=(8,)), X, y, fastgd.Adam(0.1)).predict([[1, 0], [1, 1]]).tolist()
    ['differ', 'same']
    """

    hidden: tuple[int, ...] = (10, 10)
    activation: str = "tanh"
    loss: str = "binary_cross_entropy"
    _: KW_ONLY
    norm: str | None = None
    residual: bool = False

    def __post_init__(self) -> None:
        widths = (
            self.hidden if np.iterable(self.hidden) and not isinstance(self.hidden, str) else [self.hidden]
        )
        object.__setattr__(self, "hidden", tuple(checks.whole("each of hidden", width) for width in widths))
        checks.one_of("activation", self.activation, ACTIVATIONS)
        checks.one_of("loss", self.loss, LOSSES)
        if self.norm is not None:
            checks.one_of("norm", self.norm, NORMS)
            if min(self.hidden, default=1) < 2:
                raise ValueError(f"norm needs hidden layers of at least two units; got {self.hidden}")
        if not isinstance(self.residual, bool):
            raise ValueError(f"residual must be True or False; got {self.residual!r}")
        if self.residual and all(a != b for a, b in pairwise(self.hidden)):
            raise ValueError(
                f"residual needs two consecutive hidden layers of equal width; got {self.hidden}"
            )

    def initial_bound(self, matrix: Tensor) -> float:
        inputs, width = matrix.shape
        return math.sqrt(6 / (inputs if self.activation in ("relu", "gelu") else inputs + width))
