"""Run trials in batches through joblib: on threads, or on whatever backend is configured."""

import math
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from operator import attrgetter
from typing import Any

import joblib
import numpy as np
from joblib.parallel import get_active_backend

from fastgd._core import threads
from fastgd._core.records import Array
from fastgd._core.status import expecting_divergence
from fastgd.optimizers import Optimizer
from fastgd.problems.base import Workload
from fastgd.problems.trials import SEEDS_AT_ONCE, TUNE, Outcome, Trial
from fastgd.sweeps.store import RunStore

Batch = list[tuple[Trial, Outcome]]

_BATCH_SECONDS = 0.1
_PROBE_ROWS = 100_000
_CURVES_KEPT = 30  # for each optimizer and size
_RETRIES = 3
_PATIENCE_SECONDS = 60  # of silence from a cluster, which may have to compile first


class Watcher:
    """Told of a sweep's progress. This one ignores it. Work is in estimated seconds on one core."""

    def planned(self, runs: int, stored: int, work: float, jobs: int) -> None:
        """Once, before any long work. ``stored`` of the runs are done already."""

    def extended(self, runs: int, work: float) -> None:
        """More runs are needed than were planned."""

    def advanced(self, runs: int, work: float) -> None: ...


def _run_batch(
    workload: Workload,
    optimizers: Mapping[str, Optimizer],
    trials: Sequence[Trial],
    job: tuple[float, int],
    halt: Array,
) -> Batch:
    (target, first_fresh_seed), outcomes = job, []
    with expecting_divergence(), threads.watching(halt):
        for (stage, name, setting), alike in groupby(trials, attrgetter("stage", "optimizer", "setting")):
            optimizer, seeds = setting.applied(optimizers[name]), [trial.seed for trial in alike]
            if stage == TUNE:
                outcomes += workload.tune(optimizer, seeds)
                continue
            for seed in seeds:
                outcome, kept = workload.test(optimizer, seed, target), seed < first_fresh_seed + _CURVES_KEPT
                outcomes.append(outcome if kept else outcome._replace(curve=None))
    return list(zip(trials, outcomes, strict=True))


def estimate_seconds(
    workloads: Mapping[int, Workload], optimizers: Mapping[str, Optimizer]
) -> dict[int, float]:
    """For one run at each size. This also compiles what the runs need, which keeps that off their clocks."""
    gentle = [optimizer.with_lr(1e-12) for optimizer in optimizers.values()]
    for optimizer in gentle:
        workloads[min(workloads)].run(optimizer, 0, epochs=1)
    workloads[min(workloads)].tune(gentle[0], [0], epochs=1)
    estimates = {}
    for size, workload in workloads.items():
        epochs = int(np.clip(_PROBE_ROWS // workload.rows, 1, min(workload.epochs, 2000)))
        seeds = int(np.clip(_PROBE_ROWS // (epochs * max(workload.rows, 50)), 1, SEEDS_AT_ONCE))
        began = time.perf_counter()
        workload.tune(gentle[-1], range(seeds), epochs)
        seconds = (time.perf_counter() - began) / seeds
        estimates[size] = 1.1 * seconds * workload.epochs / epochs  # and the rest of a sweep's work
    return estimates


class Runner:
    """Fills ``outcomes``, and the store, with the trials that it is given."""

    def __init__(
        self,
        workloads: Mapping[int, Workload],
        optimizers: Mapping[str, Optimizer],
        store: RunStore | None,
        n_jobs: int,
        watcher: Watcher,
    ) -> None:
        self.workloads, self.optimizers, self.store = workloads, optimizers, store
        self.n_jobs, self.watcher = n_jobs, watcher
        self.outcomes: dict[Trial, Outcome] = store.read() if store else {}
        self.seconds = estimate_seconds(workloads, optimizers)
        self._client = getattr(get_active_backend()[0], "client", None)  # Dask's, if that is the backend
        self._scattered: dict[int, Any] = {}

    def work(self, trials: Sequence[Trial]) -> float:
        return sum(self.seconds[trial.size] for trial in trials)

    def pending(self, trials: Sequence[Trial]) -> list[Trial]:
        return [trial for trial in trials if trial not in self.outcomes]

    def announce_more(self, trials: Sequence[Trial]) -> None:
        pending = self.pending(trials)
        self.watcher.extended(len(pending), self.work(pending))

    def run(
        self, trials: Sequence[Trial], targets: Mapping[int, float] | None = None, first_seed: int = 0
    ) -> None:
        """TEST trials need each size's target loss, and the first of their seeds."""
        jobs = {size: ((targets or {}).get(size, math.nan), first_seed) for size in self.workloads}
        with closing(self._persistently(trials, jobs)) as batches:
            for batch in batches:
                if self.store:
                    self.store.add(batch)
                self.outcomes.update(batch)
                self.watcher.advanced(len(batch), self.work([trial for trial, _ in batch]))

    def _persistently(self, trials: Sequence[Trial], jobs: Mapping[int, Any]) -> Any:
        """A cluster that loses a worker may cancel the call, or hang. Then send what is left again."""
        failures = 0
        while pending := self.pending(trials):
            try:
                for batch in self._attempt(pending, jobs):
                    failures = 0
                    yield batch
            except Exception as error:
                if self._client is None or isinstance(error, ValueError):
                    raise
                self._scattered, failures = {}, failures + 1
                if failures > _RETRIES:
                    raise ConnectionError(
                        f"the cluster failed {failures} times in a row: {error!r}"
                    ) from error

    def _batches(self, trials: Sequence[Trial], workers: int) -> Iterator[list[Trial]]:
        """The longest runs first, in batches that shrink towards the end, so that workers finish together."""
        left = self.work(trials)
        for size in sorted(self.workloads, reverse=True):
            waiting, first = [trial for trial in trials if trial.size == size], 0
            while first < len(waiting):
                count = max(1, int(min(_BATCH_SECONDS, left / (2 * workers)) / self.seconds[size]))
                yield waiting[first : first + count]
                left -= min(count, len(waiting) - first) * self.seconds[size]
                first += count

    def _attempt(self, trials: Sequence[Trial], jobs: Mapping[int, Any]) -> Iterator[Batch]:
        workers, halt = joblib.effective_n_jobs(self.n_jobs), np.zeros(1, np.uint8)
        sources, timeout = self.workloads, None
        if self._client is not None and workers > 1:  # with one, joblib runs the tasks in this process
            if not self._scattered:
                futures = self._client.scatter(list(self.workloads.values()), broadcast=True, hash=False)
                self._scattered = dict(zip(self.workloads, futures, strict=True))
            sources, timeout = self._scattered, _PATIENCE_SECONDS + 20 * max(self.seconds.values())
        parallel = joblib.Parallel(
            self.n_jobs, prefer="threads", batch_size=1, return_as="generator_unordered", timeout=timeout
        )
        results = None
        try:
            results = parallel(
                joblib.delayed(_run_batch)(
                    sources[batch[0].size], self.optimizers, batch, jobs[batch[0].size], halt
                )
                for batch in self._batches(trials, workers)
            )
            for batch in results:  # noqa: UP028 (`yield from` would close it before the threads are halted)
                yield batch
        finally:
            halt[0] = 1
            if results is not None:
                with warnings.catch_warnings(action="ignore"):  # joblib remarks on the tasks that it drops
                    results.close()
