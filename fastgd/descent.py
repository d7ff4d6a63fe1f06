"""``minimize`` and ``multistart``: descent on a function."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastgd._core import backends, checks, threads
from fastgd._core.records import COARSE_STEP, FINE_STEP, RUNNING, Array, Descent
from fastgd._core.status import DIVERGENCE_FACTOR, STATUSES, Status, warn_of_divergence
from fastgd._core.updates import Update
from fastgd.models.results import DescentResult, MultistartResult
from fastgd.optimizers import Optimizer
from fastgd.training.stepper import MOST_STEPS_AT_ONCE, Stepper, check_optimizer

Function = Callable[..., Any]
_STARTS_AT_ONCE = 1 << 14  # so that their state stays in the cache
_PATH_CELLS_AT_ONCE = 1 << 20  # a descent that converges early never needs the rest of its path


class _Landscape:
    """A function on a backend."""

    def __init__(self, f: Any, grad: Any, args: Any, of_vector: bool, backend: str, halt: Array) -> None:
        if not callable(f):
            raise ValueError(f"f must be a function; got {f!r}")
        if not (grad is None or callable(grad)):
            raise ValueError(f"grad must be a function; got {grad!r}")
        if not isinstance(args, tuple):
            raise ValueError(f"args must be a tuple, such as (X, y); got a {type(args).__name__}")
        self.args = tuple(np.asarray(arg) if isinstance(arg, list) else arg for arg in args)
        self.backend, self.of_vector, self.difference = backends.load(backend), of_vector, FINE_STEP
        self.loop, self.halt = self.backend.descent_loop(f, grad, of_vector), halt

    def choose_difference(self, start: Array, first: Array) -> None:
        """Differences need a longer step if f rounds to float32 inside, or is dwarfed by a constant.

        Such an f does not notice a tiny move.
        """
        in_float32 = any(getattr(part, "dtype", None) == np.float32 for part in (start, *self.args))
        move = 1e-10 * np.maximum(1, abs(start)) * np.linspace(1, 2, len(start))
        if in_float32 or np.mean(self.values(start + move) == first) > 0.5:
            self.difference = COARSE_STEP

    def _begin(self, x: Array, tol: float) -> Descent:
        value = np.empty(1 if self.of_vector else len(x))
        return Descent(x.copy(), np.empty_like(x), value, tol, self.halt, self.difference)

    def values(self, x: Array) -> Array:
        """f at a vector, or at each start: the loop's last act, with no steps before it."""
        run, nothing = self._begin(x, -1.0), np.empty((0, 0), x.dtype)
        self.loop(run, Update(0, nothing, nothing.ravel(), run.x), nothing, nothing, np.empty(1), self.args)
        return run.value

    def descend(
        self, start: Array, optimizer: Optimizer, steps: int, tol: float, with_path: bool
    ) -> DescentResult:
        """``x`` and ``value`` are arrays. The status says nothing yet of a finite divergence."""
        run = self._begin(start, tol)
        at_once = min(MOST_STEPS_AT_ONCE, _PATH_CELLS_AT_ONCE // len(start) + 1 if with_path else steps)
        stepper = Stepper(self.backend, optimizer, run.x, None, 0, min(steps, at_once))
        paths, heights, taken = [], [], 0
        while True:
            count = min(steps - taken, at_once)
            path, values = np.empty(((count + 1) * with_path, len(start)), start.dtype), np.empty(count + 1)
            done, code = self.loop(
                run, stepper.update, stepper.constants(taken, count), path, values, self.args
            )
            if with_path or not taken:
                new = slice(bool(taken), done + 1)  # each stretch begins where the last one ended
                paths.append(path[new])
                heights.append(values[new])
            taken += done
            if taken == steps or code != RUNNING or self.halt[0]:
                along = np.concatenate(paths), np.concatenate(heights)
                return DescentResult(stepper.update.scored, run.value, STATUSES[code], *along)


def _call(backend: str, function: Callable[[Array], Any]) -> Any:
    """Nothing tells how long a compiled f takes, while Python hears Ctrl-C for itself."""
    return threads.call(math.inf if backend == "numba" else 0, function)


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
    check_optimizer(optimizer)
    start, steps = _start("x0", x0), checks.whole("steps", steps, least=0)
    limit = -1.0 if tol is None else checks.real("tol", tol, least=0)

    def descend(halt: Array) -> DescentResult:
        landscape = _Landscape(f, grad, args, np.ndim(x0) > 0, backend, halt)
        first = landscape.values(start)
        if not math.isfinite(first[0]):
            raise ValueError(f"f is {first[0]} at x0; start where it is finite")
        if grad is None:
            landscape.choose_difference(start, first)
        end = landscape.descend(start, optimizer, steps, limit, with_path=True)
        lost = (
            end.status == Status.COMPLETED and _diverged(landscape, start, first, end.x, end.values[-1:])[0]
        )
        return replace(end, value=float(end.values[-1]), status=Status.DIVERGED if lost else end.status)

    result = _call(backend, descend)
    if result.status == Status.DIVERGED:
        warn_of_divergence(f"the descent diverged: f went from {result.values[0]:.3g} to {result.value:.3g}")
    return result if np.ndim(x0) else replace(result, x=float(result.x[0]), path=result.path[:, 0])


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
    check_optimizer(optimizer)
    start, steps = _start("starts", starts), checks.whole("steps", steps, least=0)
    if optimizer.clip_norm:  # each start's gradient is one number
        limit = min(optimizer.clip_norm, optimizer.clip_value or math.inf)
        optimizer = replace(optimizer, clip_norm=None, clip_value=limit)
    rates = optimizer.lr if isinstance(optimizer.lr, tuple) else ()
    if len(rates) not in (0, len(start)):
        raise ValueError(f"lr has {len(rates)} rates but there are {len(start)} starts")

    def descend(halt: Array) -> MultistartResult:
        landscape = _Landscape(f, grad, args, False, backend, halt)
        first = landscape.values(start)
        if grad is None:
            landscape.choose_difference(start, first)
        x, last = np.empty_like(start), np.empty_like(first)
        for offset in range(0, len(start), _STARTS_AT_ONCE):
            group = slice(offset, offset + _STARTS_AT_ONCE)
            own = replace(optimizer, lr=rates[group]) if rates else optimizer
            end = landscape.descend(start[group], own, steps, -1.0, with_path=False)
            x[group], last[group] = end.x, end.value
        return MultistartResult(x, last, _diverged(landscape, start, first, x, last))

    result = _call(backend, descend)
    if result.diverged.any():
        warn_of_divergence(f"{result.diverged.sum()} of {len(start)} starts diverged")
    return result
