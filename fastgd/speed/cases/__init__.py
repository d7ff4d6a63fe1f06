"""The benchmark cases. Each times a kernel against its NumPy twin, at sizes ten times apart."""

from fastgd.speed.cases.case import Case, Disagreement, Sides, check_agreement
from fastgd.speed.cases.table import CASES

__all__ = ["CASES", "Case", "Disagreement", "Sides", "check_agreement"]
