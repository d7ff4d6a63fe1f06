"""What either backend builds a learner from, and the argument checks that both use."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastgd._core import checks
from fastgd._core.layout import EMBEDDING, layers_in
from fastgd._core.losses import Loss
from fastgd._core.records import Array, Objective
from fastgd._core.text import counted
from fastgd._core.updates import MOST_STEPS_AT_ONCE, Update

# Error codes for invalid calls. Compiled code reports the code, and Python writes the message.
X_SHAPE, X_VALUES, NO_FORWARD, D_SHAPE, OUTPUTS_SHAPE, Y_SHAPE, Y_VALUES, NO_LOSS = range(1, 9)


class Allowed(NamedTuple):
    """The values that an array may hold."""

    least: float = -math.inf
    most: float = math.inf
    whole: bool = False


class Shapes(NamedTuple):
    rows: int  # the largest batch
    positions: int  # samples in a row: the length of a token sequence, or else 1
    inputs: int  # columns of X
    outputs: int
    targets: int  # numbers in y for each sample
    X_values: Allowed
    y_values: Allowed


def shapes_of(layers: Array, loss: Loss, rows: int) -> Shapes:
    first, last = layers_in(layers)[0], layers_in(layers)[-1]
    inputs, labels = first.inputs * first.positions, last.width if loss.one_of_many else 2
    tokens = Allowed(0.0, last.width - 1.0, True) if first.kind == EMBEDDING else Allowed()
    targets = Allowed(0.0, labels - 1.0, True) if loss.classifies else Allowed(loss.least_target)
    return Shapes(
        rows, first.positions, inputs, last.width, 1 if loss.one_of_many else last.width, tokens, targets
    )


@dataclass(frozen=True, eq=False)
class Learning:
    objective: Objective
    loss: str
    shapes: Shapes
    params: Array
    gradient: Array
    update: Update
    taken: Array  # (1,) steps so far
    probes: bool
    constants: Callable[[int, int], Array]  # (steps taken, count) -> the constants of the next `count` steps
    remake: Callable[[], Any]  # makes a new learner with the same arguments

    def coming_constants(self, count: int = MOST_STEPS_AT_ONCE) -> Array:
        """The constants of the next steps, or of fewer if a schedule raises an error beyond its end."""
        try:
            return self.constants(int(self.taken[0]), count)
        except Exception:
            if count == 1:
                raise
        return self.coming_constants(count // 2)

    def error(self, fault: int) -> ValueError:
        rows, positions, inputs, outputs, targets, tokens, labels = self.shapes
        most = "one row" if rows == 1 else f"1 to {rows} rows"
        allowed = f"whole numbers from 0 to {labels.most:g}" if labels.whole else f"at least {labels.least:g}"
        messages = {
            X_SHAPE: f"X must have {counted(inputs, 'column')} and {most}, as set when the learner was made",
            X_VALUES: f"X must hold tokens from 0 to {tokens.most:g}",
            NO_FORWARD: "backward needs a call of forward first, after any earlier backward or step",
            D_SHAPE: "d_outputs must have the shape of the outputs of the last forward",
            OUTPUTS_SHAPE: f"outputs must be shaped as by forward, at most {rows * positions, outputs}",
            Y_SHAPE: f"y must have {counted(targets, 'number')} for each row of outputs",
            Y_VALUES: f"the values of y must be {allowed} for the model's loss, {self.loss}",
            NO_LOSS: "this optimizer takes several gradients of each batch: call step(learner, loss), and "
            "while that returns True, call forward, backward and step again on the same batch",
        }
        return ValueError(messages[fault])

    def _changing(self) -> tuple[Array, ...]:
        return self.params, self.gradient, self.update.state, self.taken

    def reduced(self) -> tuple[Any, ...]:
        """The result of ``__reduce__``. A copy gets new buffers, since some of them hold addresses."""
        return _restored, (self.remake, self._changing())


def _restored(remake: Callable[[], Any], arrays: tuple[Array, ...]) -> Any:
    learner = remake()
    for own, saved in zip(learner.learning._changing(), arrays, strict=True):
        own[...] = saved
    return learner


def checked(kind: type, learner: Any, **arrays: Any) -> list[Array]:
    """Check the learner of a call from Python, and return the arrays, validated and at least 1-D."""
    if not isinstance(learner, kind):
        package = kind.__module__.rpartition(".")[0]
        raise ValueError(f"learner must come from {package}.learner; got {learner!r:.60}")
    dtype = learner.params.dtype  # type: ignore[attr-defined]
    return [
        checks.finite(name, checks.frozen(np.atleast_1d(checks.numbers(name, given)), dtype))
        for name, given in arrays.items()
    ]
