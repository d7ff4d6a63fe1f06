"""The machine that a measurement is made on."""

import functools
import platform
from importlib.metadata import version

import joblib
import llvmlite.binding
import numba
import numpy as np


@functools.cache
def environment() -> dict[str, str]:
    """Versions and hardware; nothing that names the user or the host."""
    return {
        "fastgd": version("fastgd"),
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        "Numba": numba.__version__,
        "scikit-learn": version("scikit-learn"),
        "System": f"{platform.system()} {platform.machine()}",
        "CPU": f"{llvmlite.binding.get_host_cpu_name()}, {joblib.cpu_count()} cores",
    }
