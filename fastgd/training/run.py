"""One training run: set it up, drive the loop, and decide its status. Callers check input and warn."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastgd._core import threads
from fastgd._core.records import DIVERGED, IN_ORDER, METRICS, RUNNING, STOPPED, Array, Progress, Run, Stopping
from fastgd._core.status import STATUSES, Status, overflowed
from fastgd._core.updates import MOST_STEPS_AT_ONCE
from fastgd.models.results import TrainResult
from fastgd.models.saving import Checkpoint
from fastgd.optimizers import Optimizer
from fastgd.reference.training import train_steps_with
from fastgd.training import blocks
from fastgd.training.rates import is_at_initial_rate, last_rate, rate_row, warmup_steps
from fastgd.training.stepper import Stepper
from fastgd.training.trainer import Trainer

NEVER = Stopping()


class Epoch(NamedTuple):
    """What a callback is given after each epoch."""

    number: int  # counted from 1
    metrics: dict[str, float]  # this epoch's entries of the history
    params: Array  # a copy


Callback = Callable[[Epoch], bool | None]
# A callback that does its own early stopping. It is also told whether the rate rose during the epoch.
Watch = Callable[[Epoch, bool], bool]


class _Training:
    """A training run in progress."""

    def __init__(
        self, trainer: Trainer, optimizer: Optimizer, steps: int, seed: int, start: Array,
        stopping: Stopping, taken: int = 0,
    ) -> None:  # fmt: skip
        backend, layout, rows = trainer.backend, trainer.layout, len(trainer.data.X)
        self.trainer, self.start, self.start_loss, self.progress = trainer, start, math.nan, Progress()
        self.taken, self.steps = taken, steps
        params = backend.aligned(len(start), start.dtype)
        params[:] = start
        self.stepper = Stepper(
            backend, optimizer, params, layout, taken, min(steps, MOST_STEPS_AT_ONCE), seed
        )
        self.work = backend.workspace(layout.table, rows, start.dtype)
        order = np.empty(rows, np.intp) if trainer.shuffle else IN_ORDER
        self.run = Run(
            trainer.objective, trainer.data, trainer.validation, trainer.batch, order, seed, stopping,
            params, start.copy(), rate_row(optimizer),
        )  # fmt: skip

    def monitored_loss(self, params: Array) -> float:
        rows = self.run.validation if len(self.run.validation.X) else self.run.data
        return self.trainer.score(params, rows, self.work)[0]

    def restore(self, earlier: TrainResult, renew_patience: bool) -> bool:
        """Restore an earlier run's optimizer state. Return False if its shape or its weights don't match."""
        saved, run = earlier.checkpoint, self.run
        update, optimizer = self.stepper.update, self.stepper.optimizer
        if external := self.stepper.external:
            if saved.external is None:
                return False
            external.saved = saved.external
        # A moving average is one extra row. Either run may lack it, since the steps don't depend on it.
        rows = len(update.state) - bool(optimizer.average)
        if len(saved.state) - rows not in (0, 1):
            return False
        update.state[:rows] = saved.state[:rows]
        scored_row = rows if len(saved.state) > rows else optimizer.scored_slot
        was_scored = saved.params if scored_row is None else saved.state[scored_row]
        # Early stopping keeps its best value only if it had not finished, and the data is the same.
        renewed = renew_patience and earlier.status == Status.STOPPED
        if (
            run.stopping.patience
            and saved.monitor == METRICS[run.stopping.monitor]
            and (renewed or earlier.status == Status.COMPLETED)
            and math.isclose(self.monitored_loss(run.params), saved.check, rel_tol=1e-6)
        ):
            self.progress = Progress(best=saved.best, stale=0 if renewed else saved.stale)
        elif not np.array_equal(was_scored, self.start):
            return optimizer.scored_slot is None  # a scored slot would still hold the old weights
        run.params[:] = saved.params
        if optimizer.average:
            update.scored[:] = was_scored
        return True

    def _batch_loss(self) -> Callable[..., tuple[float, float]]:
        run, job, halt = self.run, (0, 1, 1.0, True), np.zeros(1, np.uint8)
        arguments = run.objective, run.params, run.data, run.order, job, self.work, halt
        return self.trainer.backend.batch_loss_for(*arguments)

    @contextmanager
    def _python_loop(self, in_blocks: bool) -> Iterator[Callable[..., tuple]]:
        """Yield a Python replacement for the backend's ``train_steps``, which calls the backend's loss."""
        trainer, stepper = self.trainer, self.stepper
        with blocks.spread_loss(trainer) if in_blocks else nullcontext(self._batch_loss()) as batch_loss:
            loop = functools.partial(train_steps_with, batch_loss, stepper.advance, trainer.backend.shuffle)
            yield stepper.around(loop, self.run.params, self.work.gradient)

    def _segment(self, loop: Callable[..., tuple], count: int, checks: Array, is_last: bool) -> Array:
        """Take up to ``count`` steps, and return the METRICS after each step number in ``checks``."""
        before, history = self.progress.step, np.full((len(checks) + 1, len(METRICS)), np.nan)
        run, cost = self.run, float(self.trainer.cost(count, len(checks)))
        if self.stepper.optimizer.matrix_rule:  # a step has a few dozen products of square matrices
            cost *= 1 + 30 * self.trainer.layout.longest_side // (run.batch + 16)
        if self.stepper.optimizer.probe:  # the number of gradients in a step is unknown
            cost = cost and math.inf
        tables = (
            self.stepper.constants(self.taken, count),
            checks,
            history,
            len(self.trainer.scored.X) * is_last,
        )
        self.progress = Progress(
            *threads.call(cost, loop, run, self.stepper.update, self.work, tuple(self.progress), *tables)
        )
        self.taken += self.progress.step - before
        return history[: self.progress.checked]

    def _call_back(
        self, callbacks: Sequence[Callback], watch: Watch | None, row: Array, rate_rose: bool
    ) -> None:
        metrics = {name: float(row[METRICS.index(name)]) for name in self.trainer.metrics}
        number, scored = -(-self.progress.step // self.trainer.steps_per_epoch), self.stepper.update.scored
        answers: list[bool | None] = []
        if watch:
            answers.append(watch(Epoch(number, metrics, scored.copy()), rate_rose))
        answers += [callback(Epoch(number, metrics, scored.copy())) for callback in callbacks]
        stop = any(answer is True or answer is np.True_ for answer in answers)
        if stop and self.progress.status == RUNNING:
            self.progress = self.progress._replace(status=STOPPED)

    def _history(
        self, callbacks: Sequence[Callback], watch: Watch | None, checks: Array | None
    ) -> dict[str, Array]:
        """Train to the end, and return the history."""
        trainer, per_epoch, done, segments = self.trainer, self.trainer.steps_per_epoch, 0, []
        in_blocks, optimizer = blocks.suits(trainer), self.stepper.optimizer
        in_python = in_blocks or self.stepper.in_python
        has_patience, state = bool(self.run.stopping.patience or watch), self.stepper.update.state
        warmup = warmup_steps(optimizer, self.taken + self.steps, state.dtype) if has_patience else 0
        with self._python_loop(in_blocks) if in_python else nullcontext(trainer.backend.train_steps) as loop:
            while done < self.steps and self.progress.status == RUNNING:
                warming = has_patience and (self.taken < warmup or is_at_initial_rate(optimizer, state))
                if warming:  # the epoch then counts as one in which the rate rose
                    self.progress = self.progress._replace(rate=-math.inf)
                by_epoch = bool(callbacks or watch or warming)
                to_epoch, rate = per_epoch - done % per_epoch, self.progress.rate
                count = min(to_epoch if by_epoch else self.steps, self.steps - done, MOST_STEPS_AT_ONCE)
                epoch_ends, is_last = np.arange(to_epoch, count + 1, per_epoch), done + count == self.steps
                if is_last and self.steps % per_epoch:  # the last epoch is cut short
                    epoch_ends = np.append(epoch_ends, count)
                due = epoch_ends if checks is None else checks_in(checks, done, count)
                rows, done = self._segment(loop, count, due, is_last), done + count
                if len(rows):
                    segments.append(rows)
                    if by_epoch and self.progress.status != DIVERGED:
                        self._call_back(callbacks, watch, rows[0], self.progress.rate > rate)
        columns = np.concatenate(segments or [np.empty((0, len(METRICS)))]).T
        return {name: columns[METRICS.index(name)].copy() for name in trainer.metrics}

    def finish(
        self, callbacks: Sequence[Callback], watch: Watch | None, checks: Array | None = None
    ) -> TrainResult:
        history = self._history(callbacks, watch, checks)
        trainer, run, update, progress = self.trainer, self.run, self.stepper.update, self.progress
        stopping, last = run.stopping, update.scored
        best_is_kept = stopping.patience and stopping.keep_best and progress.best < math.inf
        final = run.best_params if best_is_kept else last.copy()
        last_loss = progress.end_loss
        if math.isnan(last_loss):  # the run stopped before the loop computed it
            last_loss = trainer.score(last, trainer.scored, self.work)[0]
        last_loss = trainer.final_loss(last_loss, last, self.start, self.work)
        loss = trainer.score(final, trainer.scored, self.work)[0] if best_is_kept else last_loss
        if math.isnan(self.start_loss) and trainer.steps_per_epoch == 1 and checks is None:
            self.start_loss = history["loss"][0]  # with a full batch, this is the initial loss
        not_finite = overflowed(update.state) or not np.isfinite(last).all()
        diverged, start_loss = trainer.judge(
            math.inf if not_finite else last_loss, self.start, self.start_loss
        )
        checkpoint = Checkpoint(
            self.stepper.optimizer.state_name(), update.state, run.params, self.taken, run.seed,
            METRICS[stopping.monitor] if stopping.patience else "", progress.best, progress.stale,
            self.monitored_loss(final) if stopping.patience else math.nan, start_loss,
            progress.evaluations, self.stepper.external and self.stepper.external.engine.state(),
        )  # fmt: skip
        status = Status.DIVERGED if diverged else STATUSES[progress.status]
        return TrainResult(
            trainer.model, status, loss, final, history, trainer.schema, checkpoint, trainer.backend_name
        )


def checks_in(checks: Array, done: int, count: int) -> Array:
    """The checks that fall in the ``count`` steps after the first ``done``, numbered from there."""
    return checks[(checks > done) & (checks <= done + count)] - done


def run(
    trainer: Trainer,
    optimizer: Optimizer,
    steps: int,
    seed: int,
    params: Array | None = None,
    stopping: Stopping = NEVER,
    callbacks: Sequence[Callback] = (),
    watch: Watch | None = None,
    *,
    checks: Array | None = None,
) -> TrainResult:
    """Train from the seed's initial weights, or from ``params``.

    The history has an entry for each epoch, or for each of ``checks``: increasing step numbers, from 1.
    """
    start = trainer.initial_params(seed) if params is None else np.asarray(params, trainer.schema.dtype)
    return _Training(trainer, optimizer, steps, seed, start, stopping).finish(callbacks, watch, checks)


def resume(
    trainer: Trainer,
    optimizer: Optimizer,
    steps: int,
    earlier: TrainResult,
    params: Array | None = None,
    stopping: Stopping = NEVER,
    callbacks: Sequence[Callback] = (),
    watch: Watch | None = None,
    *,
    renew_patience: bool = False,
    start_loss: float | None = None,
) -> TrainResult:
    """Continue ``earlier``, with its seed, batch order and history.

    Its optimizer state is kept too, if the optimizer is of the same kind.

    params: the weights to continue from, instead of ``earlier.params``.
    renew_patience: continue a run that stopped early from its last weights, remembering its best.
    start_loss: the loss against which divergence is judged, instead of the original run's initial loss.
        With NaN, it is measured at the start of this call.
    """
    saved = earlier.checkpoint
    start = np.asarray(earlier.params if params is None else params, trainer.schema.dtype)
    begin = functools.partial(_Training, trainer, optimizer, steps, saved.seed, start, stopping)
    same_kind = saved.optimizer == optimizer.state_name()
    if not (same_kind and (training := begin(saved.steps)).restore(earlier, renew_patience)):
        training = begin()
    training.start_loss = saved.start_loss if start_loss is None else start_loss
    position = len(earlier.history["loss"]) * trainer.steps_per_epoch
    rate = last_rate(optimizer, saved) if training.taken and (stopping.patience or watch) else math.inf
    training.progress = training.progress._replace(step=position, rate=rate, evaluations=saved.evaluations)
    result = training.finish(callbacks, watch)
    return replace(result, history=_joined(earlier.history, result.history))


def _joined(before: dict[str, Array], after: dict[str, Array]) -> dict[str, Array]:
    """Concatenate two histories, with NaN where one of them lacks a metric."""
    return {
        name: np.concatenate([part.get(name, np.full(len(part["loss"]), np.nan)) for part in (before, after)])
        for name in METRICS
        if name in before or name in after
    }
