"""Descent on a user's function."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd.records import CONVERGED, DIVERGED, RUNNING, Array, Descent, Update
from fastgd.reference.sums import sum_of_squares
from fastgd.reference.updates import apply_update

Function = Callable[..., Any]


def _at(function: Function, x: Any, args: tuple) -> Any:
    try:
        return function(x, *args)
    except OverflowError:  # the math module raises where NumPy gives infinity
        return math.inf


def _at_each(function: Function, x: Array, args: tuple) -> Array:
    """All the starts in one call, if the function takes arrays."""
    if len(x) > 1:
        try:
            values = function(x.copy(), *args)
            # One that sums or takes a norm would mix the starts, and may still give the right shape.
            if np.shape(values) == x.shape and all(
                math.isclose(values[i], function(x[i], *args), rel_tol=1e-6, abs_tol=1e-12) for i in (0, -1)
            ):
                return values
        except (TypeError, ValueError, OverflowError):  # it uses `if` or the math module
            pass
    return np.array([_at(function, point, args) for point in x], np.float64)


def _gradient(
    f: Function, grad: Function | None, of_vector: bool, x: Array, args: tuple, step: float
) -> Array:
    if grad is not None:
        gradient = np.ravel(_at(grad, x, args)) if of_vector else _at_each(grad, x, args)
        if gradient.size != len(x):
            raise ValueError("grad must return one number for each entry of x0")
        return gradient
    h = step * np.maximum(1, np.abs(x))
    if of_vector:
        nudges = (h * (np.arange(len(x)) == i) for i in range(len(x)))
        rise = np.array([_at(f, x + nudge, args) - _at(f, x - nudge, args) for nudge in nudges])
    else:
        rise = _at_each(f, x + h, args) - _at_each(f, x - h, args)
    return rise / ((x + h) - (x - h))


def descent_loop(f: Function, grad: Function | None, of_vector: bool) -> Function:
    """The loop ``(run, update, constants, path, values, args) -> (steps taken, status)``."""

    @np.errstate(all="ignore")  # divergence is a status, not a warning
    def loop(
        run: Descent, update: Update, constants: Array, path: Array, values: Array, args: tuple
    ) -> tuple:
        x, gradient, value, tol, _, difference = run
        for step in range(len(constants) + 1):
            if len(path) or step == len(constants):
                value[:] = (_at if of_vector else _at_each)(f, x.astype(np.float64), args)
            if len(path):
                path[step], values[step] = x, value[0]
                if not math.isfinite(value[0]):
                    return step, DIVERGED
            if step == len(constants) and tol < 0:
                break
            gradient[:] = _gradient(f, grad, of_vector, x.astype(np.float64), args, difference)
            if tol >= 0 and sum_of_squares(gradient) <= tol**2:
                return step, CONVERGED
            if step < len(constants):
                apply_update(update, x, gradient, constants, step)
        return len(constants), RUNNING

    return loop
