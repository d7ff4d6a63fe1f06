"""What fastgd/kernels/_numba.py assumes. If a new Numba fails here, that is the file to mend."""

import ast
import ctypes
import inspect
import platform
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import run_code
from llvmlite import binding
from numba.core.caching import NullCache, _Cache
from numba.core.compiler import CompileResult

import fastgd
from fastgd._core.records import Data
from fastgd.kernels import _jit, _numba, _simd

DOCUMENTED = "numba.core.event"
FLUSHING = ("x86_64", "amd64", "aarch64", "arm64")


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
        assert len(parameters(getattr(NullCache, name))) == 3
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
        numba.njit(**_jit._NO_RUNTIME)(lambda n: np.empty(n).size)(3)


@pytest.mark.skipif(numba.version_info.short < (0, 62), reason="it has LLVM's former pass manager")
def test_only_code_without_the_runtime_is_optimised_once():
    @_simd.routine(results=1)
    def first(values):
        return values[0]

    for flags in ({}, _jit._NO_RUNTIME):
        dispatcher = numba.njit(**flags)(lambda values: first(values))
        assert dispatcher(np.array([3.0])) == 3
        (library,) = (each.library for each in dispatcher.overloads.values())
        replaced = {"_optimize_functions", "_optimize_final_module"}
        assert replaced <= set(dir(type(library))) and (replaced <= set(vars(library))) == bool(flags)


def test_the_c_entry_point():
    signature = (numba.float64, numba.intp)
    with_entry, without = numba.njit(lambda x, n: x * n), numba.njit(**_jit._NO_C_ENTRY)(lambda x, n: x * n)
    prototype = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_ssize_t)
    assert prototype(_numba.entry_address(with_entry, signature))(1.5, 3) == 4.5
    assert not _numba._kept_alive  # no second compile
    assert prototype(_numba.entry_address(without, signature))(1.5, 3) == 4.5
    assert hasattr(_numba._kept_alive.pop(), "address")


@pytest.mark.parametrize("numbas", [True, False])
def test_the_blas_helper_and_its_stand_in(numbas):
    assert not _numba._kept_alive
    gemm = _numba.GEMM_TYPE(binding.address_of_symbol(_numba.GEMM_SYMBOL) if numbas else _numba._gemm)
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


@pytest.mark.skipif(platform.machine().lower() not in FLUSHING, reason="only x86 and Arm flush")
def test_subnormal_numbers_are_flushed_and_the_mode_is_restored():
    @numba.njit
    def halve(values):
        mode = _simd.flush_subnormals()
        values[0] /= 2
        _simd.restore_float_mode(mode)
        values[1] /= 2

    tiny = np.finfo(float).tiny
    halve(values := np.array([tiny, tiny]))
    assert values[0] == 0 < values[1] < tiny


# Numba's own modules keep what they have imported, so these hide a name from fastgd alone.
HIDE = """
import builtins, numba
real_import = builtins.__import__

def hiding(name, globals=None, locals=None, fromlist=(), level=0):
    if fromlist and "fastgd" in (globals or {}).get("__name__", "") and name.startswith(%r):
        raise ImportError(name)
    return real_import(name, globals, locals, fromlist, level)

builtins.__import__ = hiding
"""
MOVES = {
    **{name: HIDE % f"numba.core.{name}" for name in ("sigutils", "compiler", "runtime", "serialize")},
    "all of numba.core": HIDE % "numba.core",
    "_rebuild": "from numba.core.compiler import CompileResult; del CompileResult._rebuild",
    "_reduce": "from numba.core.compiler import CompileResult; del CompileResult._reduce",
    "magic_tuple": "from numba.core.codegen import CPUCodegen; del CPUCodegen.magic_tuple",
    "the entry point's name": "from numba.core.funcdesc import FunctionDescriptor as F\n"
    "name = F.llvm_cfunc_wrapper_name.fget; import sys\n"
    "F.llvm_cfunc_wrapper_name = property(\n"
    "    lambda self: self.moved if 'fastgd' in sys._getframe(1).f_globals['__name__'] else name(self))",
    "errors": "import numba; del numba.UnsupportedBytecodeError",
    "_cache": "from numba.core.dispatcher import Dispatcher as D; from numba.core.caching import NullCache\n"
    "D._cache = property(lambda self: NullCache(), lambda self, cache: None)",
    # Numba's own functions use the flags, so only the table that fastgd consults can lose them.
    "flags": "import numba; njit = numba.njit\n"
    "numba.njit = lambda *a, **k: (setattr(numba, 'njit', njit), njit(*a, **k).targetctx, object())[-1]\n"
    "from fastgd.kernels import _jit; assert not _jit._NO_RUNTIME and not _jit._NO_C_ENTRY",
    "the BLAS helper": "from numba import _helperlib; del _helperlib.c_helpers['xxgemm']\n"
    "from fastgd.kernels import _numba; assert _numba._kept_alive",
}
WORK = """
import numpy as np
from fastgd import SGD, kernels, minimize

wide = kernels.dense_forward(np.ones(193 * 192), (192, 192), np.ones((1, 192)))  # through BLAS
print(wide.max(), round(minimize(lambda x: x * x, 1.0, SGD(0.25), 2).x, 6))
"""


@pytest.fixture(scope="module")
def filled_cache(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    run_code(WORK, NUMBA_CACHE_DIR=cache)
    return cache


@pytest.mark.slow
@pytest.mark.parametrize("move", MOVES)
def test_a_moved_interface_costs_at_most_the_cache(move, filled_cache, tmp_path):
    matters_to_a_compile = move in ("serialize", "_reduce", "flags")
    cache = tmp_path if matters_to_a_compile else filled_cache
    assert run_code(MOVES[move] + WORK, NUMBA_CACHE_DIR=cache) == "193.0 0.25"
