"""``compare``: check a kernel against its twin, and time the two side by side."""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import checks, timing
from fastgd._core.threads import one_blas_thread
from fastgd.speed.cases.case import Disagreement, Sides, check_agreement

Function = Callable[..., Any]


def timed(sides: Sides, rounds: int) -> dict[str, float]:
    """Medians over the rounds, and the speedup's quartiles."""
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


def _check(name: str, ours: Any, theirs: Any, tolerance: float | None) -> None:
    ours, theirs = (checks.plain(name, each) for each in (ours, theirs))
    if not {ours.dtype.kind, theirs.dtype.kind} <= set("fciub"):
        raise ValueError(f"{name} must be numbers, arrays or tuples of them; got {ours!r:.60}")
    if np.array_equal(ours, theirs):
        return
    if tolerance is None:  # half the digits of the coarser precision, and none for integers
        roundings = [np.finfo(each.dtype).eps for each in (ours, theirs) if each.dtype.kind in "fc"]
        tolerance = float(max(roundings, default=0)) ** 0.5
    check_agreement(name, ours.astype(complex), theirs.astype(complex), tolerance)


def _checked_sides(kernel: Function, twin: Function, given: Any, size: Any, tolerance: float | None) -> Sides:
    """Each side has its own copy of the arguments, since a kernel may write its answer there."""
    arguments = given if isinstance(given, tuple) else (given,)
    ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
    sides = Sides(functools.partial(kernel, *ours), functools.partial(twin, *theirs))
    found, expected = list(_parts(sides.kernel())), list(_parts(sides.twin()))
    if len(found) != len(expected):
        raise Disagreement(
            f"at size {size}, the kernel returns {len(found)} values and the twin {len(expected)}"
        )
    answers = {f"result {number + 1}": pair for number, pair in enumerate(zip(found, expected, strict=True))}
    for number, (before, *after) in enumerate(zip(arguments, ours, theirs, strict=True)):
        if isinstance(before, np.ndarray) and any(each.tobytes() != before.tobytes() for each in after):
            answers[f"argument {number + 1} after the call"] = (after[0], after[1])
    if not answers:
        raise ValueError("neither side returns anything or changes an array, so there is nothing to compare")
    for name, pair in answers.items():
        _check(f"at size {size}, {name}", *pair, tolerance)
    return sides


def compare(
    kernel: Function,
    twin: Function,
    make_arguments: Callable[[Any], Any],
    sizes: Sequence[Any] = (10, 100, 1_000, 10_000, 100_000),
    *,
    tolerance: float | None = None,
    rounds: int = 7,
) -> pd.DataFrame:
    """Check that ``kernel`` agrees with ``twin`` at each size, and time them in turn, on one BLAS thread.

    make_arguments: from a size to the tuple of arguments, or to the only one.
    tolerance: the largest relative distance between results, or between arrays that were changed in place.
        By default it is half the digits of their precision. Beyond it, a ``Disagreement`` is raised.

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
    tolerance = None if tolerance is None else checks.real("tolerance", tolerance, least=0)
    rounds, rows = checks.whole("rounds", rounds), []
    with one_blas_thread():
        for size in sizes:
            sides = _checked_sides(kernel, twin, make_arguments(size), size, tolerance)
            rows.append({"size": size, **timed(sides, rounds)})
    return pd.DataFrame(rows)
