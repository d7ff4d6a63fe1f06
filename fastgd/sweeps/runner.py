"""Run trials in parallel, in chunks that each go to one worker, and keep their outcomes."""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any

import joblib
import numpy as np
from joblib.parallel import get_active_backend

from fastgd._core import threads, timing
from fastgd._core.records import Array
from fastgd._core.status import expecting_divergence
from fastgd.optimizers import Optimizer, fits_lanes
from fastgd.problems.base import Workload
from fastgd.problems.trials import SCAN, TEST, Outcome, Trial
from fastgd.sweeps.parallel import as_finished
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.repeats import Repeats
from fastgd.sweeps.store import RunStore
from fastgd.sweeps.watching import Watcher

Chunk = list[tuple[Trial, Outcome]]

_CHUNK_SECONDS = 0.1
_PROCESS_CHUNK_SECONDS = 0.5  # longer, since a chunk for another process has to carry its data
_LANES = 16  # runs fill the vector lanes in multiples of this
_TIMING_COST, _TIMING_STEPS = 1_000_000, 500  # limits on the run that estimates the time per step
_RETRIES = 3
_TIMEOUT_SECONDS = 60  # the timeout for a cluster, which may have to compile first


def run_chunk(repeats: Repeats, optimizer: Optimizer, trials: Sequence[Trial], halt: Array) -> Chunk:
    """Run trials that share an optimizer and a value on the axis."""
    outcomes, applied = [], functools.cache(lambda setting, steps: setting.applied(optimizer, steps))
    with expecting_divergence(), threads.watching(halt), threads.one_blas_thread():
        for (steps, stage), alike in itertools.groupby(trials, lambda trial: (trial.steps, trial.stage)):
            runs = [
                (repeats.workload(stage, trial.repeat), applied(trial.setting, steps), trial.seed)
                for trial in alike
            ]
            outcomes += repeats.first.run_many(runs, steps, in_detail=stage == TEST)
    return list(zip(trials, outcomes, strict=True))


