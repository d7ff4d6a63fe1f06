"""Small C functions that the loops call by address, so that a run compiles only the ones that it needs."""

import itertools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types

from fastgd.kernels import _jit, _numba
from fastgd.kernels._simd import Pointer, pointer_at, routine

_compiled: dict[Hashable, tuple[int, Any]] = {}  # address, and the dispatcher that keeps the code alive


class Signature(NamedTuple):
    """A record of eight arguments: pointers to floats, then pointers to integers, then integers."""

    record: type
    floats: int
    integers: int

    def stage(self, dtype: np.dtype, body: Callable[..., None], *settings: Hashable) -> int:
        """The address of a C function that does ``body(*settings, record)``."""
        key, record = (body.__module__, body.__name__, settings, dtype.char), self.record
        if (entry := _compiled.get(key)) is None:

            @routine()
            def emit(operands: tuple) -> None:
                body(*settings, record(*operands))

            def stage(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any) -> None:
                emit((a, b, c, d, e, f, g, h))

            dispatcher = _jit.callback(stage, repr(key))
            pointers = [from_dtype(dtype)] * self.floats + [types.intp] * self.integers
            signature = (*map(types.CPointer, pointers), *[types.intp] * (8 - len(pointers)))
            # If two threads get here, both use the entry that is kept.
            entry = _compiled.setdefault(key, (_numba.entry_address(dispatcher, signature), dispatcher))
        return entry[0]


def packed(record: Any) -> list[int]:
    """Flatten nested tuples of numbers and C-ordered arrays to integers. The arrays must be kept alive."""
    if isinstance(record, tuple):
        return [word for part in record for word in packed(part)]
    if isinstance(record, np.ndarray):
        return [record.ctypes.data, record.size, record.shape[-1]]
    return [int(np.float64(record).view(np.int64)) if isinstance(record, float) else int(record)]


def unpacked(record_type: Any, words: Pointer) -> Any:
    """Read back the record of this Numba type that ``packed`` wrote, as ``Value`` and ``Pointer`` objects."""
    following = (words[position] for position in itertools.count())

    def read(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return _numba.make_record(kind, map(read, kind))
        word = next(following)
        if isinstance(kind, types.Array):
            return pointer_at(word, kind.dtype, next(following), next(following))
        return word.reinterpret() if kind == types.float64 else word != 0 if kind == types.boolean else word

    return read(record_type)
