"""Every use of an interface that Numba does not document. tests/test_numba_interfaces.py watches them."""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import uuid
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
from numba.core.runtime import rtsys

# Compiles without reference counts, and refuses any allocation.
NO_RUNTIME = {"_nrt": False}
# The C helper behind np.dot. It loads SciPy's BLAS on its first call.
GEMM_SYMBOL = "numba_xxgemm"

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


def entry_address(dispatcher: Any, signature: tuple[Any, ...]) -> int:
    """Compile ``dispatcher``, or load it, and give the address of its C entry point."""
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    return result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name)


def cache_on_disk(dispatcher: Any, key: str) -> None:
    dispatcher._cache = DiskCache(key)


@functools.cache
def _sources_digest() -> str:
    folder = Path(__file__).parent
    digest = hashlib.sha256(
        f"{sys.version} {numba.__version__} {llvmlite.__version__} {np.__version__}".encode()
    )
    for source in (*sorted(folder.glob("*.py")), folder.parent / "records.py"):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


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
        return Path(root, "fastgd", _sources_digest())

    def _file(self, signature: Any, codegen: Any) -> Path:
        arguments, _ = sigutils.normalize_signature(signature)
        identity = repr((self.key, arguments, codegen.magic_tuple(), numba.config.BOUNDSCHECK))
        return self.cache_path / hashlib.sha256(identity.encode()).hexdigest()[:32]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            stored = self._file(sig, target_context.codegen()).read_bytes()
        except OSError:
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
        file = self._file(sig, cres.codegen)
        draft = file.with_suffix(f".{uuid.uuid4().hex}")
        with contextlib.suppress(OSError):  # without a cache, the next process compiles again
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                os.replace(draft, file)
            finally:
                draft.unlink(missing_ok=True)
