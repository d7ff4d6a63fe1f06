"""Many runs of one model, as in a sweep. Where it is faster, they train together, one in each vector lane."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastgd._core import threads
from fastgd._core.checks import frozen
from fastgd._core.layout import COLUMN, DENSE
from fastgd._core.records import (
    END_LOSS,
    FINITE_STEPS,
    LANE_SUMS,
    METRICS,
    NOT_FINITE,
    VAL_LOSS,
    Array,
    Data,
    LaneRuns,
    Stopping,
)
from fastgd._core.status import Status
from fastgd._core.updates import MOST_STEPS_AT_ONCE
from fastgd.models.results import TrainResult
from fastgd.optimizers import Optimizer
from fastgd.optimizers.traits import lane_keys
from fastgd.training.budget import steps_at, within
from fastgd.training.run import checks_in, run
from fastgd.training.stepper import LaneStepper, Stepper, cut_parts
from fastgd.training.trainer import Trainer

# In lanes, each parameter takes a whole vector, and a batch's gradient is summed in the data's precision.
_MOST_LANE_PARAMETERS, _LARGEST_LANE_BATCH = 2500, 2048
_WIDEST_LANE_MATRIX = 32  # a wider matrix fills the lanes alone, and its state would overflow the cache


class Run(NamedTuple):
    trainer: Trainer
    optimizer: Optimizer
    seed: int


class Ending(NamedTuple):
    status: Status
    steps: int
    loss: float  # on the training rows
    val_loss: float
    val_accuracy: float
    params: Array
    # (checks, METRICS), NaN once the loss is not finite. Training metrics are means since the last check.
    curve: Array


def _rule_suits(trainer: Trainer, optimizer: Optimizer) -> bool:
    """Whether any matrix rule is narrow enough for lanes, and compiles for the shapes of these layers."""
    if not (matrices := cut_parts(optimizer, trainer.parameters, trainer.layout).matrices):
        return True
    if any(max(matrix.shape) > _WIDEST_LANE_MATRIX for matrix in matrices):
        return False
    return not Stepper(trainer.backend, optimizer, trainer.initial_params(0), trainer.layout, 0, 1).in_python


def suits_lanes(trainer: Trainer, optimizer: Optimizer) -> bool:
    """Whether to train in lanes. Only shapes decide, so a run's result never depends on the other runs."""
    small = trainer.parameters <= _MOST_LANE_PARAMETERS and trainer.batch <= _LARGEST_LANE_BATCH
    plain = not (trainer.objective.l2 or trainer.data.weights.size or trainer.validation.weights.size)
    dense = trainer.layout.table[0, COLUMN.kind] == DENSE  # and not an embedding
    return small and plain and dense and trainer.backend_name == "numba" and _rule_suits(trainer, optimizer)


def _alone(trainer: Trainer, optimizer: Optimizer, seed: int, budget: int, checks: Array) -> Ending:
    rows = checks  # the row of the history for each check

    def attempt(optimizer: Optimizer, steps: int) -> TrainResult:
        nonlocal rows
        due, rows = np.unique(steps_at(checks, steps, budget), return_inverse=True)
        return run(trainer, optimizer, steps, seed, stopping=Stopping(evaluations=budget), checks=due)

    result, curve = within(budget, optimizer, attempt), np.full((len(checks), len(METRICS)), np.nan)
    for name, values in result.history.items():
        curve[: len(values), METRICS.index(name)] = values
    curve = curve[rows]
    curve[~np.isfinite(curve[:, 0])] = np.nan
    val_loss, val_accuracy = curve[-1, VAL_LOSS:].tolist()
    status = Status.DIVERGED if result.status == Status.DIVERGED else Status.COMPLETED
    return Ending(status, result.steps, result.loss, val_loss, val_accuracy, result.params, curve)


def _stacked(parts: list[Data]) -> Data:
    if len(parts) == 1:
        return parts[0]
    return Data(*(frozen(np.concatenate(arrays), arrays[0].dtype) for arrays in zip(*parts, strict=True)))


