"""The cases that every benchmark measures: kernels beside their twins, over sizes ten times apart."""

from fastgd.speed.cases.case import Case, Disagreement, Sides, check_agreement
from fastgd.speed.cases.table import CASES

__all__ = ["CASES", "Case", "Disagreement", "Sides", "check_agreement"]
