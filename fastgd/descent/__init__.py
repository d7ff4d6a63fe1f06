"""``minimize`` and ``multistart``: descent on a function."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastgd._core import checks, threads
from fastgd._core.records import NO_LIMIT, Array
from fastgd._core.status import Status, overflowed, warn_of_divergence
from fastgd._core.text import counted
from fastgd.descent.landscape import Form, Landscape
from fastgd.descent.run import End, descend
from fastgd.functions import FUNCTIONS
from fastgd.models.results import DescentResult, MultistartResult
from fastgd.optimizers import Optimizer, is_elementwise
from fastgd.optimizers.entries import as_optimizer

Function = Callable[..., Any]
_VARIABLES_AT_ONCE = 1 << 14  # over all the starts in a group, so that their state stays in the cache
_NO_GRADIENT = (
    "the numerical gradient can't be taken {}, as f has no finite slope on either side; "
    "keep x inside the domain of f, or pass grad"
)


def _call(backend: str, function: Callable[[Array], Any]) -> Any:
    """Run a compiled descent on a second thread, since its length is unknown. NumPy takes Ctrl-C itself."""
    return threads.call(math.inf if backend == "numba" else 0, function)


def _by_name(name: str, variables: int, grad: Function | None) -> tuple[Function, Function]:
    function = FUNCTIONS[checks.one_of("f, if it is a name,", name.lower(), FUNCTIONS)]
    if variables != (expected := np.size(function.start)):
        raise ValueError(f"{name} takes {counted(expected, 'variable')}, but each start has {variables}")
    return function.f, grad or function.grad


def minimize(
    f: Function | str,
    x0: Any,
    optimizer: Any,
    steps: int = 100,
    grad: Function | None = None,
    tol: float | None = None,
    backend: str = "numba",
    *,
    args: tuple[Any, ...] = (),
) -> DescentResult:
    """Minimise ``f(x, *args)`` from ``x0``, a number or a vector.

    f: a function, or a built-in one with its gradient: "wave", "rosenbrock", "bowl", "beale" or "himmelblau".
    grad: the gradient of ``f``. The default is central differences, whose steps adapt to each coordinate's
        scale and stay inside the domain of ``f``.
    tol: stop as "converged" once the norm of the gradient is at most this.
    args: further arguments of ``f`` and ``grad``. Their values can change without recompiling.

    >>> import fastgd
    >>> fastgd.minimize("beale", [1, 1], fastgd.Adam(0.1), steps=1000).x.round(3)
    array([3. , 0.5])
    """
    return minimize_within(NO_LIMIT, f, x0, as_optimizer(optimizer), steps, grad, tol, backend, args)


def minimize_within(
    evaluations: int, f: Function | str, x0: Any, optimizer: Optimizer, steps: int, grad: Function | None,
    tol: float | None, backend: str, args: tuple[Any, ...] = (),
) -> DescentResult:  # fmt: skip
    """``minimize``, stopped after the step that exceeds ``evaluations`` gradients."""
    if optimizer.external and backend == "numba":  # its loop is in Python, so compiling f would gain little
        backend = "numpy"
    if isinstance(f, str):
        f, grad = _by_name(f, np.size(x0), grad)
        x0 = np.squeeze(x0)
    start, steps = (
        checks.vector("x0", np.atleast_1d(checks.numbers("x0", x0))),
        checks.whole("steps", steps, least=0),
    )
    start = checks.finite("x0", start.astype(checks.precision(start)))
    tol = checks.tolerance(tol)

    def work(halt: Array) -> End:
        landscape = Landscape(
            f, grad, args, len(start), Form(np.ndim(x0) > 0, bool(optimizer.probe)), backend, halt
        )
        first = landscape.values(start)
        if not math.isfinite(first[0]):
            raise ValueError(f"f is {first[0]} at x0; start where it is finite")
        end = descend(landscape, start, first, optimizer, steps, tol, with_path=True, limit=evaluations)
        if end.no_gradient_after == 0:
            raise ValueError(_NO_GRADIENT.format("at x0"))
        rose = end.status == Status.COMPLETED and landscape.diverged(start, first, end.x, end.values[-1:])[0]
        return end._replace(status=Status.DIVERGED) if rose or overflowed(end.state) else end

    x, _, _, status, path, values, state, no_gradient_after, taken = _call(backend, work)
    if status == Status.DIVERGED:
        advice = _NO_GRADIENT.format(f"after step {no_gradient_after}") if no_gradient_after else None
        warn_of_divergence(
            f"the descent diverged: f went from {values[0]:.3g} to {values[-1]:.3g}", state, advice
        )
    x, path = (x, path) if np.ndim(x0) else (float(x[0]), path[:, 0])
    return DescentResult(x, float(values[-1]), status, path, values, taken)


def _data_by_start(data: Any, starts: int) -> tuple[Array, ...]:
    if not isinstance(data, tuple):
        raise ValueError(f"data must be a tuple, such as (Y,); got a {type(data).__name__}")
    arrays = [checks.numbers("each of data", part) for part in data]
    for array in arrays:
        if array.shape[:1] != (starts,):
            raise ValueError(
                f"each of data needs an entry for each of {starts} starts; got shape {array.shape}"
            )
    return tuple(map(np.ascontiguousarray, arrays))


def _flat_rates(optimizer: Optimizer, starts: Array) -> Array:
    """Per-parameter rates, tiled to one for each entry of ``starts``; empty if there are none."""
    rates = np.array(optimizer.lr if isinstance(optimizer.lr, tuple) else ())
    if len(rates) not in (0, starts.shape[-1]):
        wanted = (
            f"there are {len(starts)} starts"
            if starts.ndim == 1
            else f"a start has {starts.shape[1]} variables"
        )
        raise ValueError(f"lr has {len(rates)} rates but {wanted}")
    return np.tile(rates, starts.size // starts.shape[-1])


def multistart(
    f: Function | str,
    starts: Any,
    optimizer: Any,
    steps: int = 200,
    grad: Function | None = None,
    backend: str = "numba",
    *,
    args: tuple[Any, ...] = (),
    data: tuple[Any, ...] = (),
    tol: float | None = None,
) -> MultistartResult:
    """Minimise a function from many starts, independently. A start is a number, or a row of ``starts``.

    args: further arguments of ``f`` and ``grad``, which all the starts share.
    data: arrays with an entry for each start. Start i minimises ``f(x, *args, data[0][i], data[1][i], ...)``.
    tol: a start stops as "converged" once the norm of its gradient is at most this.

    >>> import fastgd
    >>> fastgd.multistart("wave", [-8, 0, 5], fastgd.SGD(0.2)).x.round(2)
    array([-6.25, -1.35,  4.01])
    >>> def cost(line, x, y):
    ...     return ((line[0] * x + line[1] - y) ** 2).sum()
    >>> x, Y = [1, 2, 3], [[3, 5, 7], [0, -1, -2]]
    >>> fastgd.multistart(cost, [[0, 0], [0, 0]], fastgd.LBFGS(1), args=(x,), data=(Y,), tol=1e-6).x.round(3)
    array([[ 2.,  1.],
           [-1.,  1.]])
    """
    if (optimizer := as_optimizer(optimizer)).external:
        raise ValueError(f"{optimizer.state_name()} can't take many starts at once; call minimize for each")
    rows = checks.matrix("starts", np.atleast_1d(checks.numbers("starts", starts)))
    rows, width = checks.finite("starts", rows.astype(checks.precision(rows), order="C")), rows.shape[1]
    if isinstance(f, str):
        f, grad = _by_name(f, width, grad)
    shaped, steps = rows if width > 1 else rows[:, 0], checks.whole("steps", steps, least=0)
    data, rates = _data_by_start(data, len(rows)), _flat_rates(optimizer, shaped)
    limit = checks.tolerance(tol)
    # Where they can, the starts step together as one vector, which is quicker.
    one_by_one = width > 1 or bool(data) or tol is not None or not is_elementwise(optimizer)
    form = Form(width > 1, bool(optimizer.probe), one_by_one)
    if optimizer.clip_norm and not one_by_one:  # each start's gradient is one number
        most = min(optimizer.clip_norm, optimizer.clip_value or math.inf)
        optimizer = replace(optimizer, clip_norm=None, clip_value=most)

    def descend_group(group: slice, halt: Array) -> tuple[Array, ...]:
        """Return the result's fields, f at the starts, and whether a numerical gradient failed."""
        landscape = Landscape(f, grad, args, width, form, backend, halt, tuple(part[group] for part in data))
        start, own = rows[group].ravel(), rates[group.start * width : group.stop * width]
        first = landscape.values(start)
        stepping = optimizer.with_settings(lr=own) if len(own) else optimizer
        end = descend(landscape, start, first, stepping, steps, limit, with_path=False)
        stuck = np.isinf(end.state.reshape(-1, len(first), width)).any(axis=(0, 2))
        diverged = stuck | landscape.diverged(start, first, end.x, end.value)
        converged = np.zeros_like(diverged)
        if tol is not None:
            converged = np.hypot.reduce(end.gradient.reshape(-1, width), axis=1, initial=0) <= tol
        lacked_gradient = np.array([end.no_gradient_after is not None])
        return end.x, end.value, diverged & ~converged, converged, first, lacked_gradient

    at_once = max(1, _VARIABLES_AT_ONCE // width)
    groups = [slice(first, first + at_once) for first in range(0, len(rows), at_once)]
    ends = _call(backend, lambda halt: [descend_group(group, halt) for group in groups])
    x, value, diverged, converged, first, lacked_gradient = map(np.concatenate, zip(*ends, strict=True))
    if diverged.any():
        advice = _NO_GRADIENT.format("at some points") if lacked_gradient.any() else None
        if len(bad := np.flatnonzero(~np.isfinite(first))):
            advice = f"f is {first[bad[0]]} at start {bad[0]} already, so check that start and its data"
        warn_of_divergence(f"{diverged.sum()} of {len(rows)} starts diverged", advice=advice)
    return MultistartResult(x.reshape(shaped.shape), value, diverged, converged)
