"""What a user's function computes, as bytes that are the same in every process."""

from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any

import joblib

from fastgd.kernels._functions import is_users, names_in, reads


def describe(value: Any, names: tuple[str, ...] = (), seen: set[int] | None = None) -> Iterator[bytes]:
    """The code, and all that it reads: constants, globals, closure variables and the functions it calls."""
    value, seen = (
        getattr(value, "py_func", value) if callable(value) else value,
        set() if seen is None else seen,
    )
    parts: tuple[Any, ...] = ()
    if is_users(value):
        if id(value) not in seen:
            seen.add(id(value))
            named, cells = reads(value)
            names = tuple(names_in(value.__code__))
            parts = (value.__code__, *named.values(), *cells, value.__defaults__, value.__kwdefaults__)
    elif isinstance(value, CodeType):
        yield value.co_code
        parts = (value.co_names, value.co_consts)
    elif isinstance(value, ModuleType):
        yield value.__name__.encode()
        read = (vars(value).get(name) for name in names)
        parts = tuple(part for part in read if not isinstance(part, ModuleType))
    elif isinstance(value, tuple):
        parts = value
    else:
        try:
            yield str(joblib.hash(value)).encode()
        except Exception:  # it can't be pickled; an address in its repr will only refuse a resume
            yield repr(value).encode()
    for part in parts:
        yield from describe(part, names, seen)
