"""Validate what users pass, and convert it to arrays and numbers."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastgd._core.records import Array

MAX_PARAMETERS = 100_000_000
_SCAN_CELLS = 1 << 16  # cells checked at a time, so that a check needs no copy of the data

MAX_CELLS = 1_000_000_000  # in a problem's data: 4 GB of float32


def plain(name: str, value: Any) -> Array:
    """Convert ``value`` to an ndarray of any dtype. Sparse, masked and ragged input is refused."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "toarray"):
        raise ValueError(f"{name} is sparse; pass {name}.toarray()")
    if hasattr(value, "mask") and np.ma.is_masked(value):
        row = np.argwhere(np.atleast_1d(value.mask))[0, 0]
        raise ValueError(f"{name} has a masked value in row {row}")
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    # If a list holds any text, NumPy would turn its NaNs and numbers into text too.
    return np.array(value, object) if array.dtype.kind == "U" and isinstance(value, list | tuple) else array


def numbers(name: str, value: Any) -> Array:
    """Convert ``value`` to an ndarray of real numbers, keeping a numeric dtype as it is."""
    array = plain(name, value)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind != "O":
        kind = "text" if array.dtype.kind in "SUT" else array.dtype
        raise ValueError(f"{name} must hold real numbers, not {kind}")
    # Testing each type once is far quicker than testing each cell.
    if others := {kind for kind in set(map(type, array.flat)) if not issubclass(kind, Real | np.bool_)}:
        index, cell = next(pair for pair in np.ndenumerate(array) if type(pair[1]) in others)
        where = f" in row {index[0]}" if index else ""
        raise ValueError(f"{name} must hold real numbers, but has {cell!r:.60}{where}")
    return array.astype(np.float64)


def precision(*data: Array) -> np.dtype:
    """The dtype to compute in: float32 if every array is float32, and otherwise float64."""
    return np.dtype(np.float32 if all(array.dtype == np.float32 for array in data) else np.float64)


def frozen(array: Array, dtype: Any) -> Array:
    """A read-only, aligned, C-ordered view or copy: the one array type that kernels compile for."""
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        array = array.view()
    elif array.dtype.kind != "f":
        array = array.astype(dtype, order="C")
    else:
        with np.errstate(over="ignore"):  # finite() reports an overflow, with its row
            array = array.astype(dtype, order="C")
    array.flags.writeable = False
    return array


def vector(name: str, value: Any) -> Array:
    """Convert a flat array or a single column to a flat array."""
    array = numbers(name, value)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must have shape (n,) or (n, 1), not {array.shape}")
    if not array.size:
        raise ValueError(f"{name} has no rows")
    return array


def matrix(name: str, value: Any) -> Array:
    """Convert ``value`` to a 2-D array. A flat array becomes one column."""
    array = numbers(name, value)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise ValueError(f"{name} must have shape (rows, columns), not {array.shape}")
    if not array.size:
        raise ValueError(f"{name} has no {'columns' if len(array) else 'rows'}")
    return array


def finite(name: str, array: Array) -> Array:
    """Return ``array``, or raise an error that names the first row with NaN or infinity."""
    step = max(1, _SCAN_CELLS * len(array) // max(1, array.size))
    for first in range(0, len(array), step):
        good = np.isfinite(array[first : first + step])
        if not good.all():
            row, *column = np.argwhere(~good)[0]
            cell = array[(first + row, *column)]
            fault = "NaN" if np.isnan(cell) else f"infinity, or a value too large for {array.dtype},"
            raise ValueError(f"{name} has {fault} in row {first + row}")
    return array


def same_rows(name: str, array: Array, other_name: str, other: Array) -> None:
    if len(array) != len(other):
        raise ValueError(f"{name} has {len(array)} rows but {other_name} has {len(other)}")


def whole(name: str, value: Any, least: int = 1, most: int = 2**63 - 1) -> int:
    """Check that ``value`` is an integer in ``[least, most]``."""
    if isinstance(value, bool) or not isinstance(value, int | Integral) or not least <= int(value) <= most:
        large = isinstance(value, Integral) and int(value) > most
        allowed = f"from {least} to {most:,}" if large else f"of at least {least}"
        raise ValueError(f"{name} must be a whole number {allowed}, not {value!r}")
    return int(value)


def real(name: str, value: Any, least: float = -math.inf, below: float = math.inf) -> float:
    """Check that ``value`` is a finite number in ``[least, below)``."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, float | Real) and math.isfinite(value) and least <= float(value) < below:
        return float(value)
    bounds = [f" at least {least:g}"] * (least > -math.inf) + [f" below {below:g}"] * (below < math.inf)
    allowed = "," + " and".join(bounds) if bounds else ""
    raise ValueError(f"{name} must be a finite number{allowed}; got {value!r}")


def tolerance(tol: Any) -> float:
    """Check a user's ``tol``. None becomes a negative number, which turns the convergence test off."""
    return -1.0 if tol is None else real("tol", tol, least=0)


RULE_SHAPES = "an optimizer's rule must return x and its state in the shapes that they came in"


def rule_result(result: Any, slots: int) -> tuple[Any, Any]:
    """Check that an optimizer's rule returned the next parameters and one value for each slot."""
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], tuple | list)):
        raise ValueError("an optimizer's rule must return (x, state), where state is a tuple, even if empty")
    if len(result[1]) != slots:
        raise ValueError(f"an optimizer's rule returned {len(result[1])} state values, but slots is {slots}")
    return result


def one_of(name: str, value: Any, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(allowed)}; got {value!r}")
    return value
