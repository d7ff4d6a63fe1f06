"""Compile a user's Python function, and cache it for as long as the values that it reads are unchanged.

Numba freezes globals and closure variables into machine code, so their values are part of the key.
"""

import hashlib
import inspect
import re
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from fastgd.kernels import _jit

_REMEMBERED = 256
_BUILT_IN = "fastgd.functions"
_loops: dict[Hashable, Any] = {}


def cannot_compile(error: Exception | str) -> ValueError:
    lines = [line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", str(error)).splitlines()]
    cause = next((line for line in lines if line and not line.startswith("Failed in")), "")
    return ValueError(
        f"Numba can't compile f or grad, or f does not return one number "
        f'({cause[:160].rstrip(":")}); use backend="numpy"'
    )


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def is_users(value: Any) -> bool:
    """Whether this is a plain Python function to compile. NumPy's functions and the kernels need no copy."""
    compiled = ("numpy.", "numba.", "fastgd.kernels.")
    return isinstance(value, FunctionType) and not f"{value.__module__}.".startswith(compiled)


def reads(function: Any) -> tuple[dict[str, Any], list[Any]]:
    scope = function.__globals__
    named = {name: scope[name] for name in names_in(function.__code__) if name in scope}
    return named, [cell.cell_contents for cell in function.__closure__ or ()]


def _fingerprint(value: Any, names: tuple[str, ...] = (), within: tuple[Any, ...] = ()) -> Hashable:
    if within and id(value) in map(id, within):
        if is_users(value):
            raise cannot_compile(f"{value.__name__} calls itself")
        return id(value)
    if is_users(value):
        named, cells = reads(value)
        read = (*named.values(), *cells, value.__defaults__)
        return value.__code__, _fingerprint(read, tuple(names_in(value.__code__)), (*within, value))
    if isinstance(value, tuple):
        return type(value), *(_fingerprint(part, names, within) for part in value)
    if isinstance(value, ModuleType) and value.__name__ not in ("numpy", "math", "fastgd.kernels"):
        read = tuple(vars(value)[name] for name in names if name in vars(value))
        return value, _fingerprint(read, names, (*within, value))
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, float | int | np.generic):
        return f"{type(value)} {value!r}"
    try:
        hash(value)
    except TypeError:
        return id(value)  # Numba will refuse it
    return value


def _compiled(value: Any) -> Any:
    """A compiled copy of a plain function, and of the plain functions that it calls."""
    if isinstance(value, np.ndarray):
        return value.copy()  # Numba refers to large arrays in place, where they could change
    if not is_users(value):
        return value
    named, cells = reads(value)
    scope = value.__globals__ | {name: _compiled(read) for name, read in named.items()}
    closure = tuple(CellType(_compiled(cell)) for cell in cells)
    return _jit.users(FunctionType(value.__code__, scope, value.__name__, value.__defaults__, closure))


def _as_function(function: Any) -> Any:
    """Wrap a ufunc or an already compiled function, so that all are compiled the same way."""
    if function is None or is_users(function):
        return function

    def call(x: Any, *args: Any) -> Any:
        return function(x, *args)

    call.__module__ = "user"
    return call


def _disk_key(functions: tuple[Any, ...]) -> str | None:
    """A key for the disk cache, or None. Only built-in functions get one, as their file is all they read."""
    given = [function for function in functions if function is not None]
    if all(is_users(f) and f.__module__ == _BUILT_IN for f in given):
        return repr([(f.__qualname__, Path(inspect.getfile(f)).read_text(encoding="utf-8")) for f in given])
    return None


def specialise(build: Callable[..., Any], f: Any, grad: Any, variant: Hashable) -> Any:
    """Return ``build(f, grad, variant, disk_key)`` for compiled copies of the functions, with caching."""
    key = _fingerprint((f, grad)), variant
    if (loop := _loops.get(key)) is None:
        if len(_loops) >= _REMEMBERED:
            _loops.clear()
        compiled = (_compiled(_as_function(function)) for function in (f, grad))
        loop = _loops.setdefault(key, build(*compiled, variant, _disk_key((f, grad))))
    return loop
