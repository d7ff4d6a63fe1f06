"""``minimize`` and ``multistart``: descent on a function."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastgd._core import backends, checks, threads
from fastgd._core.records import COARSE_STEP, FINE_STEP, RUNNING, Array, Descent, Update
from fastgd._core.status import DIVERGENCE_FACTOR, STATUSES, Status, warn_of_divergence
from fastgd.models.results import DescentResult, MultistartResult
from fastgd.optimizers import Optimizer

Function = Callable[..., Any]
_STRETCH_SECONDS = 0.03  # Python gets to see Ctrl-C this often


def _paced(count: int, began: float) -> int:
    """How many fit in one stretch, if ``count`` of them have taken the time since ``began``."""
    return max(1, int(count * _STRETCH_SECONDS / max(time.perf_counter() - began, 1e-6)))


class _Landscape:
    """A function on a backend. Python is away only briefly, however slow the function is."""

    def __init__(self, f: Any, grad: Any, args: Any, of_vector: bool, backend: str, dtype: np.dtype) -> None:
        if not callable(f):
            raise ValueError(f"f must be a function; got {f!r}")
        if not (grad is None or callable(grad)):
            raise ValueError(f"grad must be a function; got {grad!r}")
        if not isinstance(args, tuple):
            raise ValueError(f"args must be a tuple, such as (X, y); got a {type(args).__name__}")
        self.args = tuple(np.asarray(arg) if isinstance(arg, list) else arg for arg in args)
        self.engine, self.of_vector, self.difference = backends.load(backend), of_vector, FINE_STEP
        self.loop, self.halt = self.engine.descent_loop(f, grad, of_vector), threads.halt_flag()
        self.calls_in_stretch = 1  # as far as `values` has seen
        nothing = np.empty((0, 0), dtype)
        self._no_steps = (Update(0, nothing, nothing.ravel()), nothing, nothing, np.empty(1))

    def _begin(self, x: Array, tol: float) -> Descent:
        value = np.empty(1 if self.of_vector else len(x))
        return Descent(x.copy(), np.empty_like(x), value, tol, self.halt, self.difference)

    def choose_difference(self, start: Array, first: Array) -> None:
        """Differences need a longer step if f rounds to float32 inside, or is dwarfed by a constant.

        Such an f does not notice a tiny move.
        """
        in_float32 = any(getattr(part, "dtype", None) == np.float32 for part in (start, *self.args))
        move = 1e-10 * np.maximum(1, abs(start)) * np.linspace(1, 2, len(start))
        if in_float32 or np.mean(self.values(start + move) == first) > 0.5:
            self.difference = COARSE_STEP

    def values(self, x: Array, time_gradient: bool = False) -> Array:
        """f at a vector, or at each start."""
        tol = 0.0 if time_gradient else -1.0  # to test tol, the loop takes the gradient
        parts, done, count = [], 0, len(x) if self.of_vector else self.calls_in_stretch
        while done < len(x):
            run, began = self._begin(x[done : done + count], tol), time.perf_counter()
            threads.call(0, self.halt, self.loop, run, *self._no_steps, self.args)
            parts.append(run.value)
            done, count = done + count, _paced(len(run.value), began)
            self.calls_in_stretch = max(self.calls_in_stretch, count)
        return np.concatenate(parts)

    def descend(
        self, start: Array, optimizer: Optimizer, steps: int, tol: float, with_path: bool, work: float = 0
    ) -> tuple[Descent, int, Array, Array]:
        """Where the descent ends, its status, its path and f along that. ``work`` is for ``threads.call``."""
        run = self._begin(start, tol)
        stepper = backends.Stepper(self.engine, optimizer, run.x, 0, min(steps, backends.MOST_STEPS_AT_ONCE))
        paths, heights, taken, count = [], [], 0, 1
        while True:
            count = min(count, steps - taken, backends.MOST_STEPS_AT_ONCE)
            path, values = np.empty(((count + 1) * with_path, len(start)), start.dtype), np.empty(count + 1)
            job = (run, stepper.update, stepper.constants(taken, count), path, values, self.args)
            began = time.perf_counter()
            done, status = threads.call(work, self.halt, self.loop, *job)
            if with_path or not taken:
                new = slice(bool(taken), done + 1)  # each stretch begins where the last one ended
                paths.append(path[new])
                heights.append(values[new])
            taken, count = taken + done, _paced(count, began)
            if taken == steps or status != RUNNING:
                return run, status, np.concatenate(paths), np.concatenate(heights)


def _diverged(landscape: _Landscape, start: Array, first: Array, x: Array, last: Array) -> Array:
    """Has f ended far above its first value?

    It may be negative or offset, so "far" is measured by how much f changes around the start.
    """
    finite = np.isfinite(x)
    lost = ~(np.isfinite(last) & (finite.all() if landscape.of_vector else finite))
    if not (last > first).any():
        return lost
    reach, scale = np.maximum(1, abs(start)) / 2, np.zeros_like(first)
    if landscape.of_vector:  # uneven, so that the probes do not lie along a valley of f
        reach = reach * np.cos(2 * np.arange(len(start)))
    with np.errstate(all="ignore"):
        for probe in (start + reach, start - reach):
            try:
                change = abs(landscape.values(probe.astype(start.dtype)) - first)
            except (ValueError, ArithmeticError):  # outside the domain of f
                continue
            scale = np.maximum(scale, np.where(np.isfinite(change), change, 0))
        return lost | (last - first > DIVERGENCE_FACTOR * np.where(scale > 0, scale, 1 + abs(first)))


def _start(name: str, x0: Any) -> Array:
    x = checks.vector(name, np.atleast_1d(checks.numbers(name, x0)))
    return checks.finite(name, x.astype(checks.precision(x)))


def minimize(
    f: Function,
    x0: Any,
    optimizer: Optimizer,
    steps: int = 100,
    grad: Function | None = None,
    tol: float | None = None,
    backend: str = "numba",
    *,
    args: tuple[Any, ...] = (),
) -> DescentResult:
    """Descend ``f(x, *args)`` from ``x0``, a number or a vector.

    Without ``grad``, the gradient comes from central differences. With ``tol``, the descent stops as
    "converged" once the gradient's norm is at most that. Data in ``args`` can change with no new compile.
    """
    backends.check_optimizer(optimizer)
    start, steps = _start("x0", x0), checks.whole("steps", steps, least=0)
    limit = -1.0 if tol is None else checks.real("tol", tol, least=0)
    landscape = _Landscape(f, grad, args, np.ndim(x0) > 0, backend, start.dtype)
    first = landscape.values(start)
    if not math.isfinite(first[0]):
        raise ValueError(f"f is {first[0]} at x0; start where it is finite")
    if grad is None:
        landscape.choose_difference(start, first)
    # Differences call f twice for each entry, so that one compiled step can outlast any stretch.
    slow = backend == "numba" and grad is None and len(start) > landscape.calls_in_stretch
    run, code, path, values = landscape.descend(start, optimizer, steps, limit, True, math.inf if slow else 0)
    status = STATUSES[code]
    if status == Status.COMPLETED and _diverged(landscape, start, first, run.x, run.value)[0]:
        status = Status.DIVERGED
    if status == Status.DIVERGED:
        warn_of_divergence(f"the descent diverged: f went from {values[0]:.3g} to {values[-1]:.3g}")
    if landscape.of_vector:
        return DescentResult(run.x, float(values[-1]), status, path, values)
    return DescentResult(float(run.x[0]), float(values[-1]), status, path[:, 0], values)


def multistart(
    f: Function,
    starts: Any,
    optimizer: Optimizer,
    steps: int = 200,
    grad: Function | None = None,
    backend: str = "numba",
    *,
    args: tuple[Any, ...] = (),
) -> MultistartResult:
    """Descend a function of one variable from many starts at once, each on its own."""
    backends.check_optimizer(optimizer)
    start, steps = _start("starts", starts), checks.whole("steps", steps, least=0)
    if optimizer.clip_norm:  # each start's gradient is one number
        limit = min(optimizer.clip_norm, optimizer.clip_value or math.inf)
        optimizer = replace(optimizer, clip_norm=None, clip_value=limit)
    rates = optimizer.lr if isinstance(optimizer.lr, tuple) else ()
    if len(rates) not in (0, len(start)):
        raise ValueError(f"lr has {len(rates)} rates but there are {len(start)} starts")
    landscape = _Landscape(f, grad, args, False, backend, start.dtype)
    first = landscape.values(start, time_gradient=True)
    if grad is None:
        landscape.choose_difference(start, first)
    x, last, size = np.empty_like(start), np.empty_like(first), landscape.calls_in_stretch
    for offset in range(0, len(start), size):  # in groups so small that one step is brief
        group = slice(offset, offset + size)
        own = replace(optimizer, lr=rates[group]) if rates else optimizer
        run = landscape.descend(start[group], own, steps, -1.0, False)[0]
        x[group], last[group] = run.x, run.value
    diverged = _diverged(landscape, start, first, x, last)
    if diverged.any():
        warn_of_divergence(f"{diverged.sum()} of {len(start)} starts diverged")
    return MultistartResult(x, last, diverged)
