"""``minimize`` and ``multistart``: descent on a function."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastgd import backends, checks, threads
from fastgd.optimizers import Optimizer
from fastgd.records import RUNNING, Array, Descent
from fastgd.result import DescentResult, MultistartResult
from fastgd.status import DIVERGENCE_FACTOR, STATUSES, Status, warn_of_divergence

Function = Callable[..., Any]
_STRETCH_SECONDS = 0.03  # Python gets to see Ctrl-C this often


class _Walk:
    """A function, an optimizer and a backend, ready to descend from ``start``."""

    def __init__(self, f: Function, grad: Any, args: Any, of_vector: bool, backend: str) -> None:
        if not callable(f) or not (grad is None or callable(grad)):
            raise ValueError(
                f"grad must be a function; got {grad!r}"
                if callable(f)
                else f"f must be a function; got {f!r}"
            )
        if not isinstance(args, tuple):
            raise ValueError(f"args must be a tuple, such as (X, y); got a {type(args).__name__}")
        self.engine, self.args, self.of_vector = backends.load(backend), args, of_vector
        self.loop = self.engine.descent_loop(f, grad, of_vector)

    def _begin(self, start: Array, tol: float) -> Descent:
        return Descent(start.copy(), np.empty_like(start), np.empty(1 if self.of_vector else len(start)), tol)

    def stretches(
        self, start: Array, optimizer: Optimizer, steps: int, tol: float, with_path: bool
    ) -> Iterator[tuple[Descent, int, Array, Array]]:
        """Descend, and yield (run, status, path, values) after each stretch of steps."""
        run, halt = self._begin(start, tol), threads.halt_flag()
        stepper = backends.Stepper(self.engine, optimizer, run.x, 0, min(steps, backends.MOST_STEPS_AT_ONCE))
        self.update, self.no_steps = stepper.update, stepper.constants(0, 0)
        taken, count, status = 0, 1, RUNNING
        while True:
            count = min(count, steps - taken, backends.MOST_STEPS_AT_ONCE)
            path, values = np.empty(((count + 1) * with_path, len(start)), start.dtype), np.empty(count + 1)
            job = (run, stepper.update, stepper.constants(taken, count), path, values, self.args)
            began = time.perf_counter()
            done, status = threads.call(0, halt, self.loop, *job)
            count = max(1, int(count * _STRETCH_SECONDS / max(time.perf_counter() - began, 1e-6)))
            yield run, status, path[bool(taken) : done + 1], values[bool(taken) : done + 1]
            taken += done
            if taken == steps or status != RUNNING:
                return

    def value_at(self, x: Array) -> Array:
        """f at x, once a descent has begun."""
        run = self._begin(x, -1.0)
        self.loop(run, self.update, self.no_steps, np.empty((0, len(x)), x.dtype), np.empty(1), self.args)
        return run.value

    def diverged(self, start: Array, first: Array, end: Descent) -> Array:
        """Has f ended far above its first value? It may be negative or offset, so "far" is
        measured by how much f changes around the start."""
        finite = np.isfinite(end.x)
        lost = ~(np.isfinite(end.value) & (finite.all() if self.of_vector else finite))
        if not (end.value > first).any():
            return lost
        # Uneven reaches, so that the probes do not lie along a valley of f.
        reach = np.maximum(1, abs(start)) / 2 * (np.cos(2 * np.arange(len(start))) if self.of_vector else 1)
        scale = np.zeros_like(first)
        with np.errstate(all="ignore"):
            for probe in (start + reach, start - reach):
                try:
                    change = abs(self.value_at(probe.astype(start.dtype)) - first)
                except (ValueError, ArithmeticError):  # outside the domain of f
                    continue
                scale = np.maximum(scale, np.where(np.isfinite(change), change, 0))
            return lost | (end.value - first > DIVERGENCE_FACTOR * np.where(scale > 0, scale, 1 + abs(first)))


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
    walk = _Walk(f, grad, args, np.ndim(x0) > 0, backend)
    limit = -1.0 if tol is None else checks.real("tol", tol, least=0)
    runs, codes, paths, stretches = zip(*walk.stretches(start, optimizer, steps, limit, True), strict=True)
    run, status, path, values = (
        runs[-1],
        STATUSES[codes[-1]],
        np.concatenate(paths),
        np.concatenate(stretches),
    )
    if not math.isfinite(values[0]):
        raise ValueError(f"f is {values[0]} at x0; start where it is finite")
    if status == Status.DIVERGED or (status == Status.COMPLETED and walk.diverged(start, values[:1], run)[0]):
        status = Status.DIVERGED
        warn_of_divergence(f"the descent diverged: f went from {values[0]:.3g} to {values[-1]:.3g}")
    if walk.of_vector:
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
    walk = _Walk(f, grad, args, False, backend)
    *_, (run, *_) = walk.stretches(start, optimizer, steps, -1.0, False)
    diverged = walk.diverged(start, walk.value_at(start), run)
    if diverged.any():
        warn_of_divergence(f"{diverged.sum()} of {len(start)} starts diverged")
    return MultistartResult(run.x, run.value, diverged)
