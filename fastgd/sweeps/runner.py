"""Run trials in batches, and keep their outcomes."""

import functools
import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

import joblib
import numpy as np
from joblib.parallel import get_active_backend

from fastgd._core import threads, timing
from fastgd._core.records import Array
from fastgd._core.status import expecting_divergence
from fastgd.optimizers import Optimizer, fits_lanes
from fastgd.problems.base import Workload
from fastgd.problems.trials import TEST, TUNE, Outcome, Trial
from fastgd.sweeps.parallel import as_finished
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.runs import Block, Runs
from fastgd.sweeps.store import RunStore

Batch = list[tuple[Trial, Outcome]]

_BATCH_SECONDS = 0.1
_TOGETHER = 16  # runs cost least in multiples of this
_PROBE_COST, _PROBE_EPOCHS = 1_000_000, 500
_LANE_SECONDS = 3e-11  # for each unit of ``Trainer.cost``, within a factor of two or so
_HISTORIES_KEPT = 16  # for each chosen setting
_RETRIES = 3
_PATIENCE_SECONDS = 60  # of silence from a cluster, which may have to compile first


class Watcher:
    """Told of a sweep's progress. This one ignores it. Work is in estimated seconds on one core."""

    def planned(self, runs: int, stored: int, work: float, jobs: int) -> None:
        """Once, before any long work: the runs to expect, of which ``stored`` are done already."""

    def extended(self, runs: int, work: float) -> None:
        """More runs are needed than were planned."""

    def advanced(self, runs: int, work: float) -> None: ...

    def finishing(self) -> None:
        """The runs are done, and the results are about to be written."""


def run_batch(
    workload: Workload, optimizer: Optimizer, trials: Sequence[Trial], histories_before: int, halt: Array
) -> Batch:
    """Trials of one stage, optimizer and size. Only seeds below ``histories_before`` keep their history."""
    applied = functools.cache(lambda setting: setting.applied(optimizer, workload.steps))
    with expecting_divergence(), threads.watching(halt):
        outcomes = workload.run_many(
            [(applied(trial.setting), trial.seed) for trial in trials], trials[0].stage
        )
    no_history = Outcome._field_defaults["history"]
    return [
        (trial, outcome if trial.seed < histories_before else outcome._replace(history=no_history))
        for trial, outcome in zip(trials, outcomes, strict=True)
    ]


