"""A suite's arguments, checked: a sweep's plan for each problem."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

from fastgd.problems.base import Problem
from fastgd.sweeps import naming
from fastgd.sweeps.plan import SweepPlan, make_plan


def make_plans(
    problems: Mapping[str, Problem], *, optimizers: Any = None, sizes: Any = None, **arguments: Any
) -> dict[str, SweepPlan]:
    """The arguments are those of ``make_plan``. Only the main size is ranked, so by default no other runs."""
    optimizers, plans = naming.loaded(optimizers), {}
    for name, problem in problems.items():
        own_sizes = [problem.main_size] if sizes is None else sizes
        try:
            plans[name] = make_plan(problem, optimizers=optimizers, sizes=own_sizes, **arguments)
        except ValueError as error:
            raise ValueError(f"{error} (while planning {name})") from error
    if len({plan.baseline for plan in plans.values()}) > 1:
        raise ValueError("the first optimizer can't run every problem; name a baseline that can")
    return plans


def subfolders(names: Mapping[str, object]) -> dict[str, str]:
    """A folder's name for each problem. They differ even where a disk ignores letter case."""
    found: dict[str, str] = {}
    for name in names:
        plain = re.sub(r"[^\w-]+", "-", name.lower()).strip("-")[:60] or "problem"
        choices = itertools.chain([plain], (f"{plain}-{number}" for number in itertools.count(2)))
        found[name] = next(choice for choice in choices if choice not in found.values())
    return found
