"""A suite's arguments, checked: a sweep's plan for each problem."""

import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fastgd import problems as known
from fastgd._core.user_code import from_file, is_in_file
from fastgd.problems.base import Problem
from fastgd.problems.built_in import DEFAULT_SUITE
from fastgd.sweeps import naming
from fastgd.sweeps.plan import SeedCounts, SweepPlan, make_plan

DEFAULT = "default"  # stands for the default suite's problems
# A suite's doubt lies in its choice of problems, which no number of seeds removes.
_PLENTY = SeedCounts(tuning=10, test=20, race=30)


def _problem(entry: Any, options: Mapping[str, Any]) -> Problem:
    if is_in_file(entry):
        entry = from_file(entry)
    return known.problem(*(entry if isinstance(entry, tuple) else [entry]), **options)


def named_problems(entries: Any, options: Mapping[str, Any]) -> dict[str, Problem]:
    """``options`` are those of ``fastgd.problem``, and apply to each."""
    if isinstance(entries, Mapping):
        named = {str(name): _problem(entry, options) for name, entry in entries.items()}
    else:
        named, entries = {}, DEFAULT if entries is None else entries
        for entry in [entries] if isinstance(entries, str | Path | Problem | pd.DataFrame) else entries:
            for each in DEFAULT_SUITE if isinstance(entry, str) and entry.lower() == DEFAULT else [entry]:
                problem = _problem(each, options)
                copies = (f"{problem.name} #{number}" for number in itertools.count(2))
                named[next(n for n in itertools.chain([problem.name], copies) if n not in named)] = problem
    if not named:
        raise ValueError("problems is empty")
    return named


def make_plans(
    problems: Mapping[str, Problem], *, optimizers: Any = None, sizes: Any = None, **arguments: Any
) -> dict[str, SweepPlan]:
    """The arguments are those of ``make_plan``. Only the main size is ranked, so by default no other runs."""
    optimizers, plans = naming.loaded(optimizers), {}
    for name, problem in problems.items():
        own_sizes = [problem.main_size] if sizes is None else sizes
        try:
            plans[name] = make_plan(
                problem, optimizers=optimizers, sizes=own_sizes, plenty=_PLENTY, **arguments
            )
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
