"""Hash the Python state that a function can reach, to detect changes in that state."""

import dis
import functools
import gc
import hashlib
import io
import itertools
import marshal
import pickle
import random
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

_INSTALLED = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")
_PURE = ("builtins", "fastgd", "math", "numpy", "operator", "_operator")  # their functions hide no state
_ticks = itertools.count()
# A generator that is created on each call is seeded from the system's entropy, which is state too.
_NEW_GENERATORS = (np.random.default_rng, np.random.RandomState, random.Random, random.SystemRandom)
# Functions of the _PURE modules that read something other than their arguments.
_IMPURE_FUNCTIONS = {"open", "input", "eval", "exec", "globals", "__import__"}
_IMPURE_FUNCTIONS |= {"load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "open_memmap"}


class Digest(NamedTuple):
    value: bytes
    # The hash covers everything: plain data, pure libraries, and functions that use only those.
    is_complete: bool


@functools.lru_cache(256)
def _names(code: CodeType) -> tuple[tuple[str, ...], ...]:
    """Return all names, the global names and the imported modules of this code and its inner functions."""
    uses = list(dict.fromkeys(_uses(code)))
    return (
        tuple(dict.fromkeys(name for _, name in uses)),
        tuple(name for use, name in uses if use.endswith("_GLOBAL")),
        tuple(name for use, name in uses if use == "IMPORT_NAME"),
    )


def _uses(code: CodeType) -> Iterator[tuple[str, str]]:
    for each in dis.get_instructions(code):
        if isinstance(each.argval, CodeType):
            yield from _uses(each.argval)
        elif isinstance(each.argval, str):
            yield each.opname, each.argval


def _is_library(value: FunctionType | type) -> bool:
    module = str(value.__module__)
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in ("fastgd", "builtins") or file.startswith(_INSTALLED)


def _is_pure(value: Any) -> bool:
    module = "numpy" if isinstance(value, np.ufunc) else str(getattr(value, "__module__", None))
    return module.partition(".")[0] in _PURE and getattr(value, "__name__", "") not in _IMPURE_FUNCTIONS


def _draws(value: Any) -> bool:
    generators = np.random.Generator, np.random.RandomState, random.Random
    return value is _ticks or isinstance(value, generators)


def _reached(function: FunctionType) -> Iterator[Any]:
    """Yield a function's closure, defaults and globals. Of a module, only attributes that the code names."""
    (names, used_globals, imported), seen = _names(function.__code__), set[ModuleType]()
    pending: list[Any] = [function.__defaults__, function.__kwdefaults__, vars(function)]
    pending += gc.get_referents(*function.__closure__ or ())
    pending += [
        function.__globals__.get(name, open if name in _IMPURE_FUNCTIONS else None) for name in used_globals
    ]
    pending += [sys.modules.get(name) for name in imported]
    for value in pending:
        if not isinstance(value, ModuleType):
            yield _ticks if any(value is each for each in _NEW_GENERATORS) else value
        elif value not in seen:
            seen.add(value)
            pending += [vars(value)[name] for name in names if name in vars(value)]
            if value.__name__.partition(".")[0] not in _PURE:
                yield value  # code that it is passed to may read other attributes


class _Walker(pickle.Pickler):
    """Visits reachable objects. Pickle already traverses containers, arrays, generators and instances."""

    with_draws = is_complete = True

    def reducer_override(self, value: Any) -> Any:
        if value is int:
            return NotImplemented
        if not self.with_draws and _draws(value):
            self.is_complete = False
            return int, ()
        if isinstance(value, FunctionType) and not _is_library(value):
            return int, (), [marshal.dumps(value.__code__, 2), *_reached(value)]
        if isinstance(value, type) and not _is_library(value):
            own = {name: each for name, each in vars(value).items() if name == "__call__" or name[:2] != "__"}
            self.is_complete = False  # its special methods are not followed
            return int, (), (own, value.__bases__)
        if isinstance(value, staticmethod | classmethod):
            return int, (), value.__func__
        if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            return int, (next(_ticks),)  # its position can't be read, so it always counts as changed
        try:
            reduced = None if isinstance(value, FunctionType | type) else value.__reduce_ex__(5)
        except Exception:  # such as a lock, a file or a module
            reduced = None
        if isinstance(reduced, tuple):
            return reduced
        self.is_complete &= callable(value) and _is_pure(value)
        return int, (id(value),)


def digest(*functions: Any, with_draws: bool = True) -> Digest:
    """Hash users' functions with their globals, closures, classes and containers. Libraries are skipped."""
    hashed = hashlib.sha256()
    walker = _Walker(SimpleNamespace(write=hashed.update), 5)
    walker.with_draws = with_draws
    walker.dump(functions)
    return Digest(hashed.digest(), walker.is_complete)
