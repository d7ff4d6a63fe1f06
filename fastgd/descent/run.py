"""One descent: drive the loop, and adapt a numerical gradient's steps along the way."""

from typing import NamedTuple

import numpy as np

from fastgd._core.records import NO_LIMIT, RUNNING, Array
from fastgd._core.status import STATUSES, Status
from fastgd._core.updates import MOST_STEPS_AT_ONCE
from fastgd.descent.differences import Differences
from fastgd.descent.landscape import DOMAIN_ERRORS, Landscape
from fastgd.optimizers import Optimizer
from fastgd.reference.descent import descent_loop_with
from fastgd.training.stepper import Stepper

_PATH_CELLS_AT_ONCE = 1 << 20  # a descent that converges early never needs the rest of its path


class End(NamedTuple):
    x: Array
    value: Array  # one for each start
    gradient: Array  # at x, if ``tol`` was tested
    status: Status  # DIVERGED only if f was not finite; the caller tests for a large rise
    path: Array
    values: Array
    state: Array  # the optimizer's
    no_gradient_after: int | None  # the step after which a numerical gradient first failed
    evaluations: int


class _Run:
    """A descent in progress."""

    def __init__(
        self,
        landscape: Landscape,
        start: Array,
        optimizer: Optimizer,
        steps: int,
        tol: float,
        with_path: bool,
        limit: int,
    ) -> None:
        self.landscape, self.with_path = landscape, with_path
        self.descent = landscape.begin(start, tol, limit=limit)
        self.at_once = min(
            steps, MOST_STEPS_AT_ONCE, _PATH_CELLS_AT_ONCE // len(start) + 1 if with_path else steps
        )
        size = landscape.width if landscape.form.one_by_one else None
        self.stepper = Stepper(landscape.backend, optimizer, self.descent.x, None, 0, self.at_once, size=size)
        self.loop = landscape.loop
        if self.stepper.in_python:
            loop = descent_loop_with(
                self.stepper.advance, *landscape.functions, *landscape.form._replace(probes=True)
            )
            self.loop = self.stepper.around(loop, self.descent.x, self.descent.gradient)
        self.taken, self.code = 0, RUNNING
        self.segments: list[tuple[Array, Array]] = []  # of the path, and of f along it
        self.no_gradient_after: int | None = None

    def advance(self, steps: int) -> None:
        """With no steps, this only tests the gradient against ``tol``."""
        x, stop = self.descent.x, self.taken + steps
        while self.code == RUNNING:
            count = min(stop - self.taken, self.at_once)
            path, values = np.empty(((count + 1) * self.with_path, len(x)), x.dtype), np.empty(count + 1)
            constants = self.stepper.constants(self.taken, count)
            update = self.stepper.update
            done, self.code = self.landscape.run(self.loop, self.descent, update, constants, path, values)
            if self.with_path or not self.segments:
                new = slice(bool(self.segments), done + 1)  # each begins where the last one ended
                self.segments.append((path[new], values[new]))
            self.taken += done
            if self.taken == stop:
                break

    def _value_and_last_move(self, steps: int) -> tuple[Array, Array]:
        """Advance, and return f at x and the last step's move. x may differ from the averaged weights."""
        x = self.descent.x
        if steps > 1:
            self.advance(steps - 1)
        before = x.copy()
        self.advance(1)
        value = self.descent.value.copy() if self.stepper.update.scored is x else self.landscape.values(x)
        with np.errstate(all="ignore"):
            return value, x - before

    def advance_by_differences(self, steps: int, value: Array) -> None:
        """Descend in segments, and choose the difference steps again after each.

        If the steps have become too inaccurate, the segment is undone and repeated at half the length. Where
        the default steps suit f, the whole descent is one segment.
        """
        x, state = self.descent.x, self.stepper.update.state
        differences = Differences(self.landscape, x, value)
        used = differences.fit(x, value)
        longest = 1 if self.stepper.external else steps  # another library's steps can't be undone
        count = longest if (used.sides == differences.usual).all() else 1
        while self.taken < steps and self.code == RUNNING:
            if self.no_gradient_after is None and np.isnan(used.sides).any():
                self.no_gradient_after = self.taken
            self.descent, count = self.descent._replace(steps=used.sides), min(count, steps - self.taken)
            saved, taken, segments = (x.copy(), state.copy()), self.taken, len(self.segments)
            try:
                reached, last_move = self._value_and_last_move(count)
                must_repeat = count > 1 and bool((np.isfinite(value) & ~np.isfinite(reached)).any())
            except DOMAIN_ERRORS:
                if count == 1:  # the difference steps were valid, so x itself has left the domain
                    raise
                must_repeat = True
            if not must_repeat:
                fitted = differences.fit(x, reached, used)
                must_repeat = count > 1 and differences.have_failed(used, fitted, x, reached, last_move)
            if must_repeat:
                count = max(1, (self.taken - taken) // 2)
                (x[:], state[:]), self.taken, self.code = saved, taken, RUNNING
                del self.segments[segments:]
            else:
                used, value, count = fitted, reached, min(2 * count, longest)
        self.descent = self.descent._replace(steps=used.sides)


def descend(
    landscape: Landscape,
    start: Array,
    first: Array,
    optimizer: Optimizer,
    steps: int,
    tol: float,
    with_path: bool,
    limit: int = NO_LIMIT,
) -> End:
    """Run a descent. ``first`` is f at the start. The step that exceeds ``limit`` gradients is the last."""
    run = _Run(landscape, start, optimizer, steps, tol, with_path, limit)
    if not landscape.has_gradient:
        run.advance_by_differences(steps, first)
    elif steps:
        run.advance(steps)
    if tol >= 0 or not steps:
        run.advance(0)
    path, values = map(np.concatenate, zip(*run.segments, strict=True))
    update, status = run.stepper.update, STATUSES[run.code]
    at_end, evaluations = (run.descent.value, run.descent.gradient), int(run.descent.evaluations[0])
    return End(update.scored, *at_end, status, path, values, update.state, run.no_gradient_after, evaluations)
