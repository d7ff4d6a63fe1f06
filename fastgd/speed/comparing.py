"""``compare``: check a kernel against its twin, and time the two side by side."""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import checks, timing
from fastgd._core.records import Array
from fastgd._core.threads import one_blas_thread
from fastgd.speed.cases.case import Disagreement, Sides

Function = Callable[..., Any]


def timed(sides: Sides, rounds: int) -> dict[str, float]:
    """Time both sides. Return the medians over the rounds, and the speedup's quartiles."""
    times = timing.interleave({"kernel": sides.kernel, "twin": sides.twin}, rounds)
    speedup = timing.ratio(times["twin"], times["kernel"])
    seconds = {f"{side}_seconds": float(np.median(taken)) for side, taken in times.items()}
    return seconds | {"speedup": speedup.median, "low": speedup.low, "high": speedup.high}


def _parts(result: Any) -> Iterator[Any]:
    if isinstance(result, tuple) or (isinstance(result, list) and not all(map(np.isscalar, result))):
        for part in result:
            yield from _parts(part)
    elif result is not None:
        yield result


@np.errstate(all="ignore")
def _check(name: str, ours: Any, theirs: Any, rtol: float | None, atol: float | None) -> None:
    ours, theirs = (checks.plain(name, each) for each in (ours, theirs))
    if not {ours.dtype.kind, theirs.dtype.kind} <= set("fciub"):
        raise ValueError(f"{name} must be numbers, arrays or tuples of them; got {ours!r:.60}")
    if ours.shape != theirs.shape:
        raise Disagreement(f"{name}: the shapes are {ours.shape} and {theirs.shape}")
    if theirs.size and np.isnan(theirs).all():
        raise Disagreement(f"{name}: the twin gives only NaN, which proves nothing")
    if rtol is None:  # half the digits of the coarser precision, and none for integers
        roundings = [np.finfo(each.dtype).eps for each in (ours, theirs) if each.dtype.kind in "fc"]
        rtol = float(max(roundings, default=0)) ** 0.5
    if atol is None:  # an entry near zero may be the difference of typical ones
        sizes = abs(theirs[np.isfinite(theirs) & (theirs != 0)].astype(complex))
        atol = rtol * float(np.median(sizes)) if sizes.size else 0.0
    close = np.isclose(ours, theirs, rtol, atol, equal_nan=True) if rtol or atol else ours == theirs
    if not close.all():
        first = np.unravel_index(close.argmin(), close.shape)
        raise Disagreement(
            f"{name}: {np.sum(~close):,} of {close.size:,} entries differ, beyond rtol={rtol:.2g} and "
            f"atol={atol:.2g}. The first is {ours[first]} in the kernel and {theirs[first]} in the twin"
        )


def _answers(call: Callable[[], Any], arrays: dict[int, Array]) -> tuple[list[Any], dict[int, Array]]:
    """Return the call's results and the arrays as it leaves them, and then restore the arrays."""
    before = copy.deepcopy(arrays)
    results, after = copy.deepcopy((list(_parts(call())), arrays))
    for number, array in arrays.items():
        if array.flags.writeable:
            array[...] = before[number]
    return results, after


def _checked_sides(kernel: Function, twin: Function, given: Any, check: Function) -> Sides:
    """Check that both sides agree. They share the arrays, since a copy may have another memory layout."""
    arguments = given if type(given) is tuple else (given,)
    arrays = {number: each for number, each in enumerate(arguments) if isinstance(each, np.ndarray)}
    calls = [
        functools.partial(
            side, *(each if n in arrays else copy.deepcopy(each) for n, each in enumerate(arguments))
        )
        for side in (kernel, twin)
    ]
    (found, ours), (expected, theirs) = (_answers(call, arrays) for call in calls)
    if len(found) != len(expected):
        raise Disagreement(f"the kernel returns {len(found)} values and the twin {len(expected)}")
    changed = [
        n for n, array in arrays.items() if {ours[n].tobytes(), theirs[n].tobytes()} != {array.tobytes()}
    ]
    if not (found or changed):
        raise ValueError("neither side returns anything or changes an array, so there is nothing to compare")
    for number, pair in enumerate(zip(found, expected, strict=True)):
        check(f"result {number + 1}", *pair)
    for number in changed:
        check(f"argument {number + 1} after the call", ours[number], theirs[number])
    return Sides(calls[0], calls[1])


def compare(
    kernel: Function,
    twin: Function,
    make_arguments: Callable[[Any], Any],
    sizes: Sequence[Any] = (10, 100, 1_000, 10_000, 100_000),
    *,
    rtol: float | None = None,
    atol: float | None = None,
    rounds: int = 7,
) -> pd.DataFrame:
    """Check that ``kernel`` agrees with ``twin`` at each size, and time them alternately, on one BLAS thread.

    make_arguments: a function that takes a size, and returns a tuple of arguments or a single argument.
    rtol, atol: as for ``np.isclose``. They apply to each entry of the results, and of any arrays that were
        changed in place. A larger difference raises a ``Disagreement``. By default ``rtol`` is the square
        root of the machine epsilon, and ``atol`` is ``rtol`` times the median size of the nonzero entries.

    The table has ``size``, the median ``kernel_seconds``, ``twin_seconds`` and ``speedup``, and the speedup's
    quartiles ``low`` and ``high``. The first call, which may compile, is not timed.

    >>> import numba, numpy as np
    >>> import fastgd
    >>> def total(x):
    ...     return np.sum(x * x)
    >>> table = fastgd.speed.compare(numba.njit(total), total, np.ones, sizes=[10, 1000])
    >>> table["size"].tolist(), bool((table.speedup > 0).all())
    ([10, 1000], True)
    """
    for name, function in {"kernel": kernel, "twin": twin, "make_arguments": make_arguments}.items():
        if not callable(function):
            raise ValueError(f"{name} must be a function; got {function!r:.60}")
    if not np.iterable(sizes) or not len(sizes := list(sizes)):
        raise ValueError(f"sizes must be a list of at least one size; got {sizes!r}")
    rtol = None if rtol is None else checks.real("rtol", rtol, least=0)
    atol = None if atol is None else checks.real("atol", atol, least=0)
    rounds, rows = checks.whole("rounds", rounds), []
    with one_blas_thread():
        for size in sizes:
            try:
                check = functools.partial(_check, rtol=rtol, atol=atol)
                sides = _checked_sides(kernel, twin, make_arguments(size), check)
            except Disagreement as error:
                raise Disagreement(f"at size {size}, {error}") from None
            rows.append({"size": size, **timed(sides, rounds)})
    return pd.DataFrame(rows)
