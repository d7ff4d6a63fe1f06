"""Thread pools, and Ctrl-C for compiled code, which stops by polling a halt flag."""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import numpy as np

from fastgd._core.records import Array

# Work, in parameters times rows, that takes about a tenth of a second.
BRIEF = 1_000_000_000

_watched: ContextVar[Array | None] = ContextVar("halt flag", default=None)
_idle: dict[int, ThreadPoolExecutor] = {}  # by their number of threads


class Halted(Exception):
    """The work was cancelled by the thread that started it."""


@contextmanager
def watching(flag: Array) -> Iterator[None]:
    """Runs and descents in this block raise ``Halted`` soon after ``flag[0]`` is set."""
    token = _watched.set(flag)
    try:
        yield
    finally:
        _watched.reset(token)


def call(work: float, function: Callable[..., Any], *args: Any) -> Any:
    """Call ``function(*args, halt)``. Long work runs on a second thread, so the main one can take Ctrl-C."""
    if (halt := _watched.get()) is None:
        halt = np.zeros(1, np.uint8)
    if work <= BRIEF or threading.current_thread() is not threading.main_thread():
        result = function(*args, halt)
    else:
        with pool(1) as second:
            try:
                future = second.submit(_watched_call, function, args, halt)
                while not future.done():
                    with suppress(TimeoutError):
                        future.exception(timeout=0.1)  # on Windows, Ctrl-C can't interrupt an unlimited wait
            except BaseException:  # a signal handler may raise anything, such as SystemExit
                halt[0] = 1
                raise
        result = future.result()
    if halt[0]:
        raise Halted
    return result


def _watched_call(function: Callable[..., Any], args: tuple[Any, ...], halt: Array) -> Any:
    with watching(halt):
        return function(*args, halt)


@contextmanager
def pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Lend a thread pool to this block, which must wait for all the work that it submits.

    The pool is reused by the next block, since starting threads takes as long as a short run. After an error
    it is shut down instead: pending calls are cancelled, and running calls are not waited for.
    """
    executor = _idle.pop(workers, None) or ThreadPoolExecutor(workers, "fastgd")
    try:
        yield executor
    except BaseException:
        executor.shutdown(wait=False, cancel_futures=True)
        raise
    _idle[workers] = executor


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_idle.clear)


@functools.cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 (load SciPy's BLAS now, so that the limit applies to it too)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _OneBlasThread:
    """Limits BLAS to one thread. The limit is process-wide, so it holds until the last user leaves."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_one_blas_thread = _OneBlasThread()


def one_blas_thread() -> _OneBlasThread:
    """A context in which BLAS uses one thread, so that results and timings don't depend on the core count."""
    return _one_blas_thread


def count_jobs(n_jobs: Any) -> int:
    """The number of threads that ``n_jobs`` asks for. As in joblib, -1 is every core."""
    if check_jobs(n_jobs) > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores + 1 + n_jobs)


def check_jobs(n_jobs: Any) -> int:
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, or -1 for every core; got {n_jobs!r}")
    return int(n_jobs)
