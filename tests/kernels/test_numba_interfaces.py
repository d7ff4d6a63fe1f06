"""What fastgd/kernels/_numba.py assumes. If a new Numba fails here, that is the file to mend."""

import ast
import ctypes
import inspect
from pathlib import Path

import numba
import numpy as np
import pytest
from llvmlite import binding
from numba.core.caching import NullCache, _Cache
from numba.core.compiler import CompileResult

import fastgd
from fastgd._core.records import Data
from fastgd.kernels import _numba, _simd

DOCUMENTED = "numba.core.event"


def parameters(function):
    return list(inspect.signature(function).parameters)


def test_only_one_file_imports_numbas_internals():
    users = set()
    for file in Path(fastgd.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for alias in node.names]
                if any(name.startswith("numba.core") and not name.startswith(DOCUMENTED) for name in names):
                    users.add(file.name)
    assert users == {"_numba.py"}


def test_the_cache_protocol():
    methods = {"cache_path", "load_overload", "save_overload", "enable", "disable", "flush"}
    assert _Cache.__abstractmethods__ == methods
    for name in ("load_overload", "save_overload"):
        assert len(parameters(getattr(NullCache, name))) == len(parameters(getattr(_numba.DiskCache, name)))
    assert isinstance(numba.njit(lambda: 0)._cache, NullCache)
    assert parameters(CompileResult._rebuild)[:2] == ["target_context", "libdata"]


def test_code_comes_back_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    first, second = (numba.njit(lambda x: np.full(2, x).sum()) for _ in range(2))
    for dispatcher in (first, second):
        _numba.cache_on_disk(dispatcher, "twice")
        assert (dispatcher(2), dispatcher(0.25)) == (4, 0.5)
    assert (len(first.stats.cache_hits), len(second.stats.cache_hits)) == (0, 2)
    assert len(list(second.stats.cache_path.iterdir())) == 2


def test_the_cache_can_tell_processors_and_array_types_apart():
    _, _, features = numba.njit(lambda: 0).targetctx.codegen().magic_tuple()
    assert features == _numba.cpu_features()
    array = np.ones((2, 2))
    arrays = array, array.T, array[0], np.broadcast_to(array, (2, 2)), array.astype(np.float32)
    assert len({repr(numba.typeof(Data(a, a, a))) for a in arrays}) == len(arrays)


def test_code_without_the_runtime_cannot_allocate():
    with pytest.raises(Exception, match="NRT"):
        numba.njit(**_numba.NO_RUNTIME)(lambda n: np.empty(n).size)(3)


def test_the_c_entry_point():
    signature = (numba.float64, numba.intp)
    with_entry, without = numba.njit(lambda x, n: x * n), numba.njit(**_numba.NO_C_ENTRY)(lambda x, n: x * n)
    prototype = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_ssize_t)
    assert prototype(_numba.entry_address(with_entry, signature))(1.5, 3) == 4.5
    assert not _numba.entry_address(without, signature)


def test_the_blas_helper():
    numba.njit(lambda: 0)()  # registers Numba's helpers
    letter, size, pointer = ctypes.c_char, ctypes.c_ssize_t, ctypes.c_void_p
    kinds = *[letter] * 3, *[size] * 3, pointer, pointer, size, pointer, size, pointer, pointer, size
    gemm = ctypes.CFUNCTYPE(ctypes.c_int, *kinds)(binding.address_of_symbol(_numba.GEMM_SYMBOL))
    A, B, C = np.arange(6.0).reshape(3, 2), np.arange(12.0).reshape(4, 3), np.full((4, 2), np.nan)
    one, a, b, zero, c = (array.ctypes for array in (np.ones(1), A, B, np.zeros(1), C))
    assert gemm(b"d", b"n", b"n", 2, 4, 3, one, a, 2, b, 3, zero, c, 2) == 0
    assert (C == B @ A).all()


def test_arrays_and_records_reach_a_routine():
    @_simd.routine(results=3)
    def describe(data):
        return data.X.size, data.X.width, data.Y[1]

    data = Data(np.ones((2, 3)), np.float32([4, 5]), np.ones(1))
    assert numba.njit(lambda data: describe(data))(data) == (6, 3, 5)
