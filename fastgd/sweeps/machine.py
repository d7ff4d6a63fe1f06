"""The machine that a measurement is made on."""

import functools
import platform
from typing import Any

import joblib
import llvmlite.binding
import numba
import numpy as np
import scipy.linalg  # noqa: F401 (loads the BLAS that wide layers use, so that it can be limited)
import sklearn
from threadpoolctl import ThreadpoolController

import fastgd

_controller = functools.cache(ThreadpoolController)


def one_blas_thread() -> Any:
    """A context in which BLAS uses one thread, so that neither results nor timings depend on its count."""
    return _controller().limit(limits=1)


@functools.cache
def environment() -> dict[str, str]:
    """Versions and hardware; nothing that names the user or the host."""
    return {
        "fastgd": fastgd.__version__,
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        "Numba": numba.__version__,
        "scikit-learn": sklearn.__version__,
        "System": f"{platform.system()} {platform.machine()}",
        "CPU": f"{llvmlite.binding.get_host_cpu_name()}, {joblib.cpu_count()} cores",
    }
