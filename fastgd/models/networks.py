"""The models: immutable descriptions, whose input and output widths come from the data."""

import functools
import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from fastgd._core import arguments, backends, checks, threads
from fastgd._core.backends import Backend
from fastgd._core.losses import FORMULAS, LOSSES
from fastgd._core.records import (
    ACTIVATIONS,
    IN_ORDER,
    WEIGHT_STREAM,
    Array,
    Data,
    Objective,
    count_parameters,
    loss_scale,
    random_bits,
)
from fastgd.models.schema import Schema, clean_labels

_CELLS_AT_ONCE = 200_000_000  # parameters times rows
_MOST_KEPT_PARAMETERS = 10_000


def full_loss(
    backend: Backend,
    objective: Objective,
    params: Array,
    data: Data,
    work: Any = None,
    gradient: bool = False,
) -> tuple[float, float]:
    """The loss over all the rows, and the share that get their label right. ``work`` takes the gradient."""
    rows = len(data.X)
    work = work or backend.workspace(objective.sizes, rows, params.dtype)
    batch = (0, rows, loss_scale(objective, rows), gradient)
    loss, hits = threads.call(
        rows * (len(params) + 50), backend.batch_loss, objective, params, data, IN_ORDER, batch, work
    )
    return loss, hits / rows


def outputs(backend: str, params: Array, sizes: Any, X: Array, activation: str) -> Array:
    """``dense_forward`` on brief blocks of rows, since a twin holds every layer's values for all it gets."""
    forward, step = backends.load(backend).dense_forward, max(256, _CELLS_AT_ONCE // (len(params) + 1000))
    return np.concatenate(
        [forward(params, sizes, X[i : i + step], activation) for i in range(0, len(X), step)]
    )


def check_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise ValueError(f"model must be a value such as fastgd.Linear() or fastgd.Network(); got {model!r}")


class Model:
    """What ``Linear`` and ``Network`` share."""

    hidden: tuple[int, ...]
    activation: str
    loss: str

    def objective(self, schema: Schema, l2: float = 0.0) -> Objective:
        sizes = (schema.inputs, *self.hidden, schema.outputs)
        if (count := count_parameters(sizes)) > checks.MAX_PARAMETERS:
            raise ValueError(f"hidden gives {count:,} parameters; the limit is {checks.MAX_PARAMETERS:,}")
        loss, l2 = schema.loss, checks.real("l2", l2, least=0)
        codes = ACTIVATIONS.index(self.activation), FORMULAS.index(loss.formula)
        return Objective(np.array(sizes, np.intp), *codes, loss.per_row(schema.outputs), loss.mean, l2)

    def initial_params(self, sizes: Any, seed: int) -> Array:
        """The float64 weights and biases that ``train`` starts from."""
        return np.zeros(count_parameters(sizes))

    def _check_all_classes(self, params: Any, X: Any, y: Any) -> None:
        """A label's output is its rank among all the classes, which a batch that lacks some can't show."""
        labels, loss = checks.plain("y", y), LOSSES[self.loss]
        if not loss.classifies or not labels.size or labels.size != len(np.atleast_1d(labels)):
            return
        before = (checks.matrix("X", X).shape[1], *self.hidden)
        count, spare = divmod(np.size(params) - count_parameters(before), before[-1] + 1)
        count, seen = count if loss.one_of_many else 2, np.unique(clean_labels("y", y))
        if len(seen) < count and not spare:
            raise ValueError(f"y has {len(seen)} of the model's {count} classes; list them all in classes=")

    def loss_and_grad(
        self,
        params: Any,
        X: Any,
        y: Any,
        backend: str = "numba",
        *,
        sample_weight: Any = None,
        l2: float = 0.0,
        classes: Any = None,
    ) -> tuple[float, Array]:
        """The loss over these rows, and its flat gradient. The arguments are as for ``train``."""
        engine = backends.load(backend)
        if classes is None:
            self._check_all_classes(params, X, y)
        schema = Schema.of(LOSSES[self.loss], X, y, classes)
        objective = self.objective(schema, l2)
        data = schema.data(X, y, sample_weight)
        params = arguments.parameters("params", params, objective.sizes, schema.dtype).copy()
        work = engine.workspace(objective.sizes, len(data.X), schema.dtype)
        return full_loss(engine, objective, params, data, work, gradient=True)[0], work.gradient.copy()


@dataclass(frozen=True)
class Linear(Model):
    """``X @ W + b``, from zeros. With a cross-entropy loss it is logistic regression.

    >>> import fastgd
    >>> fastgd.Linear().loss_and_grad([2, 0], [1, 2], [3, 5])  # slope and intercept, x, y
    (1.0, array([-3., -2.]))
    """

    loss: str = "mse"
    hidden: ClassVar[tuple[int, ...]] = ()  # type: ignore[misc]
    activation: ClassVar[str] = "identity"  # type: ignore[misc]

    def __post_init__(self) -> None:
        checks.one_of("loss", self.loss, LOSSES)


@dataclass(frozen=True)
class Network(Model):
    """Dense layers, from Glorot-uniform weights (He-uniform for ReLU) and zero biases.

    >>> import fastgd
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> fastgd.train(fastgd.Network(hidden=(8,)), X, y, fastgd.Adam(0.1)).predict([[1, 0], [1, 1]]).tolist()
    ['differ', 'same']
    """

    hidden: tuple[int, ...] = (10, 10)
    activation: str = "tanh"
    loss: str = "binary_cross_entropy"

    def __post_init__(self) -> None:
        widths = (
            self.hidden if np.iterable(self.hidden) and not isinstance(self.hidden, str) else [self.hidden]
        )
        object.__setattr__(self, "hidden", tuple(checks.whole("each of hidden", width) for width in widths))
        checks.one_of("activation", self.activation, ACTIVATIONS)
        checks.one_of("loss", self.loss, LOSSES)

    def initial_params(self, sizes: Any, seed: int) -> Array:
        widths, relu = tuple(map(int, sizes)), self.activation == "relu"
        if count_parameters(widths) > _MOST_KEPT_PARAMETERS:
            return _uniform_weights(widths, relu, seed)
        return _kept_weights(widths, relu, seed).copy()


def _uniform_weights(sizes: tuple[int, ...], relu: bool, seed: int) -> Array:
    positions = np.arange(count_parameters(sizes), dtype=np.uint64)
    bits = random_bits(np.array([seed], np.uint64), WEIGHT_STREAM, positions)
    params, start = bits.view(np.int64) * 2.0**-63, 0  # uniform between -1 and 1
    for inputs, width in pairwise(sizes):
        bias = start + inputs * width
        params[start:bias] *= math.sqrt(6 / (inputs if relu else inputs + width))
        start = bias + width
        params[bias:start] = 0
    return params


# Every optimizer and rate of a comparison starts from the same few seeds.
_kept_weights = functools.lru_cache(64)(_uniform_weights)
