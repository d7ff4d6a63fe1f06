"""A learner's calls: the passes of a model, its loss, and the optimizer's step."""

from typing import Any

import numpy as np

from fastgd._core import backends, learning
from fastgd._core.learning import Allowed, Learning, checked
from fastgd._core.records import Array, loss_scale
from fastgd._core.updates import AGAIN
from fastgd.reference import layers
from fastgd.reference.losses import row_losses
from fastgd.reference.updates import apply_probe, apply_update

learner = backends.learner_on("numpy")


class Learner:
    def __init__(self, learning: Learning) -> None:
        self.learning, self.params, self.gradient = learning, learning.params, learning.gradient
        self.averaged = learning.update.scored
        self.values: list[Array] = []  # of the last forward pass
        self.first, self.constants = 0, learning.coming_constants()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("params", "gradient", "averaged") and name in vars(self):
            vars(self)[name][...] = value
        else:
            vars(self)[name] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return self.learning.reduced()

    def require(self, holds: Any, fault: int) -> None:
        if not holds:
            raise self.learning.error(fault)


def assemble_learner(learning: Learning) -> Learner:
    return Learner(learning)


def _is_allowed(values: Array, allowed: Allowed) -> bool:
    return not ((values < allowed.least) | (values > allowed.most) | allowed.whole & (values % 1 != 0)).any()


def _has_shape(array: Array, samples: int, width: int) -> bool:
    """Whether the array has ``width`` numbers for each sample. With a width of 1, any shape is accepted."""
    return array.size == samples * width and width in (1, array.shape[-1])


@np.errstate(all="ignore")
def forward(learner: Learner, X: Any) -> Array:
    """The model's outputs before any loss, with a row for each sample."""
    (X,), shapes = checked(Learner, learner, X=X), learner.learning.shapes
    fits = X.shape[-1] == shapes.inputs and 0 < X.size <= shapes.rows * shapes.inputs
    learner.require(fits, learning.X_SHAPE)
    learner.require(_is_allowed(X, shapes.X_values), learning.X_VALUES)
    rows = X.reshape(-1, shapes.inputs).copy()
    learner.values = layers.forward(learner.learning.objective.layers, learner.params, rows)
    return learner.values[-1].copy()


@np.errstate(all="ignore")
def backward(learner: Learner, d_outputs: Any) -> Array:
    """Backpropagate ``d_outputs`` into ``learner.gradient``, and return the gradient with respect to X."""
    (d_outputs,), values = checked(Learner, learner, d_outputs=d_outputs), learner.values
    learner.require(values, learning.NO_FORWARD)
    learner.require(_has_shape(d_outputs, *values[-1].shape), learning.D_SHAPE)
    learner.values, table, dy = [], learner.learning.objective.layers, d_outputs.reshape(values[-1].shape)
    d_inputs = layers.backward(table, learner.params, values, dy, learner.gradient, to_inputs=True)
    return np.zeros_like(values[0]) if d_inputs is None else d_inputs


def loss(learner: Learner, outputs: Any, y: Any) -> tuple[float, Array]:
    """Return the model's loss for these outputs, and its gradient with respect to them."""
    outputs, y = checked(Learner, learner, outputs=outputs, y=y)
    shapes, objective = learner.learning.shapes, learner.learning.objective
    samples = outputs.size // shapes.outputs
    fits = 0 < samples <= shapes.rows * shapes.positions and _has_shape(outputs, samples, shapes.outputs)
    learner.require(fits, learning.OUTPUTS_SHAPE)
    learner.require(_has_shape(y, samples, shapes.targets), learning.Y_SHAPE)
    learner.require(_is_allowed(y, shapes.y_values), learning.Y_VALUES)
    Z, Y = outputs.reshape(samples, -1), y.reshape(samples, -1)
    losses, derivative, _ = row_losses(objective.formula, Z, Y)
    scale = loss_scale(objective, samples) * shapes.positions
    return scale * float(losses.sum(dtype=np.float64)), scale * derivative


def step(learner: Learner, loss: float | None = None) -> bool:
    """Update the parameters from ``learner.gradient``. Return True if the optimizer needs the batch again."""
    checked(Learner, learner)
    parts, learner.values = learner.learning, []
    learner.require(loss is not None or not parts.probes, learning.NO_LOSS)
    if (taken := int(parts.taken[0])) >= learner.first + len(learner.constants):
        learner.first, learner.constants = taken, parts.coming_constants()
    arrays, row = (parts.update, parts.params, parts.gradient), (learner.constants, taken - learner.first)
    if loss is not None and apply_probe(*arrays, loss, *row) == AGAIN:
        return True
    apply_update(*arrays, *row)
    parts.taken[0] += 1
    return False
