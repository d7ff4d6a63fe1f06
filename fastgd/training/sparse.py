"""Train a plain dense network on a sparse X. The loop runs in Python, and calls compiled updates."""

import functools
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from scipy.sparse import csr_array

from fastgd import reference
from fastgd._core import backends, checks
from fastgd._core.layout import Layout, layers_in, network_layout, weights_and_biases
from fastgd._core.records import ACTIVATIONS, IN_ORDER, Array, Data, Objective
from fastgd.models.base import Model
from fastgd.models.schema import Schema
from fastgd.reference.layers import forward
from fastgd.reference.training import train_steps_with
from fastgd.reference.updates import advancing
from fastgd.training.trainer import Trainer

_BLOCK = 4096  # most rows at a time
_NARROW = 256  # with no more columns than this, the kernels on a dense block beat sparse products


class SparseRows(csr_array):
    """A validated CSR matrix whose ``len`` is its number of rows, as for an array."""

    def __len__(self) -> int:
        return self.shape[0]

    @classmethod
    def of(cls, X: Any, dtype: np.dtype, name: str = "X") -> Self:
        with np.errstate(over="ignore"):
            rows = cls(X, dtype=dtype)
        if not len(rows):
            raise ValueError(f"{name} has no rows")
        if not (good := np.isfinite(rows.data)).all():
            row = rows.indptr.searchsorted(good.argmin(), "right") - 1
            raise ValueError(f"{name} has NaN, infinity or a value too large for {dtype} in row {row}")
        return rows


def stand_in(X: Any) -> Array:
    """A dense placeholder with as many rows as X, so that a one-input schema can check y and the weights."""
    return np.zeros((X.shape[0], 1))


def outputs(layout: Layout, params: Array, X: SparseRows) -> Array:
    """The network's outputs before any loss."""
    blocks = (X[first : first + _BLOCK] for first in range(0, len(X), _BLOCK))
    return np.concatenate([forward(layout.table, params, block)[-1] for block in blocks])


def _used_columns(X: SparseRows) -> tuple[Array, SparseRows]:
    """Return the indices of the nonzero columns, and X with only those. Marking is quicker than sorting."""
    marked, position = np.zeros(X.shape[1], bool), np.empty(X.shape[1], X.indices.dtype)
    marked[X.indices] = True
    used = np.flatnonzero(marked)
    position[used] = np.arange(len(used))
    return used, SparseRows((X.data, position[X.indices], X.indptr), shape=(len(X), len(used)))


def _add_block(
    objective: Objective, params: Array, block: Data, scale: float, gradient: Array | None, halt: Array
) -> tuple[float, float]:
    """Return a block's unpenalised loss and correct predictions, and add its gradient to ``gradient``."""
    X, layers = cast(SparseRows, block.X), layers_in(objective.layers)
    inputs, width = layers[0].inputs, layers[0].width
    used: Any = slice(None)
    if inputs <= _NARROW:
        backend, block = backends.load("numba"), block._replace(X=X.toarray())
        block = Data(*(checks.frozen(part, params.dtype) for part in block))
    elif gradient is None:  # the NumPy loss accepts sparse rows, and needs no workspace here
        job, unpenalised = (0, len(X), scale, False), objective._replace(l2=0.0)
        return reference.batch_loss(unpenalised, params, block, IN_ORDER, job, cast(Any, None), halt)
    else:  # use a smaller network, whose inputs are only the columns that these rows use
        used, compact = _used_columns(X)
        backend, block = backends.load("numpy"), block._replace(X=compact)
    first_layer, widths = inputs * width, (block.X.shape[1], *(layer.width for layer in layers))
    own_layers = network_layout(widths, ACTIVATIONS[layers[0].activation]).table
    W = params[:first_layer].reshape(inputs, width)[used]
    own_params = np.concatenate([W.ravel(), params[first_layer:]])
    work = backend.workspace(own_layers, len(X), W.dtype)
    job, own = (0, len(X), scale, gradient is not None), objective._replace(layers=own_layers, l2=0.0)
    sums = backend.batch_loss(own, own_params, block, IN_ORDER, job, work, halt)
    if gradient is not None:
        gradient[:first_layer].reshape(inputs, width)[used] += work.gradient[: W.size].reshape(W.shape)
        gradient[first_layer:] += work.gradient[W.size :]
    return sums


@np.errstate(all="ignore")  # divergence is a status, not a warning
def batch_loss(
    objective: Objective, params: Array, data: Data, order: Array, job: tuple, work: Any, halt: Array
) -> tuple[float, float]:
    """The backends' ``batch_loss``, for a sparse X."""
    first, count, scale, with_gradient = job
    loss = hits = 0.0
    for layer in layers_in(objective.layers):
        (W, _), (dW, db) = (weights_and_biases(layer, flat) for flat in (params, work.gradient))
        loss += objective.l2 / 2 * float(np.vdot(W, W)) if objective.l2 else 0.0
        if with_gradient:
            np.multiply(W, objective.l2, out=dW)
            db[:] = 0
    for start in range(first, first + count, _BLOCK):
        span = slice(start, min(start + _BLOCK, first + count))
        rows = order[span] if order.size else span
        block = Data(data.X[rows], data.Y[rows], data.weights[rows] if data.weights.size else data.weights)
        sums = _add_block(objective, params, block, scale, work.gradient if with_gradient else None, halt)
        loss, hits = loss + sums[0], hits + sums[1]
        if halt[0]:
            break
    return loss, hits


class _SparseBackend:
    """The compiled backend, with replacements for the functions that read X."""

    def __init__(self) -> None:
        self.workspace, self.batch_loss = reference.workspace, batch_loss
        self.batch_loss_for = lambda *_: batch_loss
        advance = advancing(self.apply_probe, self.apply_update)
        self.train_steps = functools.partial(train_steps_with, batch_loss, advance, self.shuffle)

    def __getattr__(self, name: str) -> Any:
        return getattr(backends.load("numba"), name)


class SparseTrainer(Trainer):
    """A trainer whose training and validation rows are ``SparseRows``."""

    @classmethod
    def of(cls, model: Model, X: Any, y: Any, *, schema: Schema, validation: Any, **options: Any) -> Self:  # type: ignore[override]
        """As for ``Trainer.of``. X and any validation rows must have the columns of ``schema``."""
        held_out = validation and (stand_in(validation[0]), *validation[1:])
        narrow = replace(schema, inputs=1)
        # The loop is in Python, so the run must treat this as the NumPy backend.
        dense = super().of(
            model, stand_in(X), y, validation=held_out, schema=narrow, backend="numpy", **options
        )
        data, scored = dense.data._replace(X=SparseRows.of(X, schema.dtype)), dense.validation
        if validation:
            scored = scored._replace(X=SparseRows.of(validation[0], schema.dtype, "validation X"))
        objective = model.objective(schema, dense.objective.l2)
        layout = model.layout(schema.inputs, schema.outputs)
        return replace(dense, schema=schema, layout=layout, objective=objective, data=data, validation=scored)

    @property
    def backend(self) -> backends.Backend:
        return cast(backends.Backend, _SparseBackend())
