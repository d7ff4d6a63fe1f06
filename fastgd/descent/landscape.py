"""A user's function, bound to a backend that computes its values and its slopes."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgd._core import backends
from fastgd._core.records import NO_LIMIT, Array, Descent
from fastgd._core.status import DIVERGENCE_FACTOR
from fastgd._core.text import counted
from fastgd._core.threads import Halted
from fastgd._core.updates import no_update

DOMAIN_ERRORS = (ValueError, ArithmeticError, IndexError)  # what f may raise where it is not defined
_NO_STEPS = np.empty((2, 0))


class Form(NamedTuple):
    """The variant of the descent loop to compile."""

    of_vector: bool  # f takes a vector, rather than a number
    probes: bool = False
    one_by_one: bool = False  # the starts descend in turn, each with its own data and optimizer state


def _check_signature(name: str, function: Any, shared: int, by_start: int) -> None:
    """Raise if the function can't take x and so many values from ``args`` and from ``data``."""
    try:
        signature = inspect.signature(getattr(function, "py_func", function), follow_wrapped=False)
    except (TypeError, ValueError):  # grad may be None, and some built-in functions have no signature
        return
    try:
        signature.bind(*range(1 + shared + by_start))
    except TypeError as error:
        given = f"x and {counted(shared, 'value')} from args" + (
            f", and {by_start} from data" * (by_start > 0)
        )
        raise ValueError(
            f"{name} takes ({', '.join(signature.parameters)}), but was called with {given}: {error}. "
            "Pass fixed values in args=, and multistart's arrays with an entry for each start in data="
        ) from None


class Landscape:
    """f and its gradient, with their arguments.

    An x holds one or more starts, concatenated, of ``width`` variables each. Each array of ``data`` has an
    entry for each start.
    """

    def __init__(
        self,
        f: Any,
        grad: Any,
        args: Any,
        width: int,
        form: Form,
        backend: str,
        halt: Array,
        data: tuple = (),
    ) -> None:
        if not callable(f):
            raise ValueError(f"f must be a function; got {f!r}")
        if not (grad is None or callable(grad)):
            raise ValueError(f"grad must be a function; got {grad!r}")
        if not isinstance(args, tuple):
            raise ValueError(f"args must be a tuple, such as (X, y); got a {type(args).__name__}")
        shared = tuple(np.asarray(arg) if isinstance(arg, list) else arg for arg in args)
        self.in_float32 = any(getattr(part, "dtype", None) == np.float32 for part in (*shared, *data))
        self._args, self._counts = (shared, data) if form.one_by_one else shared, (len(shared), len(data))
        self.backend, self.has_gradient = backends.load(backend), grad is not None
        self.functions, self.width, self.form, self.halt = (f, grad), width, form, halt
        self.loop = self.backend.descent_loop(f, grad, *form)

    def run(self, loop: Callable[..., Any], *arguments: Any) -> tuple[int, int]:
        try:
            steps_and_status = loop(*arguments, self._args)
        except (TypeError, ValueError):  # signatures are slow to inspect, so only a failure does it
            for name, function in zip(("f", "grad"), self.functions, strict=True):
                _check_signature(name, function, *self._counts)
            raise
        if self.halt[0]:  # the loop has left its results unwritten
            raise Halted
        return steps_and_status

    def begin(self, x: Array, tol: float, steps: Array = _NO_STEPS, limit: int = NO_LIMIT) -> Descent:
        value = np.empty(len(x) // self.width)
        return Descent(x.copy(), np.empty_like(x), value, tol, self.halt, steps, np.array([0, limit]))

    def _evaluate(self, run: Descent) -> Descent:
        """Run the loop with no steps, which only evaluates at ``run.x``."""
        nothing = np.empty((0, 0), run.x.dtype)
        self.run(self.loop, run, no_update(run.x), nothing, nothing, np.empty(1))
        return run

    def values(self, x: Array) -> Array:
        """f at each start."""
        return self._evaluate(self.begin(x, -1.0)).value

    def values_or_nan(self, x: Array) -> Array:
        """``values`` at a point that may be outside the domain of f: NaN if f raises an error."""
        try:
            return self.values(x)
        except DOMAIN_ERRORS:
            return np.full(1, np.nan)

    def slopes(self, x: Array, which: Array, above: Array, below: Array) -> Array:
        """The numerical gradient along the coordinates ``which``, with these steps."""
        if not (self.form.of_vector or self.form.one_by_one):
            return self._evaluate(self.begin(x[which], 0.0, np.array([above, below]))).gradient.astype(float)
        steps = np.zeros((2, len(x)))
        steps[:, which] = above, below
        return self._evaluate(self.begin(x, 0.0, steps)).gradient[which].astype(float)

    def diverged(self, start: Array, first: Array, x: Array, last: Array) -> Array:
        """For each start, whether f ended far above its first value.

        f may be negative or have an offset, so "far" is measured by how much f changes around the start.
        """
        not_finite = ~(np.isfinite(last) & np.isfinite(x).reshape(-1, self.width).all(axis=1))
        if not (last > first).any():
            return not_finite
        uneven = np.cos(2 * (np.arange(len(start)) % self.width))  # a direction unlikely to follow a valley
        reach, scale = np.maximum(1, abs(start)) / 2 * uneven, np.zeros_like(first)
        with np.errstate(all="ignore"):
            for point in (start + reach, start - reach):
                change = abs(self.values_or_nan(point.astype(start.dtype)) - first)
                scale = np.maximum(scale, np.where(np.isfinite(change), change, 0))
            rose = last - first > DIVERGENCE_FACTOR * np.where(scale > 0, scale, 1 + abs(first))
        return not_finite | rose