def _estimate_seconds(workload: Workload, optimizer: Optimizer, longest: int) -> tuple[float, float]:
    """Estimate a run's fixed overhead and its time per step, in seconds."""
    # A run ends by scoring all the rows, which would swamp the time of a small part of an epoch.
    enough = max(min(_TIMING_COST // workload.cost(1), _TIMING_STEPS), workload.steps_per_epoch, _LANES)
    steps = max(min(enough, longest), 2)
    count = _LANES if fits_lanes(optimizer) and workload.cost(1) < _TIMING_COST else 1
    runs = [(workload, optimizer.with_lr(1e-12), 0)] * count
    workload.run_many(runs[:1], 1)  # a warm-up, which traces and loads the update rule
    short, long = (
        timing.seconds(functools.partial(workload.run_many, runs, each)) / count for each in (1, steps)
    )
    return short, max(long - short, long / 10) / (steps - 1)


class Runner:
    """Runs the trials that it is given, and keeps their outcomes in ``outcomes`` and in the store."""

    def __init__(self, plan: SweepPlan, store: RunStore | None, n_jobs: int, watcher: Watcher) -> None:
        self.plan, self.store, self.n_jobs, self.watcher = plan, store, n_jobs, watcher
        self.outcomes: dict[Trial, Outcome] = store.read(plan.optimizers) if store else {}
        backend = get_active_backend(prefer="threads")[0]
        self._client = getattr(backend, "client", None)  # Dask's, if that is the backend
        self._scattered: dict[Any, Any] = {}
        self.in_python = {
            name for name, each in plan.optimizers.items() if not plan.main.repeats.first.compiles(each)
        }
        self._timings = self._estimates()
        self._expected_runs, self._expected_work = 0, 0.0  # announced, and not yet begun

    def _estimates(self) -> dict[tuple[float, str], tuple[float, float]]:
        """The overhead and the time per step, for each value and optimizer."""
        plan = self.plan
        # Compiled elementwise rules all cost about the same, so only one of them is timed.
        kinds = {
            name: name if name in self.in_python else (each.matrix_rule, each.probe)
            for name, each in plan.optimizers.items()
        }
        examples = {kinds[name]: optimizer for name, optimizer in plan.optimizers.items()}
        timings = {
            (value, kind): _estimate_seconds(variant.repeats.first, optimizer, plan.steps)
            for value, variant in plan.variants.items()
            for kind, optimizer in examples.items()
        }
        return {
            (value, name): timings[value, kind] for value in plan.variants for name, kind in kinds.items()
        }

    def _seconds(self, trial: Trial) -> float:
        fixed, per_step = self._timings[trial.value, trial.optimizer]
        return fixed + per_step * trial.steps

    def _pending(self, trials: Sequence[Trial]) -> list[Trial]:
        return [trial for trial in trials if trial not in self.outcomes]

    def announce(self) -> None:
        """Tell the watcher how many runs to expect. A search may need fewer, and extra lengths add more."""
        stored = Counter((trial.value, trial.optimizer) for trial in self.outcomes)
        last = {name: SCAN if self.plan.scans(name) else TEST for name in self.plan.optimizers}
        finished = {
            (each.value, each.optimizer) for each in self.outcomes if each.stage == last[each.optimizer]
        }
        for key in self._timings.keys() - finished:
            work = self.plan.variants[key[0]].expected_work(self.plan.steps, self.plan.scans(key[1]))
            left = max(work[0] - stored[key], 0)
            self._expected_runs += left
            self._expected_work += float(np.dot(self._timings[key], work)) * left / work[0]
        jobs = joblib.effective_n_jobs(self.n_jobs)
        self.watcher.planned(stored.total() + self._expected_runs, stored.total(), self._expected_work, jobs)

    def run(self, trials: Sequence[Trial]) -> list[Outcome]:
        pending = self._pending(list(dict.fromkeys(trials)))
        self._expected_runs -= len(pending)
        self._expected_work -= sum(map(self._seconds, pending))
        if self._expected_runs < 0:
            self.watcher.extended(-self._expected_runs, max(-self._expected_work, 0))
            self._expected_runs, self._expected_work = 0, 0.0
        with ExitStack() as cleanup:
            if self.store:
                cleanup.callback(self.store.flush)
            for chunk in cleanup.enter_context(closing(self._run_with_retries(pending))):
                if self.store:
                    self.store.add(chunk)
                self.outcomes.update(chunk)
                self.watcher.advanced(len(chunk), sum(self._seconds(trial) for trial, _ in chunk))
        return [self.outcomes[trial] for trial in trials]

    def _run_with_retries(self, pending: list[Trial]) -> Generator[Chunk, None, None]:
        """Resubmit the unfinished trials if a cluster loses a worker, and so cancels the call or hangs."""
        failures = 0
        while pending:
            try:
                for in_python in (False, True):
                    alike = [trial for trial in pending if (trial.optimizer in self.in_python) == in_python]
                    for chunk in self._attempt(alike, in_python) if alike else ():
                        failures = 0
                        yield chunk
                return
            except Exception as error:
                if self._client is None or isinstance(error, ValueError):
                    raise
                self._scattered, failures, pending = {}, failures + 1, self._pending(pending)
                if failures > _RETRIES:
                    raise ConnectionError(
                        f"the cluster failed {failures} times in a row: {error!r}"
                    ) from error

    def _chunks(self, trials: list[Trial], workers: int, in_python: bool) -> Iterator[list[Trial]]:
        """Group trials into chunks, with the slowest optimizers and the longest runs first.

        The chunks shrink towards the end, so that the workers finish together.
        """
        groups, left = defaultdict(list), sum(map(self._seconds, trials))
        for trial in sorted(trials, key=lambda trial: -trial.steps):
            groups[trial.value, trial.optimizer].append(trial)
        together = 1 if in_python else min(_LANES, math.ceil(len(trials) / workers))
        enough = _PROCESS_CHUNK_SECONDS if in_python else _CHUNK_SECONDS
        for key in sorted(groups, key=lambda key: -self._timings[key][1]):
            chunk: list[Trial] = []
            seconds = 0.0
            for first in range(0, len(groups[key]), together):
                more = groups[key][first : first + together]
                chunk, seconds = chunk + more, seconds + len(more) * self._seconds(more[0])
                if seconds >= min(enough, left / workers) or more[-1] is groups[key][-1]:
                    yield chunk
                    chunk, seconds, left = [], 0.0, left - seconds

    def _attempt(self, trials: list[Trial], in_python: bool) -> Iterator[Chunk]:
        workers, halt, plan = joblib.effective_n_jobs(self.n_jobs), np.zeros(1, np.uint8), self.plan
        sources, timeout = {value: each.repeats for value, each in plan.variants.items()}, None
        if self._client is not None and workers > 1:  # with one, joblib runs the tasks in this process
            if not self._scattered:
                futures = self._client.scatter(list(sources.values()), broadcast=True, hash=False)
                self._scattered = dict(zip(sources, futures, strict=True))
            sources = self._scattered
            timeout = _TIMEOUT_SECONDS + 20 * _LANES * max(map(self._seconds, trials))
        chunks = ((chunk[0], chunk) for chunk in self._chunks(trials, workers, in_python))
        arguments = (
            (sources[first.value], plan.variants[first.value].optimizers[first.optimizer], chunk, halt)
            for first, chunk in chunks
        )
        with closing(
            as_finished(run_chunk, arguments, self.n_jobs, timeout, holds_gil=in_python)
        ) as finished:
            try:
                for chunk in finished:  # noqa: UP028 (`yield from` would close it before the threads are halted)
                    yield chunk
            finally:
                halt[0] = 1
