"""A model with its data and batch size, validated once for any number of runs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastgd._core import backends, checks
from fastgd._core.layout import Layout
from fastgd._core.records import METRICS, Array, Data, Objective, loss_scale
from fastgd._core.status import DIVERGENCE_FACTOR
from fastgd.models.base import Model, full_loss
from fastgd.models.schema import Schema
from fastgd.reference.losses import row_losses

_MOST_SHUFFLED_ROWS = 2**32 - 1
_ROWS_AT_ONCE = 1 << 12
_SCORED_TOKENS = 1024


@dataclass(frozen=True, eq=False)
class Trainer:
    model: Model
    schema: Schema
    layout: Layout
    objective: Objective
    data: Data
    validation: Data  # may have no rows
    batch: int
    shuffle: bool
    backend_name: str = "numba"
    n_jobs: int = 1  # for a large full-batch least-squares fit

    @classmethod
    def of(
        cls,
        model: Model,
        X: Any,
        y: Any,
        *,
        batch_size: Any = None,
        shuffle: bool = True,
        validation: Any = None,
        sample_weight: Any = None,
        l2: float = 0.0,
        classes: Any = None,
        backend: str = "numba",
        n_jobs: int = 1,
        schema: Schema | None = None,
    ) -> Self:
        """The arguments are as for ``train``. The data must match any ``schema`` from an earlier run."""
        schema = schema or model.schema(X, y, classes)
        objective, data = model.objective(schema, l2), schema.data(X, y, sample_weight)
        if validation is None:
            held_out = Data(data.X[:0], data.Y[:0], data.weights[:0])
        elif isinstance(validation, tuple | list) and len(validation) in (2, 3):
            held_out = schema.data(*validation, prefix="validation ")
        else:
            raise ValueError(f"validation must be (X, y) or (X, y, sample_weight); got {validation!r:.60}")
        rows = len(data.X)
        batch = rows if batch_size is None else min(rows, checks.whole("batch_size", batch_size))
        if shuffle := bool(shuffle) and batch < rows:
            checks.whole("the number of rows", rows, most=_MOST_SHUFFLED_ROWS)
        layout = model.layout(schema.inputs, schema.outputs)
        return cls(model, schema, layout, objective, data, held_out, batch, shuffle, backend, n_jobs)

    def on(self, backend: str) -> Self:
        return self if backend == self.backend_name else replace(self, backend_name=backend)

    @property
    def backend(self) -> backends.Backend:
        return backends.load(self.backend_name)

    @property
    def steps_per_epoch(self) -> int:
        return -(-len(self.data.X) // self.batch)

    @property
    def metrics(self) -> list[str]:
        """The names in a run's history."""
        names = METRICS if len(self.validation.X) else METRICS[:2]
        return list(names if self.schema.loss.classifies else names[::2])

    @property
    def parameters(self) -> int:
        return self.layout.size

    @property
    def scored(self) -> Data:
        """The training rows on which a run's final loss is computed.

        For a language model this is only a prefix: it often trains for one epoch, and evaluating all its text
        would add a third to the run.
        """
        (X, Y, weights), positions = self.data, self.schema.positions
        rows = -(-_SCORED_TOKENS // positions)
        if positions == 1 or weights.size or rows >= len(X):
            return self.data
        return Data(X[:rows], Y[: rows * positions], weights)

    def cost(self, steps: int, checks: int) -> int:
        """An upper bound on the compiled work in so many steps and checks, for ``threads.call``."""
        samples = steps * (self.batch * self.schema.positions + 16)
        samples += (checks + 1) * (len(self.validation.Y) + len(self.data.Y))
        return samples * (self.parameters + 50) if self.backend_name == "numba" else 0

    def initial_params(self, seed: int | tuple[int, ...]) -> Array:
        return self.model.initial_params(self.layout, seed).astype(self.schema.dtype)

    def score(self, params: Array, data: Data, work: Any = None) -> tuple[float, float]:
        """The loss on these rows with any penalty, and the accuracy."""
        return full_loss(self.backend, self.objective, params, data, work)

    def final_loss(self, loss: float, params: Array, start: Array, work: Any) -> float:
        """The final training loss, given the ``loss`` on the ``scored`` rows.

        If that loss rose, rarer tokens may be far worse, so all the rows are evaluated.
        """
        scored = self.scored
        if scored is self.data or loss <= self.chance or loss <= self.score(start.copy(), scored, work)[0]:
            return loss
        return self.score(params, self.data, work)[0]

    def _loss_of_outputs(self, outputs: Array, data: Data) -> float:
        """The loss if every row gets these same outputs. It uses NumPy, so that nothing is compiled."""
        total, (_, Y, weights) = 0.0, data
        for first in range(0, len(Y), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            losses = row_losses(self.objective.formula, outputs + np.zeros((len(Y[rows]), 1)), Y[rows])[0]
            total += float(weights[rows] @ losses.sum(axis=1) if weights.size else losses.sum())
        return total * loss_scale(self.objective, len(data.X))

    def constant_loss(self, data: Data) -> float:
        """The loss on ``data`` of the best constant prediction for the training rows."""
        constant = self.schema.loss.constant(self.data.Y, self.data.weights, self.schema.outputs)
        return self._loss_of_outputs(constant, data)

    def _is_within_baseline(self, loss: float) -> bool:
        """Whether ``loss`` is no worse than that of a prediction that ignores X."""
        schema, rows = self.schema, len(self.data.Y)
        if schema.loss.classifies:  # use chance: a constant is nearly perfect if one label dominates
            return loss <= self.chance
        if loss <= self._training_constant:
            return True
        # A constant target would leave no margin for rounding errors, so compare with its magnitude.
        size = self._loss_of_outputs(np.zeros(schema.outputs), self.data)
        return self._training_constant <= 1e-28 * size and loss <= (
            size or rows * loss_scale(self.objective, rows)
        )

    @cached_property
    def chance(self) -> float:
        """The loss of predicting that every label is equally likely."""
        return self.objective.factor * self.schema.positions * self.schema.loss.chance(self.schema.outputs)

    @cached_property
    def _training_constant(self) -> float:
        return self.constant_loss(self.data)

    def judge(self, loss: float, start: Array, start_loss: float) -> tuple[bool, float]:
        """Decide whether a run diverged: its ``loss`` is far above the initial loss and a constant's.

        Also return ``start_loss``. If that is NaN, it is computed from ``start`` only when the cheaper tests
        don't decide.
        """
        if not math.isfinite(loss):
            return True, start_loss
        level = loss / DIVERGENCE_FACTOR
        if level <= start_loss or self._is_within_baseline(level):
            return False, start_loss
        start_loss = self.score(start.copy(), self.scored)[0] if math.isnan(start_loss) else start_loss
        return not level <= start_loss, start_loss
