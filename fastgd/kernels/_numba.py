"""Every use of an interface that Numba does not document, most with a way to do without it.

When one of them moves, fastgd loses some speed or its disk cache, or for a ``CallSite`` its learners, and
tests/kernels/test_numba_interfaces.py fails.
"""

import contextlib
import ctypes
import hashlib
import pickle
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
import numpy as np
import platformdirs
from llvmlite import binding
from numba.extending import get_cython_function_address

from fastgd._core import files

# The C helper behind np.dot. Its first call imports BLAS_MODULE; only if that fails is its result not zero.
GEMM_SYMBOL, BLAS_MODULE = "numba_xxgemm", "scipy.linalg.cython_blas"
COMPILE_ERRORS = tuple(getattr(numba, name, Exception) for name in ("NumbaError", "UnsupportedBytecodeError"))

_SAMPLE = numba.njit(lambda: None)  # never compiled; making it registers Numba's C helpers
_kept_alive: list[Any] = []  # code that is called by its address


def known_flags(**flags: bool) -> dict[str, bool]:
    """Those of these undocumented compile flags that this Numba has."""
    options = getattr(getattr(_SAMPLE, "targetdescr", None), "options", None)
    return {name: value for name, value in flags.items() if hasattr(options, name)}


def declare_function(module: Any, signature: Any, name: str) -> Any:
    return module.declare_intrinsic(name, fnty=signature)  # despite its name, any function, and only once


def stack_slot(builder: Any, kind: Any, count: int | None = None) -> Any:
    """Made in the function's first block, so that a loop does not grow the stack."""
    with builder.goto_entry_block():
        slot = builder.alloca(kind, count)
        builder.store(kind(None), slot)
    return slot


def cpu_features() -> str:
    """The features that Numba compiles for, such as "+avx2,-avx512f"."""
    if (chosen := numba.config.CPU_FEATURES) is not None:
        return chosen
    with contextlib.suppress(RuntimeError):  # LLVM can't read them on every system
        if numba.config.ENABLE_AVX:
            return binding.get_host_cpu_features().flatten()
    return ""


def array_parts(context: Any, builder: Any, array_type: Any, value: Any) -> tuple[Any, Any, Any]:
    """An array's data pointer, its number of items and its last dimension."""
    model = context.data_model_manager[array_type]
    data, size, shape = (model.get(builder, value, name) for name in ("data", "nitems", "shape"))
    return data, size, builder.extract_value(shape, array_type.ndim - 1)


def element_type(context: Any, container_type: Any) -> Any:
    """The LLVM type of what an array or a pointer holds."""
    return context.get_data_type(container_type.dtype)


def make_record(tuple_type: Any, parts: Iterable[Any]) -> tuple[Any, ...]:
    """``parts`` as the tuple, or the named tuple, that this Numba type stands for."""
    named = isinstance(tuple_type, numba.types.BaseNamedTuple)
    return tuple_type.instance_class(*parts) if named else tuple(parts)


def returned(context: Any, builder: Any, result_type: Any, values: list[Any]) -> Any:
    """What an intrinsic gives back: None, one value, or a tuple of several."""
    if len(values) > 1:
        return context.make_tuple(builder, result_type, values)
    return values[0] if values else context.get_dummy_value()


class CallSite(NamedTuple):
    """Where a call is being compiled."""

    context: Any
    builder: Any
    signature: Any
    args: Any

    def raise_if(self, condition: Any, exception: type) -> None:
        with self.builder.if_then(condition, likely=False):
            self.context.call_conv.return_user_exc(self.builder, exception, ())

    def first_rows(self, field: int, rows: Any) -> Any:
        """A new view of a matrix in the first argument, which is a tuple."""
        (context, builder, _, args), kind = self, self.signature.args[0][field]
        view = context.make_helper(builder, kind, builder.extract_value(args[0], field))
        view.shape = builder.insert_value(view.shape, rows, 0)
        view.nitems = builder.mul(rows, builder.extract_value(view.shape, 1))
        context.nrt.incref(builder, kind, view._getvalue())
        return view._getvalue()


def _prepare_module(module: Any, data_layout: str) -> None:
    """The wrapper that unpacks Python's arguments is long and runs once a call, so it is not optimised."""
    module.data_layout = data_layout
    for function in module.functions:
        if function.name.startswith("_ZN7cpython"):
            function.add_function_attribute("noinline")  # LLVM requires this of the next
            function.add_function_attribute("optnone")


