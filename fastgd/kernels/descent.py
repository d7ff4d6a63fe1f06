"""Descent on a user's function, which is compiled into the loop."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._core.records import CONVERGED, DIVERGED, RUNNING, STOPPED, Array, Descent
from fastgd._core.updates import AGAIN, STAYED, Update
from fastgd.kernels import _functions, _jit, _numba
from fastgd.kernels._simd import flush_subnormals, restore_float_mode
from fastgd.kernels._vectors import copy, norm_squared
from fastgd.kernels.updates import take_probe, take_step

Function = Callable[..., Any]


_BLOCK = 64  # starts between checks of the halt flag; checking after each would prevent vectorisation


def _of_numbers(f: Function, grad: Function | None) -> tuple[Function, Function]:
    """Loops for f and its gradient, where each entry of x is a start. They vectorise if the functions do."""

    def values(x: Array, out: Array, args: tuple, above: Array, below: Array) -> None:
        for i in range(len(x)):
            out[i] = f(np.float64(x[i]), *args)

    def given(x: Array, out: Array, args: tuple, above: Array, below: Array) -> None:
        for i in range(len(x)):
            out[i] = grad(np.float64(x[i]), *args)  # type: ignore[misc]

    def differences(x: Array, out: Array, args: tuple, above: Array, below: Array) -> None:
        for i in range(len(x)):
            point = np.float64(x[i])
            unit = max(1.0, abs(point))
            high, low = point + above[i] * unit, point - below[i] * unit
            out[i] = (f(high, *args) - f(low, *args)) / (high - low)

    return _in_blocks(_jit.inlined(values)), _in_blocks(_jit.inlined(differences if grad is None else given))


def _in_blocks(fill: Function) -> Function:
    def in_blocks(x: Array, out: Array, args: tuple, run: Descent) -> None:
        for first in range(0, len(x), _BLOCK):
            if not run.halt[0]:
                last = first + _BLOCK
                fill(x[first:last], out[first:last], args, run.steps[0][first:last], run.steps[1][first:last])

    return in_blocks


def _of_vector(f: Function, grad: Function | None) -> tuple[Function, Function]:
    """Calls of f and its gradient on a vector. The functions get copies of x, which they may change."""

    def values(x: Array, out: Array, args: tuple, run: Descent) -> None:
        out[0] = f(x.astype(np.float64), *args)

    def given(x: Array, out: Array, args: tuple, run: Descent) -> None:
        gradient = np.asarray(grad(x.astype(np.float64), *args))  # type: ignore[misc]
        if gradient.size != len(x):
            raise ValueError("grad must return one number for each entry of x0")
        for i, entry in enumerate(gradient.flat):
            out[i] = entry

    def differences(x: Array, out: Array, args: tuple, run: Descent) -> None:
        for i in range(len(x)):
            if run.halt[0]:  # one gradient of a long vector can take minutes
                break
            if run.steps[0, i] == run.steps[1, i] == 0:  # this coordinate was not asked for
                out[i] = 0
                continue
            above, below = x.astype(np.float64), x.astype(np.float64)
            unit = max(1.0, abs(above[i]))
            above[i] += run.steps[0, i] * unit
            below[i] -= run.steps[1, i] * unit
            width = above[i] - below[i]
            out[i] = (f(above, *args) - f(below, *args)) / width

    return values, differences if grad is None else given


def _probing(values_at: Function, gradient_at: Function, probes: bool) -> Function:
    """Make the loop that runs a probe. It returns whether the last gradient is still valid."""

    def probed(
        run: Descent, update: Update, constants: Array, step: int, args: tuple, has_value: bool
    ) -> bool:
        while True:
            if not has_value:
                values_at(run.x, run.value, args, run)
            answer = take_probe(update, run.x, run.gradient, run.value[0], constants, step)
            if answer != AGAIN or run.halt[0]:
                return answer == STAYED
            gradient_at(run.x, run.gradient, args, run)
            run.evaluations[0] += 1
            has_value = False

    def unprobed(
        run: Descent, update: Update, constants: Array, step: int, args: tuple, has_value: bool
    ) -> bool:
        """Saves an optimizer without a probe from compiling the user's functions twice."""
        return False

    return _jit.inlined(probed if probes else unprobed)


def _entries(arrays: tuple, i: int) -> tuple:
    return tuple(array[i] for array in arrays)


