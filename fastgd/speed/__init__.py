"""Time kernels beside their twins: your own with ``compare``, and ours with ``fastgd speed``."""

from fastgd.speed.cases.case import Disagreement
from fastgd.speed.comparing import compare

__all__ = ["Disagreement", "compare"]
