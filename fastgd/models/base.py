"""The base class of models: an immutable description that gives a Layout, a loss and initial weights."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from fastgd._core import arguments, backends, checks, threads
from fastgd._core.backends import Backend
from fastgd._core.layout import MATRIX_ROLES, Layout, Tensor, layers_in
from fastgd._core.losses import FORMULAS
from fastgd._core.records import IN_ORDER, WEIGHT_STREAM, Array, Data, Objective, loss_scale, random_bits
from fastgd.models.schema import Schema

_CELLS_AT_ONCE = 200_000_000  # parameters times samples


def full_loss(
    backend: Backend,
    objective: Objective,
    params: Array,
    data: Data,
    work: Any = None,
    gradient: bool = False,
) -> tuple[float, float]:
    """Return the loss and the accuracy over all the rows. With ``gradient``, also fill ``work.gradient``."""
    rows = len(data.X)
    work = work or backend.workspace(objective.layers, rows, params.dtype)
    batch = (0, rows, loss_scale(objective, rows), gradient)
    loss, hits = threads.call(
        len(data.Y) * (len(params) + 50), backend.batch_loss, objective, params, data, IN_ORDER, batch, work
    )
    return loss, hits / rows


def outputs(backend: str, layout: Layout, params: Array, X: Array) -> Array:
    """The model's outputs for validated rows, with a row for each sample.

    It works in blocks, since the NumPy backend keeps every layer's activations for all the rows of a call.
    """
    package, last = backends.load(backend), layers_in(layout.table)[-1]
    params = arguments.parameters("params", params, layout, X.dtype)
    step = -(-max(256, _CELLS_AT_ONCE // (layout.size + 1000)) // last.positions)
    work = package.workspace(layout.table, len(X), X.dtype)
    out = np.empty((len(X) * last.positions, last.width), X.dtype)
    for first in range(0, len(X), step):
        part = out[first * last.positions : (first + step) * last.positions]
        package.fill_outputs(layout.table, params, X[first : first + step], part, work)
    return out


def check_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise ValueError(
            f"model must be an instance such as fastgd.Linear() or fastgd.Network(); got {model!r}"
        )


class Model(ABC):
    hidden: tuple[int, ...]  # the widths of its hidden layers, or blocks
    activation: str
    loss: str

    @abstractmethod
    def schema(self, X: Any, y: Any, classes: Any = None) -> Schema:
        """Infer the schema from training data. ``classes`` lists the labels if ``y`` may lack some."""

    @abstractmethod
    def schema_of_widths(self, inputs: Any, outputs: Any, dtype: Any) -> Schema:
        """Make a schema without data. An argument that is None takes the model's own value or default."""

    @abstractmethod
    def layout(self, inputs: int, outputs: int) -> Layout:
        """The layout for data with these numbers of inputs and outputs."""

    @abstractmethod
    def with_hidden(self, hidden: tuple[int, ...]) -> "Model":
        """A copy of the model whose hidden layers, or blocks, have these widths."""

    def initial_bound(self, matrix: Tensor) -> float:
        """The matrix is initialised uniformly between minus and plus this bound."""
        return 0.0

    @abstractmethod
    def _schema_for(self, params: Any, X: Any, y: Any, classes: Any) -> Schema:
        """The schema for ``loss_and_grad``, which is given one batch and existing parameters."""

    def objective(self, schema: Schema, l2: float = 0.0) -> Objective:
        layout, loss = self.layout(schema.inputs, schema.outputs), schema.loss
        factor, l2 = loss.per_row(schema.outputs) / schema.positions, checks.real("l2", l2, least=0)
        return Objective(layout.table, FORMULAS.index(loss.formula), factor, loss.mean, l2)

    def initial_params(self, layout: Layout, seed: int | tuple[int, ...]) -> Array:
        """The float64 parameters that ``train`` starts from, or a row of them for each of several seeds."""
        seeds, numbers = np.array(seed, np.uint64)[..., None], np.arange(layout.size, dtype=np.uint64)
        params = random_bits(seeds, WEIGHT_STREAM, numbers).view(np.int64) * 2.0**-63  # from -1 to 1
        for tensor in layout.tensors:
            if tensor.role in MATRIX_ROLES:
                params[..., tensor.start : tensor.stop] *= self.initial_bound(tensor)
            else:
                params[..., tensor.start : tensor.stop] = tensor.role == "gain"
        return params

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
        package, schema = backends.load(backend), self._schema_for(params, X, y, classes)
        objective, layout = self.objective(schema, l2), self.layout(schema.inputs, schema.outputs)
        data = schema.data(X, y, sample_weight)
        params = arguments.parameters("params", params, layout, schema.dtype).copy()
        work = package.workspace(objective.layers, len(data.X), schema.dtype)
        return full_loss(package, objective, params, data, work, gradient=True)[0], work.gradient.copy()