@_jit.by_type(_entries)
def _compiled_entries(arrays: Any, i: Any) -> Any:
    if not len(arrays):
        return lambda arrays, i: ()
    return lambda arrays, i: (arrays[0][i],) + _entries(arrays[1:], i)  # noqa: RUF005 (Numba joins tuples so)


def _one_by_one(loop: Function) -> Function:
    def each(
        run: Descent, update: Update, constants: Array, path: Array, values: Array, args: tuple
    ) -> tuple:
        width, rows, scored_row = len(run.x) // len(run.value), len(update.state), -1
        state = np.empty((rows, width), run.x.dtype)  # the rule needs a contiguous state
        for row in range(rows):
            if update.state[row].ctypes.data == update.scored.ctypes.data:
                scored_row = row
        for i in range(len(run.value)):
            first, last = i * width, (i + 1) * width
            x, rates = run.x[first:last], update.rates[first:last]
            scored = x if scored_row < 0 else state[scored_row]
            own_update = Update(state, rates, scored, update.rule, update.scratch)
            own_args = args[0] + _entries(args[1], i)
            for row in range(rows):
                copy(state[row], update.state[row][first:last])
            tol, count, status = run.tol, len(constants), CONVERGED
            while status != RUNNING:  # if it stops early, a second call evaluates f
                gradient, value, steps = run.gradient[first:last], run.value[i:], run.steps[:, first:last]
                own = Descent(x, gradient, value, tol, run.halt, steps, run.evaluations)
                _, status = loop(own, own_update, constants[:count], path, values, own_args)
                tol, count = -1.0, 0
            for row in range(rows):
                copy(update.state[row][first:last], state[row])
            if run.halt[0]:
                break
        return len(constants), RUNNING

    return each


def _build(f: Function, grad: Function | None, variant: tuple[bool, bool, bool], key: str | None) -> Any:
    of_vector, probes, one_by_one = variant
    values_at, gradient_at = map(_jit.inlined, (_of_vector if of_vector else _of_numbers)(f, grad))
    probed = _probing(values_at, gradient_at, probes)

    def loop(
        run: Descent, update: Update, constants: Array, path: Array, values: Array, args: tuple
    ) -> tuple:
        x, gradient, value, tol, halt, _, evaluations = run
        stayed, scores_x = False, update.scored.ctypes.data == x.ctypes.data
        for step in range(len(constants) + 1):
            if (len(path) or step == len(constants)) and not stayed:
                values_at(update.scored, value, args, run)
            if len(path):
                copy(path[step], update.scored)
                values[step] = value[0]
                if not math.isfinite(value[0]):
                    return step, DIVERGED
            if evaluations[0] > evaluations[1]:
                return step, STOPPED
            if halt[0] or (step == len(constants) and (step > 0 or tol < 0)):
                break
            if not stayed:
                gradient_at(x, gradient, args, run)
                evaluations[0] += 1
            if tol >= 0 and norm_squared(gradient) <= tol * tol:
                return step, CONVERGED
            if step < len(constants):
                stayed = probed(run, update, constants, step, args, scores_x and len(path) > 0)
                float_mode = flush_subnormals()
                take_step(update, x, gradient, constants, step)
                restore_float_mode(float_mode)
        return len(constants), RUNNING

    whole = _one_by_one(_jit.inlined(loop)) if one_by_one else loop
    return _jit.allocating_kernel(whole, key and f"{key} {variant}")


def descent_loop(
    f: Function, grad: Function | None, of_vector: bool, probes: bool = False, one_by_one: bool = False
) -> Function:
    """The loop ``(run, update, constants, path, values, args) -> (steps taken, status)``.

    It takes one step for each row of ``constants``. Unless ``path`` is empty, ``path`` and ``values`` record
    x and f before the first step and after each step. ``run.value`` ends as f at ``update.scored``.
    ``tol`` is tested before each step, or once if there are no steps. A rule with a probe needs ``probes``.

    With ``one_by_one``, x and the state hold several starts, which descend in turn and record no path.
    ``args`` is then (the shared arguments, arrays with an entry for each start).
    """
    loop = _functions.specialise(_build, f, grad, (of_vector, probes, one_by_one))

    def run(*arguments: Any) -> tuple:
        try:
            return loop(*arguments)
        except _numba.COMPILE_ERRORS as error:
            raise _functions.cannot_compile(error) from None

    return run
