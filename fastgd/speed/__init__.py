"""Time kernels against their NumPy twins: your own with ``compare``, and fastgd's with ``fastgd speed``."""

from fastgd.speed.cases.case import Disagreement
from fastgd.speed.comparing import compare

__all__ = ["Disagreement", "compare"]