def optimise_once(context: Any) -> None:
    """Numba runs LLVM's passes three times, to prune reference counts. Code that has none needs one run."""
    with contextlib.suppress(AttributeError, TypeError):
        library = context.active_code_library
        if not context.enable_nrt and "_optimize_functions" not in vars(library):
            (passes, builder), layout = library.codegen._module_pass_manager(), library.codegen._data_layout
            module = library._final_module
            library._optimize_functions = lambda part: _prepare_module(part, layout)
            library._optimize_final_module = lambda: passes.run(module, builder)


def entry_address(dispatcher: Any, signature: tuple[Any, ...]) -> int:
    """Compile ``dispatcher``, or load it, and give the address of its C entry point."""
    dispatcher.compile(signature)
    with contextlib.suppress(AttributeError, KeyError, TypeError):
        result = dispatcher.overloads[signature]
        if address := result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name):
            return address
    # The documented way compiles again in every process.
    typed = next(found for found in dispatcher.nopython_signatures if found.args == signature)
    _kept_alive.append(callback := numba.cfunc(typed, **dispatcher.targetoptions)(dispatcher.py_func))
    return callback.address


def _gemm(precision: bytes, a_form: bytes, b_form: bytes, *arguments: int) -> int:
    """What GEMM_SYMBOL does, by way of Python."""
    by_reference: list[Any] = list(arguments)
    for size in (0, 1, 2, 5, 7, 10):  # m, n, k and the leading dimensions
        by_reference[size] = ctypes.pointer(ctypes.c_int(arguments[size]))
    address = get_cython_function_address(BLAS_MODULE, f"{precision.decode()}gemm")
    blas = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 13)(address)
    blas(a_form, b_form, *by_reference)
    return 0


_LETTER, _SIZE, _POINTER = ctypes.c_char, ctypes.c_ssize_t, ctypes.c_void_p
GEMM_TYPE = ctypes.CFUNCTYPE(
    ctypes.c_int, *[_LETTER] * 3, *[_SIZE] * 3, _POINTER, *[_POINTER, _SIZE] * 2, _POINTER, _POINTER, _SIZE
)
if not binding.address_of_symbol(GEMM_SYMBOL):
    _kept_alive.append(GEMM_TYPE(_gemm))
    binding.add_symbol(GEMM_SYMBOL, ctypes.cast(_kept_alive[-1], _POINTER).value)


def cache_on_disk(dispatcher: Any, key: str) -> None:
    if hasattr(dispatcher, "_cache"):
        dispatcher._cache = DiskCache(key, dispatcher._cache)


def _sources_digest() -> str:
    folder = Path(__file__).parent
    digest = hashlib.sha256(
        f"{sys.version} {numba.__version__} {llvmlite.__version__} {np.__version__}".encode()
    )
    for source in sorted([*folder.rglob("*.py"), *folder.with_name("_core").glob("*.py")]):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


# Taken at import: after an upgrade, a process that is still running must not file old code as new.
_SOURCES = _sources_digest()


class DiskCache:
    """Machine code on disk, one file for each function, signature and CPU.

    Numba's own cache notices edits to the function's own file only, raises when no folder is
    writable, numbers its files in a way that two processes can race for, and sets up the whole
    compiler before it loads anything.

    Whatever goes wrong here, from a full disk to a changed Numba, only costs a compile.
    """

    def __init__(self, key: str, no_cache: Any) -> None:
        self.key, self._no_cache = key, no_cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._no_cache, name)

    @property
    def cache_path(self) -> Path:
        root = numba.config.CACHE_DIR or platformdirs.user_cache_dir()
        return Path(root, "fastgd", _SOURCES).expanduser()

    def load_overload(self, *args: Any, **options: Any) -> Any:
        with contextlib.suppress(Exception):
            return self._load(*args, **options)
        return None

    def save_overload(self, *args: Any, **options: Any) -> None:
        with contextlib.suppress(Exception):
            self._save(*args, **options)

    def _file(self, signature: Any, codegen: Any) -> Path:
        from numba.core.sigutils import normalize_signature

        arguments, _ = normalize_signature(signature)
        identity = repr((self.key, arguments, codegen.magic_tuple(), numba.config.BOUNDSCHECK))
        return self.cache_path / hashlib.sha256(identity.encode()).hexdigest()[:32]

    def _load(self, signature: Any, context: Any) -> Any:
        from numba.core.compiler import CompileResult
        from numba.core.runtime import rtsys

        stored = self._file(signature, context.codegen()).read_bytes()
        checksum, payload = stored[:32], stored[32:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def _save(self, signature: Any, compiled: Any) -> None:
        from numba.core.serialize import dumps

        if compiled.library.has_dynamic_globals:
            return
        payload, file = dumps(compiled._reduce()), self._file(signature, compiled.codegen)
        file.parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(file) as draft:
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
