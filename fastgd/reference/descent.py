"""Descent on a user's function."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastgd._core.records import CONVERGED, DIVERGED, RUNNING, STOPPED, Array, Descent
from fastgd._core.updates import Update
from fastgd.reference.sums import sum_of_squares
from fastgd.reference.updates import Advance, Batch, advancing, apply_probe, apply_update

Function = Callable[..., Any]


def _at(function: Function, x: Any, args: tuple) -> Any:
    try:
        return function(x, *args)
    except OverflowError:  # the math module raises where NumPy gives infinity
        return math.inf


def _takes_arrays(function: Function, x: Array, args: tuple) -> bool:
    try:
        values = function(x.copy(), *args)
        # A function that sums or takes a norm would mix the starts, yet may give the right shape.
        ends = [function(point, *args) for point in x[[0, -1]]]
        return np.shape(values) == x.shape and np.allclose(values[[0, -1]], ends, 1e-9, 0, equal_nan=True)
    except (TypeError, ValueError, OverflowError):  # it uses `if` or the math module
        return False


def _at_each(function: Function) -> Function:
    """Apply the function to each start: in one call, if its first use shows that it is vectorised."""
    together: bool | None = None

    def call(x: Array, args: tuple) -> Array:
        nonlocal together
        if together is None and len(x) > 1:
            together = _takes_arrays(function, x, args)
        if together:
            return function(x.copy(), *args)
        return np.array([_at(function, point, args) for point in x], np.float64)

    return call


def _differences(f_at: Function, of_vector: bool, x: Array, args: tuple, steps: Array) -> Array:
    above, below = steps * np.maximum(1, np.abs(x))
    high, low = x + above, x - below
    if not of_vector:
        return (f_at(high, args) - f_at(low, args)) / (high - low)
    gradient = np.zeros(len(x))
    for i in np.flatnonzero(steps.any(axis=0)):  # the others were not asked for
        moved = np.arange(len(x)) == i
        rise = f_at(np.where(moved, high, x), args) - f_at(np.where(moved, low, x), args)
        gradient[i] = rise / (high[i] - low[i])
    return gradient


def _one_by_one(loop: Function) -> Function:
    def each(
        run: Descent, update: Update, constants: Array, path: Array, values: Array, args: tuple
    ) -> tuple:
        (shared, data), width = args, len(run.x) // len(run.value)
        for i in range(len(run.value)):
            part = slice(i * width, (i + 1) * width)
            own = run._replace(
                x=run.x[part],
                gradient=run.gradient[part],
                value=run.value[i : i + 1],
                steps=run.steps[:, part],
            )
            scored = own.x if update.scored is run.x else update.scored[part]
            own_update = update._replace(state=update.state[:, part], rates=update.rates[part], scored=scored)
            rest = path, values, (*shared, *(array[i] for array in data))
            if loop(own, own_update, constants, *rest)[1] != RUNNING:  # it stopped early, so evaluate f
                loop(own._replace(tol=-1.0), own_update, constants[:0], *rest)
        return len(constants), RUNNING

    return each


def descent_loop_with(
    advance: Advance, f: Function, grad: Function | None, of_vector: bool, probes: bool, one_by_one: bool
) -> Function:
    """``descent_loop`` over any implementation of the step."""
    f_at = partial(_at, f) if of_vector else _at_each(f)
    grad_at = grad and (partial(_at, grad) if of_vector else _at_each(grad))

    def gradient_at(x: Array, args: tuple, steps: Array) -> Array:
        gradient = np.ravel(grad_at(x, args)) if grad_at else _differences(f_at, of_vector, x, args, steps)
        if gradient.size != len(x):
            raise ValueError("grad must return one number for each entry of x0")
        return gradient

    @np.errstate(all="ignore")  # divergence is a status, not a warning
    def loop(
        run: Descent, update: Update, constants: Array, path: Array, values: Array, args: tuple
    ) -> tuple:
        x, gradient, value, tol, halt, steps, evaluations = run

        def evaluate() -> float:
            gradient[:] = gradient_at(x.astype(np.float64), args, steps)
            evaluations[0] += 1
            if probes and not knows_value:
                value[:] = f_at(x.astype(np.float64), args)
            return float(value[0])

        last, stayed, scores_x = Batch(evaluate), False, update.scored is x
        for step in range(len(constants) + 1):
            if (len(path) or step == len(constants)) and not stayed:
                value[:] = f_at(update.scored.astype(np.float64), args)
            if len(path):
                path[step], values[step] = update.scored, value[0]
                if not math.isfinite(value[0]):
                    return step, DIVERGED
            if evaluations[0] > evaluations[1]:
                return step, STOPPED
            if halt[0] or (step == len(constants) and (step > 0 or tol < 0)):
                break
            knows_value = len(path) > 0 and scores_x
            if not stayed:
                last.evaluate()
            if tol >= 0 and sum_of_squares(gradient) <= tol**2:
                return step, CONVERGED
            if step < len(constants):
                knows_value = False
                stayed = advance(update, x, gradient, constants, step, last)
        return len(constants), RUNNING

    return _one_by_one(loop) if one_by_one else loop


def descent_loop(
    f: Function, grad: Function | None, of_vector: bool, probes: bool = False, one_by_one: bool = False
) -> Function:
    """The loop ``(run, update, constants, path, values, args) -> (steps taken, status)``."""
    return descent_loop_with(advancing(apply_probe, apply_update), f, grad, of_vector, probes, one_by_one)
