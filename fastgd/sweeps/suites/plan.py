"""Check a suite's arguments, and make a sweep's plan for each problem."""

from collections.abc import Mapping
from typing import Any

from fastgd.problems.base import Problem
from fastgd.sweeps import naming
from fastgd.sweeps.arguments import slug, unused_name
from fastgd.sweeps.plan import SweepPlan, make_plan


def make_plans(
    problems: Mapping[str, Problem], *, optimizers: Any = None, sizes: Any = None, **arguments: Any
) -> dict[str, SweepPlan]:
    """The arguments are those of ``make_plan``. By default only the main size runs, as only it is ranked."""
    optimizers, plans = naming.load_entries(optimizers), {}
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
    """A folder name for each problem. The names are distinct even on a case-insensitive disk."""
    found: dict[str, str] = {}
    for name in names:
        found[name] = unused_name(slug(name.lower())[:60] or "problem", found.values(), "-")
    return found