def _seconds_per_run(workload: Workload, optimizer: Optimizer) -> float:
    """An estimate, from a few short runs unless those would take as long as the real ones."""
    in_lanes = fits_lanes(optimizer) and workload.backend == "numba"
    if in_lanes and workload.lane_cost and workload.cost < _TOGETHER * _PROBE_COST:
        return workload.lane_cost * _LANE_SECONDS
    epochs = min(max(_PROBE_COST * workload.epochs // workload.cost, 1), workload.epochs, _PROBE_EPOCHS)
    count = _TOGETHER if in_lanes else 1
    probe = functools.partial(workload.run_many, [(optimizer.with_lr(1e-12), 0)] * count, TUNE, epochs)
    probe()  # this one also traces and loads the rule, which later runs don't
    return timing.seconds(probe) / count * workload.epochs / epochs


class Runner:
    """Fills ``outcomes``, and the store, with the trials that it is given."""

    def __init__(self, plan: SweepPlan, store: RunStore | None, n_jobs: int, watcher: Watcher) -> None:
        self.plan, self.store, self.n_jobs, self.watcher = plan, store, n_jobs, watcher
        self.outcomes: dict[Trial, Outcome] = store.read(plan.optimizers) if store else {}
        backend = get_active_backend(prefer="threads")[0]
        self._client = getattr(backend, "client", None)  # Dask's, if that is the backend
        self._scattered: dict[int, Any] = {}
        self.first_blocks = [
            Block(TUNE, name, size, settings, plan.seeds[size].tuning)
            for name, optimizer in plan.optimizers.items()
            for settings in [plan.search.first_settings(optimizer)]
            for size in plan.workloads
        ]
        self._seconds = self._estimates()
        self._expected_runs, self._expected_work = 0, 0.0  # announced, and not yet begun

    def _estimates(self) -> dict[tuple[int, str], float]:
        """For one run, by size and optimizer."""
        workloads, optimizers = self.plan.workloads, self.plan.optimizers
        smallest = workloads[min(workloads)]
        # Elementwise rules cost about the same, so one stands for all. Each matrix rule has its own cost.
        kinds = {name: (smallest.backend_for(each), each.matrix_rule) for name, each in optimizers.items()}
        examples = {kinds[name]: optimizer for name, optimizer in optimizers.items()}
        seconds = {
            (size, kind): _seconds_per_run(workload, optimizer)
            for size, workload in workloads.items()
            for kind, optimizer in examples.items()
        }
        return {(size, name): seconds[size, kinds[name]] for size in workloads for name in optimizers}

    def _work(self, groups: Sequence[Sequence[Trial]]) -> float:
        return sum(len(trials) * self._seconds[trials[0].size, trials[0].optimizer] for trials in groups)

    def _pending(self, groups: Sequence[Sequence[Trial]]) -> list[list[Trial]]:
        missing = ([trial for trial in trials if trial not in self.outcomes] for trials in groups)
        return [trials for trials in missing if trials]

    def announce(self) -> None:
        """The first tuning runs, and the runs with fresh seeds that will follow them."""
        pending = self._pending([block.trials() for block in self.first_blocks])
        counts = {size: len(seeds.test) + len(seeds.race) for size, seeds in self.plan.seeds.items()}
        begun = {(trial.size, trial.optimizer) for trial in self.outcomes if trial.stage == TEST}
        fresh = {key: counts[key[0]] for key in self._seconds if key not in begun}
        self._expected_runs = sum(map(len, pending)) + sum(fresh.values())
        self._expected_work = self._work(pending) + sum(fresh[key] * self._seconds[key] for key in fresh)
        stored, jobs = len(self.outcomes), joblib.effective_n_jobs(self.n_jobs)
        self.watcher.planned(stored + self._expected_runs, stored, self._expected_work, jobs)

    def run(self, blocks: Sequence[Block]) -> list[Runs]:
        groups = [block.trials() for block in blocks]
        pending = self._pending(groups)
        self._expected_runs -= sum(map(len, pending))
        self._expected_work -= self._work(pending)
        if self._expected_runs < 0:
            self.watcher.extended(-self._expected_runs, max(-self._expected_work, 0))
            self._expected_runs, self._expected_work = 0, 0.0
        with closing(self._persistently(pending)) as batches:
            for batch in batches:
                if self.store:
                    self.store.add(batch)
                self.outcomes.update(batch)
                self.watcher.advanced(len(batch), self._work([[trial for trial, _ in batch]]))
        return [
            Runs(block, [self.outcomes[trial] for trial in trials])
            for block, trials in zip(blocks, groups, strict=True)
        ]

    def _persistently(self, pending: list[list[Trial]]) -> Generator[Batch, None, None]:
        """A cluster that loses a worker may cancel the call, or hang. Then send what is left again."""
        failures = 0
        while pending:
            try:
                for batch in self._attempt(pending):
                    failures = 0
                    yield batch
                return
            except Exception as error:
                if self._client is None or isinstance(error, ValueError):
                    raise
                self._scattered, failures, pending = {}, failures + 1, self._pending(pending)
                if failures > _RETRIES:
                    raise ConnectionError(
                        f"the cluster failed {failures} times in a row: {error!r}"
                    ) from error

    def _batches(self, groups: list[list[Trial]], workers: int) -> Iterator[list[Trial]]:
        """The longest runs first, in batches that shrink towards the end, so that workers finish together."""
        left, share = self._work(groups), math.ceil(sum(map(len, groups)) / workers)
        for trials in sorted(groups, key=lambda trials: -self._work([trials[:1]])):
            seconds, first = self._work([trials[:1]]), 0
            while first < len(trials):
                wanted = min(_BATCH_SECONDS, max(left, 0) / workers) / seconds
                batch = trials[first : first + min(_TOGETHER * max(1, int(wanted / _TOGETHER)), share)]
                first, left = first + len(batch), left - len(batch) * seconds
                yield batch

    def _attempt(self, groups: list[list[Trial]]) -> Iterator[Batch]:
        workers, halt, plan = joblib.effective_n_jobs(self.n_jobs), np.zeros(1, np.uint8), self.plan
        sources, timeout = plan.workloads, None
        if self._client is not None and workers > 1:  # with one, joblib runs the tasks in this process
            if not self._scattered:
                futures = self._client.scatter(list(sources.values()), broadcast=True, hash=False)
                self._scattered = dict(zip(sources, futures, strict=True))
            sources, timeout = (
                self._scattered,
                _PATIENCE_SECONDS + 20 * _TOGETHER * max(self._seconds.values()),
            )
        arguments = (
            (sources[size], plan.optimizers[name], batch, plan.seeds[size].test[0] + _HISTORIES_KEPT, halt)
            for batch in self._batches(groups, workers)
            for size, name in [(batch[0].size, batch[0].optimizer)]
        )
        with closing(as_finished(run_batch, arguments, self.n_jobs, timeout)) as batches:
            try:
                for batch in batches:  # noqa: UP028 (`yield from` would close it before the threads are halted)
                    yield batch
            finally:
                halt[0] = 1
