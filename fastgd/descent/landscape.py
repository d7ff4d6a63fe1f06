"""A function on a backend: its values, and descents on it."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._core import backends
from fastgd._core.records import FINE_STEP, RUNNING, Array, Descent
from fastgd._core.status import DIVERGENCE_FACTOR, STATUSES, Status
from fastgd._core.threads import Halted
from fastgd._core.updates import no_update
from fastgd.optimizers import Optimizer
from fastgd.training.stepper import MOST_STEPS_AT_ONCE, Stepper

_PATH_CELLS_AT_ONCE = 1 << 20  # a descent that converges early never needs the rest of its path


class End(NamedTuple):
    x: Array
    value: Array  # one for a vector, or one for each start
    status: Status  # it says nothing yet of a finite divergence
    path: Array
    values: Array
    state: Array  # the optimizer's


class Landscape:
    def __init__(self, f: Any, grad: Any, args: Any, of_vector: bool, backend: str, halt: Array) -> None:
        if not callable(f):
            raise ValueError(f"f must be a function; got {f!r}")
        if not (grad is None or callable(grad)):
            raise ValueError(f"grad must be a function; got {grad!r}")
        if not isinstance(args, tuple):
            raise ValueError(f"args must be a tuple, such as (X, y); got a {type(args).__name__}")
        self.args = tuple(np.asarray(arg) if isinstance(arg, list) else arg for arg in args)
        self.backend, self.of_vector, self.difference = backends.load(backend), of_vector, FINE_STEP
        self._loop, self.halt = self.backend.descent_loop(f, grad, of_vector), halt

    def _run(self, *arguments: Any) -> tuple[int, int]:
        steps_and_status = self._loop(*arguments, self.args)
        if self.halt[0]:  # the loop has left its results unwritten
            raise Halted
        return steps_and_status

    def _begin(self, x: Array, tol: float) -> Descent:
        value = np.empty(1 if self.of_vector else len(x))
        return Descent(x.copy(), np.empty_like(x), value, tol, self.halt, self.difference)

    def values(self, x: Array) -> Array:
        """f at a vector, or at each start: the loop's last act, with no steps before it."""
        run, nothing = self._begin(x, -1.0), np.empty((0, 0), x.dtype)
        self._run(run, no_update(run.x), nothing, nothing, np.empty(1))
        return run.value

    def descend(self, start: Array, optimizer: Optimizer, steps: int, tol: float, with_path: bool) -> End:
        run = self._begin(start, tol)
        at_once = min(MOST_STEPS_AT_ONCE, _PATH_CELLS_AT_ONCE // len(start) + 1 if with_path else steps)
        stepper = Stepper(self.backend, optimizer, run.x, None, 0, min(steps, at_once))
        paths, heights, taken = [], [], 0
        while True:
            count = min(steps - taken, at_once)
            path, values = np.empty(((count + 1) * with_path, len(start)), start.dtype), np.empty(count + 1)
            done, code = self._run(run, stepper.update, stepper.constants(taken, count), path, values)
            if with_path or not taken:
                new = slice(bool(taken), done + 1)  # each stretch begins where the last one ended
                paths.append(path[new])
                heights.append(values[new])
            taken += done
            if taken == steps or code != RUNNING:
                along = np.concatenate(paths), np.concatenate(heights)
                return End(stepper.update.scored, run.value, STATUSES[code], *along, stepper.update.state)

    def diverged(self, start: Array, first: Array, x: Array, last: Array) -> Array:
        """Has f ended far above its first value?

        It may be negative or offset, so "far" is measured by how much f changes around the start.
        """
        finite = np.isfinite(x)
        lost = ~(np.isfinite(last) & (finite.all() if self.of_vector else finite))
        if not (last > first).any():
            return lost
        reach, scale = np.maximum(1, abs(start)) / 2, np.zeros_like(first)
        if self.of_vector:  # uneven, so that the probes do not lie along a valley of f
            reach = reach * np.cos(2 * np.arange(len(start)))
        with np.errstate(all="ignore"):
            for probe in (start + reach, start - reach):
                try:
                    change = abs(self.values(probe.astype(start.dtype)) - first)
                except (ValueError, ArithmeticError):  # outside the domain of f
                    continue
                scale = np.maximum(scale, np.where(np.isfinite(change), change, 0))
            return lost | (last - first > DIVERGENCE_FACTOR * np.where(scale > 0, scale, 1 + abs(first)))
