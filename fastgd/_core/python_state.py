"""A digest of the Python state that a function can reach, to see whether that has changed."""

import dis
import functools
import gc
import hashlib
import io
import itertools
import pickle
import random
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

_INSTALLED = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")
_ticks = itertools.count()
# A generator that is made on each call draws from the system's entropy, which is state too.
_NEW_GENERATORS = (np.random.default_rng, np.random.RandomState, random.Random, random.SystemRandom)


@functools.lru_cache(256)
def _names(code: CodeType) -> tuple[tuple[str, str], ...]:
    """Each name in this code and its inner functions, with the operation that uses it."""
    found: list[tuple[str, str]] = []
    for each in dis.get_instructions(code):
        if isinstance(each.argval, CodeType):
            found += _names(each.argval)
        elif isinstance(each.argval, str):
            found.append((each.opname, each.argval))
    return tuple(dict.fromkeys(found))


def _is_library(value: FunctionType | type) -> bool:
    module = str(value.__module__)
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in ("fastgd", "builtins") or file.startswith(_INSTALLED)


def _draws(value: Any) -> bool:
    generators = np.random.Generator, np.random.RandomState, random.Random
    return value is _ticks or isinstance(value, generators)


def _reached(function: FunctionType) -> Iterator[Any]:
    """Its closure, defaults and globals. Of a module, only the attributes that the code names."""
    names, seen = _names(function.__code__), set[ModuleType]()
    pending: list[Any] = [function.__defaults__, function.__kwdefaults__, vars(function)]
    pending += gc.get_referents(*function.__closure__ or ())
    pending += [function.__globals__.get(name) for use, name in names if use.endswith("_GLOBAL")]
    pending += [sys.modules.get(name) for use, name in names if use == "IMPORT_NAME"]
    for value in pending:
        if not isinstance(value, ModuleType):
            yield _ticks if any(value is each for each in _NEW_GENERATORS) else value
        elif value not in seen:
            seen.add(value)
            pending += [vars(value)[name] for _, name in names if name in vars(value)]


class _Walker(pickle.Pickler):
    """Pickle knows how to go through containers, arrays, generators of random numbers and instances."""

    with_draws = True

    def reducer_override(self, value: Any) -> Any:
        if value is int:
            return NotImplemented
        if not self.with_draws and _draws(value):
            return int, ()
        if isinstance(value, FunctionType) and not _is_library(value):
            return int, (), list(_reached(value))
        if isinstance(value, type) and not _is_library(value):
            own = {name: each for name, each in vars(value).items() if name == "__call__" or name[:2] != "__"}
            return int, (), (own, value.__bases__)
        if isinstance(value, staticmethod | classmethod):
            return int, (), value.__func__
        if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            return int, (next(_ticks),)  # its position can't be read, so it always counts as changed
        try:
            reduced = None if isinstance(value, FunctionType | type) else value.__reduce_ex__(5)
        except Exception:  # such as a lock, a file or a module
            reduced = None
        return reduced if isinstance(reduced, tuple) else (int, (id(value),))


def digest(*functions: Any, with_draws: bool = True) -> bytes:
    """It follows a user's code through its globals, closures, classes and containers, but no library's."""
    hashed = hashlib.sha256()
    walker = _Walker(SimpleNamespace(write=hashed.update), 5)
    walker.with_draws = with_draws
    walker.dump(functions)
    return hashed.digest()
