"""The cases that every benchmark measures: kernels beside their twins, over sizes ten times apart."""

from importlib import import_module
from typing import Any

from threadpoolctl import threadpool_limits

from fastgd.speed.cases.case import Case, Disagreement, Sides, check_agreement
from fastgd.speed.cases.table import CASES

__all__ = ["CASES", "Case", "Disagreement", "Sides", "check_agreement", "one_blas_thread"]


def one_blas_thread() -> Any:
    """Hold BLAS to one thread, like the kernels, from now until the end of the ``with`` block."""
    # Wide layers call SciPy's BLAS, and a library that loads later would escape the limit.
    import_module("scipy.linalg")
    return threadpool_limits(1)
