"""Compile policy: the only place that names a compile flag."""

import contextlib
import functools
import gc
import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import numba
from numba.extending import overload, register_jitable

from fastgd._core.arguments import Coercion, checked
from fastgd.kernels import _numba

# No other fast-math flag: vectors are explicit, and NaN must stay NaN.
# Unset flags would be inherited from the first caller.
_ARITHMETIC = {"error_model": "numpy", "fastmath": {"contract"}}
# Compiles without reference counts, and refuses any allocation.
_NO_RUNTIME = _numba.known_flags(_nrt=False)
# Leaves out the C entry point, which shortens the compile.
_NO_C_ENTRY = _numba.known_flags(no_cfunc_wrapper=True)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes many objects that stay alive, and looking for garbage among them slows it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _cached(function: Callable[..., Any], key: str, flags: dict[str, bool]) -> Any:
    if key:
        # Closures of one function would otherwise share a symbol name across processes.
        function.__qualname__ += "_" + hashlib.sha256(key.encode()).hexdigest()[:16]
    dispatcher = numba.njit(nogil=True, **_ARITHMETIC, **flags)(function)
    if hasattr(dispatcher, "compile"):  # NUMBA_DISABLE_JIT leaves a plain function
        dispatcher.compile = _collector_paused()(dispatcher.compile)
    _numba.cache_on_disk(dispatcher, f"{function.__module__}.{function.__qualname__}")
    return dispatcher


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled on first use and cached. It cannot allocate, and checks nothing."""
    return _cached(function, "", _NO_C_ENTRY | _NO_RUNTIME)


def allocating_kernel(function: Callable[..., Any], key: str | None = "") -> Any:
    """A kernel that may allocate. ``key`` tells closures apart in the cache; None keeps it out."""
    if key is None:
        return numba.njit(nogil=True, **_NO_C_ENTRY, **_ARITHMETIC)(function)
    return _cached(function, key, _NO_C_ENTRY)


def callback(function: Callable[..., Any], key: str) -> Any:
    """A kernel that other kernels call through its address."""
    return _cached(function, key, _NO_RUNTIME)


def inlined(function: Callable[..., Any]) -> Any:
    """Pasted into the kernels that call it, which is quicker to compile than a call."""
    return numba.njit(inline="always", **_ARITHMETIC)(function)


def shared(function: Callable[..., Any]) -> Any:
    """Plain Python when Python calls it, and compiled when a kernel does."""
    return register_jitable(**_ARITHMETIC)(function)


def users(function: Callable[..., Any]) -> Any:
    """A user's function: bounds-checked, and inlined so that a loop over it can vectorise."""
    return numba.njit(forceinline=True, boundscheck=True, error_model="numpy", fastmath=False)(function)


def by_type(stub: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call ``stub``: the decorated function picks an implementation from the types."""
    return overload(stub, strict=False, jit_options={"forceinline": True, **_ARITHMETIC})


def public(coerce: Coercion, data: tuple[str, ...] = ()) -> Callable[[Any], Callable[..., Any]]:
    """A kernel that both Python and users' compiled functions can call.

    Python's arguments pass through ``coerce`` first. Compiled callers run the body as it is,
    so the body must check shapes itself.
    """

    def decorate(function: Any) -> Callable[..., Any]:
        entry = checked(coerce, data)(allocating_kernel(function))
        overload(entry, strict=False, jit_options=_ARITHMETIC)(
            functools.wraps(function)(lambda *_, **__: function)
        )
        return entry

    return decorate