class Lanes:
    """Trains up to ``width`` runs at a time. They must have equal ``lane_keys`` and data of one shape."""

    def __init__(self, trainer: Trainer, steps: int, checks: Array) -> None:
        backend, dtype = trainer.backend, trainer.schema.dtype
        self.trainer, self.steps, self.checks = trainer, steps, checks
        self.work = backend.lane_workspace(trainer.objective.layers, dtype)
        self.width = self.work.gradient.shape[1]
        self.params = backend.aligned(self.work.gradient.size, dtype).reshape(-1, self.width)
        self._stepper: LaneStepper | None = None

    def _stepper_for(self, optimizers: list[Optimizer]) -> LaneStepper:
        """Reuse the last stepper if the optimizers are the same, to save computing their constants."""
        if self._stepper and all(a is b for a, b in zip(optimizers, self._stepper.optimizers, strict=True)):
            self._stepper.restart()
        else:
            backend, layout = self.trainer.backend, self.trainer.layout
            count = min(self.steps, MOST_STEPS_AT_ONCE)
            self._stepper = LaneStepper(backend, optimizers, self.params, layout, 0, count)
        return self._stepper

    def _train(self, stepper: LaneStepper, trainers: list[Trainer], seeds: list[int]) -> tuple[Array, ...]:
        """Return each lane's LANE_SUMS, its learning curve, and its initial loss (NaN if not measured)."""
        trainer, splits, distinct = self.trainer, list(dict.fromkeys(trainers)), list(dict.fromkeys(seeds))
        orders = np.empty((len(distinct), len(trainer.data.X) * trainer.shuffle), np.intp)
        runs = LaneRuns(
            trainer.objective, _stacked([each.data for each in splits]),
            _stacked([each.validation for each in splits]), np.array(list(map(splits.index, trainers))),
            trainer.batch, np.array(distinct, np.int64), orders, np.array(list(map(distinct.index, seeds))),
            self.params, np.zeros((LANE_SUMS, self.width)),
        )  # fmt: skip
        history, filled = np.full((len(self.checks), len(METRICS), self.width), np.nan), 0
        train = functools.partial(trainer.backend.train_lanes, runs, stepper.update, self.work)
        start_losses = np.full(self.width, np.nan)
        # Initial losses save ``judge`` computing a constant prediction for each split, and cost little.
        if len(splits) == self.width and self.steps >= 10 * trainer.steps_per_epoch:
            threads.call(0, train, 0, stepper.constants(0, 0), self.checks, history, True)
            start_losses = runs.sums[END_LOSS].copy()
        for done in range(0, self.steps, MOST_STEPS_AT_ONCE):
            count = min(self.steps - done, MOST_STEPS_AT_ONCE)
            checks = checks_in(self.checks, done, count)
            tables = stepper.constants(done, count), checks, history[filled:], done + count == self.steps
            cost = self.width * trainer.cost(count, len(checks))
            threads.call(cost, train, done, *tables)
            filled += len(checks)
        return runs.sums, history.transpose(2, 0, 1).copy(), start_losses

    def train(self, runs: list[Run]) -> list[Ending]:
        trainers, optimizers, seeds = map(
            list, zip(*runs, *[runs[-1]] * (self.width - len(runs)), strict=True)
        )
        distinct = tuple(dict.fromkeys(seeds))
        starts = dict(zip(distinct, self.trainer.initial_params(distinct), strict=True))
        self.params.T[:] = [starts[seed] for seed in seeds]
        stepper = self._stepper_for(optimizers)
        sums, curves, start_losses = self._train(stepper, trainers, seeds)
        ends = stepper.update.scored.T.copy()
        failed = (
            (sums[NOT_FINITE] > 0)
            | np.isinf(stepper.update.state).any(axis=(0, 1))
            | ~np.isfinite(ends).all(axis=1)
        )
        # A lane whose loss was not finite keeps training with the others, so its final loss is meaningless.
        losses = np.where(sums[NOT_FINITE] > 0, np.inf, sums[END_LOSS])
        columns = (failed, sums[FINITE_STEPS].astype(int), losses, curves[:, -1, VAL_LOSS:])
        endings = []
        for lane, (has_failed, steps, loss, scores) in enumerate(
            zip(*(c[: len(runs)].tolist() for c in columns), strict=True)
        ):
            diverged = has_failed or trainers[lane].judge(loss, starts[seeds[lane]], start_losses[lane])[0]
            status = Status.DIVERGED if diverged else Status.COMPLETED
            endings.append(Ending(status, steps, loss, scores[0], scores[1], ends[lane], curves[lane]))
        return endings

    def state_and_params(self, lane: int) -> tuple[Array, Array]:
        """A lane's optimizer state, and its weights before any averaging, after the last ``train``."""
        assert self._stepper
        return self._stepper.update.state[..., lane].copy(), self.params[:, lane].copy()


def _packed(runs: Sequence[Run], positions: list[int], width: int) -> Iterator[list[int]]:
    """Group runs to fill the lanes. Runs of one seed go together where possible, as they share batches."""
    by_seed, left = defaultdict(list), []
    for position in positions:
        by_seed[runs[position].seed].append(position)
    for same in by_seed.values():
        whole = len(same) // width * width
        yield from (same[first : first + width] for first in range(0, whole, width))
        left += same[whole:]
    yield from (left[first : first + width] for first in range(0, len(left), width))


def run_many(runs: Sequence[Run], steps: int, checks: Sequence[int] | Array = ()) -> list[Ending]:
    """Train each run with a budget of ``steps`` gradients, and validate after each of ``checks`` gradients.

    The runs share a model and a batch size. Each result matches that of ``run`` up to rounding, and does not
    depend on the other runs.
    """
    with_last = np.array(sorted({*map(int, checks), steps}), np.intp)
    by_kind = defaultdict(list)
    endings: dict[int, Ending] = {}
    keys = lane_keys([each.optimizer for each in runs])
    for position, ((own, _, _), key) in enumerate(zip(runs, keys, strict=True)):
        by_kind[key, own.data.X.shape, own.validation.X.shape, own.data.X.dtype].append(position)
    for (key, *_), positions in by_kind.items():
        first = runs[positions[0]]
        if key is not None and suits_lanes(first.trainer, first.optimizer):
            lanes = Lanes(first.trainer, steps, with_last)
            for group in _packed(runs, positions, lanes.width):
                endings.update(zip(group, lanes.train([runs[position] for position in group]), strict=True))
        else:
            endings.update({i: _alone(*runs[i], steps, with_last) for i in positions})
    ordered = map(endings.__getitem__, range(len(runs)))
    if len(with_last) == len(checks):
        return list(ordered)
    return [ending._replace(curve=ending.curve[:-1]) for ending in ordered]
