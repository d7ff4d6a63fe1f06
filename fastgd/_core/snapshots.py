"""The Python state that a function can reach, to see whether a call changes it, and to put it back.

The search follows closures, defaults, containers, and the globals and attributes that the code names.
"""

import dis
import functools
import gc
import io
import operator
import random
import sys
import threading
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

_LIBRARIES = sys.stdlib_module_names | {"fastgd", "numpy", "scipy"}  # their code is not searched
_ATOMS = types.NoneType, int, float, str, bytes, np.generic, np.ufunc, io.IOBase
_WRAPPERS = (
    tuple, frozenset, functools.partial, staticmethod, classmethod, property,
    types.MethodType, types.BuiltinMethodType, types.MethodWrapperType,
)  # fmt: skip
_IMPLICIT = frozenset({"__call__", "__getitem__", "__next__", "__wrapped__"})  # used without being named
_ABSENT = object()
_lock = threading.RLock()  # or one thread could undo a change before another has seen it


@functools.lru_cache(256)
def _names(code: types.CodeType) -> tuple[set[str], set[str], set[str]]:
    """The globals, attributes and imports in this code. Any string may be a name, as for ``getattr``."""
    strings = {value for value in code.co_consts if isinstance(value, str)}
    found = strings, strings | set(code.co_names), set[str]()
    for instruction in dis.get_instructions(code):
        if instruction.opname.endswith("_GLOBAL"):
            found[0].add(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            found[2].add(instruction.argval)
        elif isinstance(instruction.argval, types.CodeType):
            for own, inner in zip(found, _names(instruction.argval), strict=True):
                own.update(inner)
    return found


def _is_library(namespace: Mapping[str, Any]) -> bool:
    return str(namespace.get("__name__")).partition(".")[0] in _LIBRARIES


def _attributes(owner: Any) -> dict[str, Any]:
    slots = {name: getattr(owner, name, _ABSENT) for name in getattr(type(owner), "__slots__", ())}
    return {**getattr(owner, "__dict__", {}), **slots}


def _contents(cell: types.CellType) -> dict[str, Any]:
    return dict.fromkeys(["cell_contents"], *gc.get_referents(cell))


def _same_objects(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return a.keys() == b.keys() and _same_objects(a.values(), b.values())
    return len(a) == len(b) and all(map(operator.is_, a, b))


def _same_values(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return all(_same_values(a[key], b[key]) for key in a)
    return a.tobytes() == b.tobytes() if isinstance(a, np.ndarray) else a == b


def _refill(container: Any, items: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict | set) else container.extend)(items)


def _reassign(owner: Any, saved: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Attributes, or the entries of a dict of globals."""
    base: Any = type if isinstance(owner, type) else object  # a frozen dataclass refuses setattr
    assign, delete = (
        (dict.__setitem__, dict.__delitem__) if type(owner) is dict else (base.__setattr__, base.__delattr__)
    )
    for name in {*saved, *now}:
        old, new = saved.get(name, _ABSENT), now.get(name, _ABSENT)
        if old is not new and not isinstance(new, types.ModuleType):  # an import would not happen again
            delete(owner, name) if old is _ABSENT else assign(owner, name, old)


class Snapshot:
    """What these functions can reach, as it is now."""

    def __init__(self, *functions: Any) -> None:
        self.has_iterator = False  # whose position can be neither read nor put back
        self._watched: list[tuple[Callable[[], bool], Callable[[], None]]] = []  # is it the same; restore it
        self._named, self._namespaces = set(_IMPLICIT), list[Mapping[str, Any]]()
        seen, pending = {}, list(functions)
        while pending:
            value = pending.pop()
            if id(value) not in seen:
                seen[id(value)] = value
                pending += self._visit(value)
            if not pending:  # code found later may name attributes of objects found earlier
                named = (space[name] for space in self._namespaces for name in space.keys() & self._named)
                pending = [value for value in named if id(value) not in seen]

    def _watch(self, read: Callable[[], Any], write: Callable[[Any], Any], same: Callable[..., bool]) -> Any:
        saved = read()
        self._watched.append((lambda: same(saved, read()), lambda: write(saved)))
        return saved

    def _watch_names(self, owner: Any, read: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        return self._watch(lambda: read(owner), lambda old: _reassign(owner, old, read(owner)), _same_objects)

    def _visit_function(self, function: types.FunctionType) -> Iterator[Any]:
        for cell in function.__closure__ or ():
            yield from self._watch_names(cell, _contents).values()
        if not _is_library(function.__globals__):
            own, attributes, imports = _names(function.__code__)
            self._named |= attributes
            yield from self._watch_names(
                function.__globals__, lambda space: {name: space.get(name, _ABSENT) for name in own}
            ).values()
            yield from (function.__defaults__, function.__kwdefaults__, *map(sys.modules.get, imports))

    def _visit(self, value: Any) -> Iterable[Any]:
        """Watch it, and return what it leads to without naming an attribute."""
        if isinstance(value, _ATOMS) or value is _ABSENT:
            return ()
        if isinstance(value, _WRAPPERS):
            return gc.get_referents(value)
        if isinstance(value, types.ModuleType) and _is_library(vars(value)):
            self._namespaces.append(vars(value))
            return ()
        self._namespaces.append(self._watch_names(value, _attributes))
        if isinstance(value, types.FunctionType):
            return self._visit_function(value)
        if isinstance(value, type):
            return value.__mro__[1:-1]
        if isinstance(value, dict | list | set | deque):
            copy = functools.partial(dict if isinstance(value, dict) else list, value)
            items = self._watch(copy, functools.partial(_refill, value), _same_objects)
            return items.values() if isinstance(value, dict) else items
        if isinstance(value, np.ndarray):
            self._watch(value.copy, functools.partial(np.copyto, value), _same_values)
        elif isinstance(value, np.random.Generator):
            return (value.bit_generator,)
        elif isinstance(value, np.random.BitGenerator):
            self._watch(lambda: value.state, functools.partial(setattr, value, "state"), _same_values)
        elif isinstance(value, np.random.RandomState):
            self._watch(lambda: value.get_state(legacy=False), value.set_state, _same_values)
        elif type(value) is random.Random:
            self._watch(value.getstate, value.setstate, _same_values)
        elif isinstance(getattr(type(value), "__next__", None), types.WrapperDescriptorType):
            self.has_iterator = True
        elif type(value).__module__ != "builtins":
            return (type(value),)
        return ()

    @property
    def changed(self) -> bool:
        return not all(is_same() for is_same, _ in self._watched)

    def restore(self) -> None:
        for is_same, put_back in self._watched:
            if not is_same():
                put_back()


@contextmanager
def without_side_effects(*functions: Any) -> Iterator[Snapshot]:
    """Undo whatever calls of these functions change."""
    with _lock:
        snapshot = Snapshot(*functions)
        try:
            yield snapshot
        finally:
            snapshot.restore()
