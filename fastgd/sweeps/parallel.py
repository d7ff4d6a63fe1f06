"""Spread calls over threads or processes, or over whatever backend joblib is configured with."""

import functools
import itertools
import os
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from typing import Any

import joblib
from joblib.parallel import LokyBackend, ThreadingBackend, get_active_backend

from fastgd._core import threads


def _on_threads(function: Callable[..., Any], arguments: Iterator[tuple], workers: int) -> Iterator[Any]:
    """Use our own thread pool, since joblib polls its threads every 10 ms, a tenth of a short sweep."""
    with threads.pool(workers) as pool:
        running = {pool.submit(function, *each) for each in itertools.islice(arguments, 2 * workers)}
        while running:
            # On Windows, Ctrl-C can't interrupt a wait that has no timeout.
            done, running = wait(running, 0.1, FIRST_COMPLETED)
            running |= {pool.submit(function, *each) for each in itertools.islice(arguments, len(done))}
            yield from (future.result() for future in done)


@functools.cache
def _end_with(parent: int) -> None:
    """Exit this worker when its parent dies. Otherwise it would outlive a killed sweep by minutes."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if os.getppid() == parent:  # false in the parent itself, or if a launcher started this process
        threading.Thread(target=watch, daemon=True).start()


def _in_child(parent: int, function: Callable[..., Any], *arguments: Any) -> Any:
    _end_with(parent)
    return function(*arguments)


def as_finished(
    function: Callable[..., Any],
    arguments: Iterator[tuple],
    n_jobs: int,
    timeout: float | None,
    holds_gil: bool,
) -> Generator[Any, None, None]:
    """The results of ``function(*each)``, in any order. Closing it drops the calls that have not begun."""
    backend, workers = get_active_backend(prefer="threads")[0], joblib.effective_n_jobs(n_jobs)
    if isinstance(backend, ThreadingBackend) and holds_gil and workers > 1:
        backend, function = LokyBackend(nesting_level=0), functools.partial(_in_child, os.getpid(), function)
    calls = itertools.starmap(joblib.delayed(function), arguments)
    if isinstance(backend, ThreadingBackend):
        yield from _on_threads(function, arguments, workers)
    elif backend.supports_return_generator:
        results = joblib.Parallel(
            n_jobs, backend, batch_size=1, return_as="generator_unordered", timeout=timeout
        )(calls)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\d+ tasks ")  # joblib warns about the calls that it drops
            yield from results
    else:  # submit a few at a time, so that results are stored as the sweep goes
        with joblib.Parallel(n_jobs, batch_size=1, timeout=timeout) as parallel:
            while wave := list(itertools.islice(calls, 8 * workers)):
                yield from parallel(wave)
