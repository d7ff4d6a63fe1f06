"""Every use of an interface that Numba does not document.

tests/engine/test_numba_interfaces.py fails when one of them changes.
"""

import contextlib
import hashlib
import pickle
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import cgutils, serialize, sigutils
from numba.core.caching import NullCache
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler import CompileResult
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.core.runtime import rtsys

from fastgd._core.files import replacing

# Compiles without reference counts, and refuses any allocation.
NO_RUNTIME = {"_nrt": False}
# Leaves out the C entry point, which shortens the compile.
NO_C_ENTRY = {"no_cfunc_wrapper": True}
# The C helper behind np.dot. Its first call imports BLAS_MODULE; only if that fails is its result not zero.
GEMM_SYMBOL, BLAS_MODULE = "numba_xxgemm", "scipy.linalg.cython_blas"
COMPILE_ERRORS = (NumbaError, UnsupportedBytecodeError)

declare_function = cgutils.get_or_insert_function
stack_slot = cgutils.alloca_once


def cpu_features() -> str:
    """The features that Numba compiles for, such as "+avx2,-avx512f"."""
    chosen = numba.config.CPU_FEATURES
    return get_host_cpu_features() if chosen is None else chosen


def array_parts(context: Any, builder: Any, array_type: Any, value: Any) -> tuple[Any, Any, Any]:
    """An array's data pointer, its number of items and its last dimension."""
    array = context.make_array(array_type)(context, builder, value)
    return array.data, array.nitems, builder.extract_value(array.shape, array_type.ndim - 1)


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


def entry_address(dispatcher: Any, signature: tuple[Any, ...]) -> int:
    """Compile ``dispatcher``, or load it, and give the address of its C entry point."""
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    return result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name)


def cache_on_disk(dispatcher: Any, key: str) -> None:
    dispatcher._cache = DiskCache(key)


def _sources_digest() -> str:
    folder = Path(__file__).parent
    digest = hashlib.sha256(
        f"{sys.version} {numba.__version__} {llvmlite.__version__} {np.__version__}".encode()
    )
    for source in (*sorted(folder.glob("*.py")), *sorted(folder.with_name("_core").glob("*.py"))):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


# Taken at import: after an upgrade, a process that is still running must not file old code as new.
_SOURCES = _sources_digest()
_NO_FOLDER = (OSError, RuntimeError)  # the second means that this user has no home


class DiskCache(NullCache):
    """Machine code on disk, one file for each function, signature and CPU.

    Numba's own cache notices edits to the function's own file only, raises when no folder is
    writable, numbers its files in a way that two processes can race for, and sets up the whole
    compiler before it loads anything.
    """

    def __init__(self, key: str) -> None:
        self.key = key

    @property
    def cache_path(self) -> Path:
        root = numba.config.CACHE_DIR or platformdirs.user_cache_dir()
        return Path(root, "fastgd", _SOURCES).expanduser()

    def _file(self, signature: Any, codegen: Any) -> Path:
        arguments, _ = sigutils.normalize_signature(signature)
        identity = repr((self.key, arguments, codegen.magic_tuple(), numba.config.BOUNDSCHECK))
        return self.cache_path / hashlib.sha256(identity.encode()).hexdigest()[:32]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            stored = self._file(sig, target_context.codegen()).read_bytes()
        except _NO_FOLDER:
            return None
        checksum, payload = stored[:32], stored[32:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        rtsys.initialize(target_context)
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        payload = serialize.dumps(cres._reduce())
        with contextlib.suppress(*_NO_FOLDER):  # without a cache, the next process compiles again
            file = self._file(sig, cres.codegen)
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as draft:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
