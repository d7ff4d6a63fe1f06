"""The candidate designs for the final model, each fitted as an ensemble with one member for each fold."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.checks import MAX_CELLS
from fastgd._core.records import VAL_LOSS, Array, Stopping
from fastgd._core.status import Status
from fastgd.models.base import Model, outputs
from fastgd.models.networks import Linear, Network
from fastgd.models.results import TrainResult
from fastgd.models.saving import Checkpoint
from fastgd.optimizers import Optimizer
from fastgd.optimizers.traits import needs_numpy
from fastgd.problems.linear import fit_linear
from fastgd.problems.on_data import FOLDS
from fastgd.problems.trials import Setting
from fastgd.sweeps.results import SweepResult
from fastgd.tabular.encoder import BINS
from fastgd.tabular.model import TableModel
from fastgd.tabular.problem import TableProblem
from fastgd.tabular.reading.table import is_number_type
from fastgd.training.budget import planned_steps
from fastgd.training.run import run
from fastgd.training.trainer import Trainer

_WIDE = (128, 128)
_WIDE_RATE = 0.3  # a factor on the learning rate, which was tuned on the narrow network
_SHARE_OF_SWEEP = 1 / 3  # the designs may together cost this share of the sweep's work
_LONGER = 2  # a factor on the sweep's epochs; each network keeps its best epoch


class Design(NamedTuple):
    """One way to build the model."""

    model: Model
    bins: bool = False
    rate: float = 1.0  # a factor on the winner's learning rate
    linear_fit: bool = False  # fit by L-BFGS with an L2 penalty, instead of by the winning optimizer

    def __str__(self) -> str:
        if not self.model.hidden:
            return "a linear model"
        bins = f" with up to {BINS} bins for each number" if self.bins else ""
        return f"an ensemble of {'-'.join(map(str, self.model.hidden))} networks{bins}"


class Fit(NamedTuple):
    """A fitted design, with its out-of-fold loss and outputs on the problem's ``rows``."""

    model: TableModel
    loss: float
    outputs: Array
    rows: Array


def _work(parameters: int, rows_seen: float) -> float:
    return (parameters + 50) * rows_seen  # each row has an overhead of about 50 parameters


@dataclass(frozen=True, eq=False)
class Ensembler:
    """Fits designs on a problem's rows, with the optimizer that won its sweep."""

    problem: TableProblem
    sweep: SweepResult
    map: Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # fits the folds, in parallel

    @property
    def optimizer(self) -> Optimizer:
        return next(iter(self.sweep.tuned.values()))

    @property
    def _sweep_widths(self) -> tuple[int, ...]:
        return tuple(self.sweep.details.model.sizes)

    def _inputs(self, design: Design) -> int:
        numbers = sum(is_number_type(column) for _, column in self.problem.X.items())
        return self._sweep_widths[0] + (BINS * numbers if design.bins else 0)

    def work(self, design: Design, rows: int) -> float:
        """An upper bound on the work of fitting the design on this many rows."""
        sizes = (self._inputs(design), *design.model.hidden, self._sweep_widths[-1])
        parameters = design.model.layout(sizes[0], sizes[-1]).size
        work = _work(parameters, (FOLDS - 1) * rows * _LONGER * self.sweep.setup.epochs)
        # The cost of a matrix optimizer's step also grows with the widest layer.
        wider = max(sizes) / max(self._sweep_widths)
        return work * wider if self.optimizer.matrix_rule else work

    def designs(self, rows: int) -> list[Design]:
        """The sweep's model and a linear one, and then others, cheapest first, within a budget of work."""
        model, every_row = self.problem.model, len(self.problem.y)
        chosen = [Design(model)]
        if self.problem.own_layers:
            return chosen
        batch = min(self.problem.batch_size or math.inf, self.sweep.setup.split[0])
        rows_seen = batch * self.sweep.runs.steps.sum()
        budget = _SHARE_OF_SWEEP * _work(len(self.sweep.details.model.params), rows_seen)
        wide = Design(Network(_WIDE, model.activation, model.loss), rate=_WIDE_RATE)
        binned = [each._replace(bins=True) for each in (*chosen, wide)]
        others = [wide, *(binned if self._inputs(binned[0]) > self._inputs(wide) else ())]
        for design in sorted(others, key=lambda design: self.work(design, rows)):
            budget_left = budget - sum(self.work(each, rows) for each in [*chosen, design])
            fits_memory = self._inputs(design) * every_row <= MAX_CELLS / 10
            if fits_memory and self.work(design, every_row) <= budget_left:
                chosen.append(design)
        return [Design(Linear(model.loss), linear_fit=True), *chosen]

    def _member(self, design: Design, trainer: Trainer, seed: int) -> TrainResult:
        if design.linear_fit:
            params = fit_linear(trainer)
            loss, no_state = trainer.score(params, trainer.data)[0], np.empty((0, len(params)), params.dtype)
            fresh = Checkpoint("", no_state, params, 0, seed, "", math.inf, 0, math.nan, math.nan)
            history = {"loss": np.array([loss])}
            return TrainResult(design.model, Status.COMPLETED, loss, params, history, trainer.schema, fresh)
        epochs, best = _LONGER * self.sweep.setup.epochs, self.sweep.ranking.iloc[0]
        steps = epochs * trainer.steps_per_epoch
        optimizer = Setting(design.rate * best.lr, best.schedule, best.warmup).applied(self.optimizer, steps)
        stopping = Stopping(patience=max(5, epochs // 3), monitor=VAL_LOSS)
        return run(trainer, optimizer, planned_steps(optimizer, steps), seed, stopping=stopping)

    def fit(self, design: Design, rows: Array) -> Fit:
        """Fit one member for each fold of the problem's rows at these indices."""
        problem, raw = self.problem, self.problem.take(rows)
        preprocessing = problem.preprocessing(raw, design.bins)
        X, y = preprocessing.encoded(raw)
        held_out = np.empty((len(X), self._sweep_widths[-1]))
        backend = "numpy" if needs_numpy(self.optimizer) else "numba"

        def fit_fold(numbered: tuple[int, Array]) -> tuple[TrainResult, float]:
            number, held = numbered
            trainer = Trainer.of(
                design.model, X[~held], y[~held], batch_size=problem.batch_size, classes=problem.classes,
                validation=(X[held], y[held]), backend=backend,
            )  # fmt: skip
            with np.errstate(all="ignore"):
                member = self._member(design, trainer, problem.seed + number)
                held_out[held] = outputs(member.backend, trainer.layout, member.params, trainer.validation.X)
                return member, trainer.score(member.params, trainer.validation)[0] * held.mean()

        folds = problem.splitter.folds(rows, problem.seed)
        members, losses = zip(*self.map(fit_fold, enumerate(folds)), strict=True)
        others = tuple(member.params for member in members[1:])
        model = TableModel(members[0], preprocessing.with_smearing(y, held_out), others)
        return Fit(model, sum(losses), held_out, rows)
