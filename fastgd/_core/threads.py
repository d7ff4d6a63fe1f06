"""Stop compiled code from another thread: it polls a flag, since it cannot see Ctrl-C."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from fastgd._core.records import Array

# Parameters times rows: some tens of milliseconds of work.
BRIEF = 200_000_000

_watched: ContextVar[Array | None] = ContextVar("halt flag", default=None)


class Halted(Exception):
    """The thread that started this work no longer wants it."""


def halt_flag() -> Array:
    """The flag that this thread watches, or a new one."""
    flag = _watched.get()
    return np.zeros(1, np.uint8) if flag is None else flag


@contextmanager
def watching(flag: Array) -> Iterator[None]:
    """Runs and descents in this block raise ``Halted`` soon after ``flag[0]`` is set."""
    token = _watched.set(flag)
    try:
        yield
    finally:
        _watched.reset(token)


def call(work: float, halt: Array, function: Callable[..., Any], *args: Any) -> Any:
    """``function(*args)``. Long work runs on a second thread, while the main one listens for Ctrl-C."""
    if work <= BRIEF or threading.current_thread() is not threading.main_thread():
        result = function(*args)
    else:
        pool = ThreadPoolExecutor(1)
        try:
            future = pool.submit(function, *args)
            while not wait([future], timeout=0.1).done:  # on Windows, an endless wait is deaf to Ctrl-C
                pass
        except BaseException:  # a signal handler may raise anything, such as SystemExit
            halt[0] = 1
            raise
        finally:
            pool.shutdown(wait=False)
        result = future.result()
    if halt[0]:
        raise Halted
    return result


def count_jobs(n_jobs: Any) -> int:
    """Threads to use, where -1 is every core."""
    if check_jobs(n_jobs) > 0:
        return int(n_jobs)
    import joblib  # slow to import, and small fits never need it

    return max(1, joblib.cpu_count() + 1 + n_jobs)


def check_jobs(n_jobs: Any) -> int:
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, or -1 for every core; got {n_jobs!r}")
    return int(n_jobs)
