"""``minimize`` and ``multistart``: descent on a function."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastgd._core import checks, threads
from fastgd._core.records import NO_LIMIT, Array
from fastgd._core.status import Status, overflowed, warn_of_divergence
from fastgd.descent.landscape import Landscape
from fastgd.descent.run import End, descend
from fastgd.functions import FUNCTIONS
from fastgd.models.results import DescentResult, MultistartResult
from fastgd.optimizers import Optimizer, check_elementwise
from fastgd.optimizers.entries import as_value

Function = Callable[..., Any]
_STARTS_AT_ONCE = 1 << 14  # so that their state stays in the cache
_NO_GRADIENT = (
    "the numerical gradient can't be taken {}, as f has no finite slope on either side; "
    "keep x inside the domain of f, or pass grad"
)


def _call(backend: str, function: Callable[[Array], Any]) -> Any:
    """Nothing tells how long a compiled f takes, while Python hears Ctrl-C for itself."""
    return threads.call(math.inf if backend == "numba" else 0, function)


def _by_name(name: str, variables: int, grad: Function | None) -> tuple[Function, Function]:
    function = FUNCTIONS[checks.one_of("f, unless a function,", name.lower(), FUNCTIONS)]
    if variables != np.size(function.start):
        raise ValueError(f"{name} takes {np.size(function.start)} variables, but each start has {variables}")
    return function.f, grad or function.grad


def _start(name: str, x0: Any) -> Array:
    x = checks.vector(name, np.atleast_1d(checks.numbers(name, x0)))
    return checks.finite(name, x.astype(checks.precision(x)))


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
    """Descend ``f(x, *args)`` from ``x0``, a number or a vector.

    Without ``grad``, the gradient comes from central differences, whose steps follow each coordinate's scale
    and stay inside the domain of ``f``. With ``tol``, the descent stops as "converged" once the gradient's
    norm is at most that. Data in ``args`` can change with no new compile.
    ``f`` may be "wave", "rosenbrock", "bowl", "beale" or "himmelblau", which bring their gradients.

    >>> import fastgd
    >>> fastgd.minimize("beale", [1, 1], fastgd.Adam(0.1), steps=1000).x.round(3)
    array([3. , 0.5])
    """
    return minimize_within(NO_LIMIT, f, x0, as_value(optimizer), steps, grad, tol, backend, args)


def minimize_within(
    evaluations: int, f: Function | str, x0: Any, optimizer: Optimizer, steps: int, grad: Function | None,
    tol: float | None, backend: str, args: tuple[Any, ...] = (),
) -> DescentResult:  # fmt: skip
    """``minimize``, which stops after the step that takes more gradients than ``evaluations``."""
    if optimizer.external and backend == "numba":  # its loop is in Python, so compiling f would gain little
        backend = "numpy"
    if isinstance(f, str):
        f, grad = _by_name(f, np.size(x0), grad)
        x0 = np.squeeze(x0)
    start, steps = _start("x0", x0), checks.whole("steps", steps, least=0)
    tol = -1.0 if tol is None else checks.real("tol", tol, least=0)

    def work(halt: Array) -> End:
        landscape = Landscape(f, grad, args, np.ndim(x0) > 0, backend, halt, probes=bool(optimizer.probe))
        first = landscape.values(start)
        if not math.isfinite(first[0]):
            raise ValueError(f"f is {first[0]} at x0; start where it is finite")
        end = descend(landscape, start, first, optimizer, steps, tol, with_path=True, limit=evaluations)
        if end.no_gradient_after == 0:
            raise ValueError(_NO_GRADIENT.format("at x0"))
        lost = end.status == Status.COMPLETED and landscape.diverged(start, first, end.x, end.values[-1:])[0]
        return end._replace(status=Status.DIVERGED) if lost or overflowed(end.state) else end

    x, _, status, path, values, state, no_gradient_after, taken = _call(backend, work)
    if status == Status.DIVERGED:
        advice = _NO_GRADIENT.format(f"after step {no_gradient_after}") if no_gradient_after else None
        warn_of_divergence(
            f"the descent diverged: f went from {values[0]:.3g} to {values[-1]:.3g}", state, advice
        )
    x, path = (x, path) if np.ndim(x0) else (float(x[0]), path[:, 0])
    return DescentResult(x, float(values[-1]), status, path, values, taken)


def multistart(
    f: Function | str,
    starts: Any,
    optimizer: Optimizer,
    steps: int = 200,
    grad: Function | None = None,
    backend: str = "numba",
    *,
    args: tuple[Any, ...] = (),
) -> MultistartResult:
    """Descend a function of one variable from many starts at once, each on its own.

    >>> import fastgd
    >>> fastgd.multistart("wave", [-8, 0, 5], fastgd.SGD(0.2)).x.round(2)
    array([-6.25, -1.35,  4.01])
    """
    check_elementwise(optimizer := as_value(optimizer))
    if isinstance(f, str):
        f, grad = _by_name(f, 1, grad)
    start, steps = _start("starts", starts), checks.whole("steps", steps, least=0)
    if optimizer.clip_norm:  # each start's gradient is one number
        limit = min(optimizer.clip_norm, optimizer.clip_value or math.inf)
        optimizer = replace(optimizer, clip_norm=None, clip_value=limit)
    rates = optimizer.lr if isinstance(optimizer.lr, tuple) else ()
    if len(rates) not in (0, len(start)):
        raise ValueError(f"lr has {len(rates)} rates but there are {len(start)} starts")

    def work(halt: Array) -> tuple[MultistartResult, bool]:
        landscape, ends, lacked_gradient = Landscape(f, grad, args, False, backend, halt), [], False
        for offset in range(0, len(start), _STARTS_AT_ONCE):
            group = slice(offset, offset + _STARTS_AT_ONCE)
            own = replace(optimizer, lr=rates[group]) if rates else optimizer
            first = landscape.values(start[group])
            end = descend(landscape, start[group], first, own, steps, -1.0, with_path=False)
            lacked_gradient |= end.no_gradient_after is not None
            stuck = np.isinf(end.state.reshape(-1, len(first))).any(axis=0)
            ends.append((end.x, end.value, stuck | landscape.diverged(start[group], first, end.x, end.value)))
        return MultistartResult(*map(np.concatenate, zip(*ends, strict=True))), lacked_gradient

    result, lacked_gradient = _call(backend, work)
    if result.diverged.any():
        advice = _NO_GRADIENT.format("at some points") if lacked_gradient else None
        warn_of_divergence(f"{result.diverged.sum()} of {len(start)} starts diverged", advice=advice)
    return result
