"""One descent: feed the loop, and keep a numerical gradient's steps fitted on the way."""

from typing import NamedTuple

import numpy as np

from fastgd._core.records import NO_LIMIT, RUNNING, Array
from fastgd._core.status import STATUSES, Status
from fastgd.descent.differences import Differences
from fastgd.descent.landscape import DOMAIN_ERRORS, Landscape
from fastgd.optimizers import Optimizer
from fastgd.reference.descent import descent_loop_with
from fastgd.training.stepper import MOST_STEPS_AT_ONCE, Stepper

_PATH_CELLS_AT_ONCE = 1 << 20  # a descent that converges early never needs the rest of its path


class End(NamedTuple):
    x: Array
    value: Array  # one for each start
    gradient: Array  # at x, if ``tol`` was tested
    status: Status  # it says nothing yet of a finite divergence
    path: Array
    values: Array
    state: Array  # the optimizer's
    no_gradient_after: int | None  # the steps after which a numerical gradient first could not be taken
    evaluations: int


class _Run:
    """A descent while it lasts."""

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
        self.stretches: list[tuple[Array, Array]] = []  # of the path, and of f along it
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
            if self.with_path or not self.stretches:
                new = slice(bool(self.stretches), done + 1)  # each begins where the last one ended
                self.stretches.append((path[new], values[new]))
            self.taken += done
            if self.taken == stop:
                break

    def _value_and_last_move(self, steps: int) -> tuple[Array, Array]:
        """Advance. The value is f where gradients are taken, which an average of x is not."""
        x = self.descent.x
        if steps > 1:
            self.advance(steps - 1)
        before = x.copy()
        self.advance(1)
        value = self.descent.value.copy() if self.stepper.update.scored is x else self.landscape.values(x)
        with np.errstate(all="ignore"):
            return value, x - before

    def advance_by_differences(self, steps: int, value: Array) -> None:
        """Go by stretches, and fit the differences after each. If they spoiled one, take half of it again.

        Where the usual steps suit f, the whole descent is one stretch.
        """
        x, state = self.descent.x, self.stepper.update.state
        differences = Differences(self.landscape, x, value)
        used = differences.fit(x, value)
        longest = 1 if self.stepper.external else steps  # another library's steps can't be taken back
        count = longest if (used.sides == differences.usual).all() else 1
        while self.taken < steps and self.code == RUNNING:
            if self.no_gradient_after is None and np.isnan(used.sides).any():
                self.no_gradient_after = self.taken
            self.descent, count = self.descent._replace(steps=used.sides), min(count, steps - self.taken)
            saved, taken, stretches = (x.copy(), state.copy()), self.taken, len(self.stretches)
            try:
                reached, last_move = self._value_and_last_move(count)
                spoiled = count > 1 and bool((np.isfinite(value) & ~np.isfinite(reached)).any())
            except DOMAIN_ERRORS:
                if count == 1:  # its differences were fitted, so the descent itself has left the domain
                    raise
                spoiled = True
            if not spoiled:
                fitted = differences.fit(x, reached, used)
                spoiled = count > 1 and differences.have_failed(used, fitted, x, reached, last_move)
            if spoiled:
                count = max(1, (self.taken - taken) // 2)
                (x[:], state[:]), self.taken, self.code = saved, taken, RUNNING
                del self.stretches[stretches:]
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
    """``first`` is f at the start. The step that takes more than ``limit`` gradients is the last."""
    run = _Run(landscape, start, optimizer, steps, tol, with_path, limit)
    if not landscape.has_gradient:
        run.advance_by_differences(steps, first)
    elif steps:
        run.advance(steps)
    if tol >= 0 or not steps:
        run.advance(0)
    path, values = map(np.concatenate, zip(*run.stretches, strict=True))
    update, status = run.stepper.update, STATUSES[run.code]
    at_end, evaluations = (run.descent.value, run.descent.gradient), int(run.descent.evaluations[0])
    return End(update.scored, *at_end, status, path, values, update.state, run.no_gradient_after, evaluations)
