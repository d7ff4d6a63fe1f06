"""A sweep's arguments, checked."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastgd._core import checks
from fastgd._core.status import expecting_divergence
from fastgd.optimizers import Optimizer
from fastgd.optimizers.adam import Adam
from fastgd.problems.base import Problem, Workload
from fastgd.problems.trials import RACE
from fastgd.stats.frontier import ladder
from fastgd.sweeps.naming import named_optimizers
from fastgd.sweeps.repeats import MAX_REPEATS, Repeats
from fastgd.sweeps.search import FINAL_DRAWS, FINALISTS, Search

MAX_RUNS = 5_000_000
_CHEAP = 10_000_000  # an epoch, by Workload.cost. Not a run, so that short runs don't depend on the longest.
_METHOD = 8  # raise this when a change gives a stored trial another outcome
_IN_DETAIL = 22  # about how many draws of a repeat go to its scans and its test runs


class Budget(NamedTuple):
    repeats: int
    trials: int


DEFAULT_BUDGET = Budget(8, 48)
_OTHER_BUDGET = Budget(3, 32)  # at any size but the main one
_COSTLY_BUDGETS = Budget(4, 16), Budget(2, 16)


@dataclass(frozen=True, eq=False)
class SweepPlan:
    problem: Problem
    optimizers: dict[str, Optimizer]
    searches: dict[int, Search]  # by size
    steps: int  # of the longest run, at every size
    repeats: dict[int, Repeats]  # by size, smallest first
    main_size: int
    baseline: str
    target_loss: float | None
    notes: tuple[str, ...]  # the problem's, and on optimizers that don't fit it

    def expected_work(self, size: int) -> tuple[int, int]:
        """About how many runs one optimizer takes at this size, and their steps."""
        repeats, lengths = self.repeats[size], ladder(self.steps)
        each = (self.searches[size].trials + FINALISTS * FINAL_DRAWS) * repeats.seeds_in_a_draw + len(
            repeats.seeds(RACE, 0)
        )
        once = _IN_DETAIL * repeats.seeds_in_a_draw
        runs, steps = each * len(lengths) + once, each * sum(lengths) + once * self.steps
        return repeats.count * runs, repeats.count * steps

    @cached_property
    def fingerprint(self) -> str:
        """The same for two sweeps only if they have the same data and settings, whoever is entered."""
        repeats = {size: (each.count, each.seed) for size, each in self.repeats.items()}
        digest = hashlib.sha256(
            repr((_METHOD, self.searches, self.steps, repeats, self.target_loss)).encode()
        )
        for part in self.problem.identity():
            digest.update(hashlib.sha256(part).digest())
        return digest.hexdigest()


def _sizes(problem: Problem, sizes: Any) -> Sequence[int]:
    sizes = problem.sizes if sizes is None else sizes
    listed = sizes if np.iterable(sizes) and not isinstance(sizes, str) else [sizes]
    ordered = sorted({checks.whole("each of sizes", size) for size in listed})
    if not ordered:
        raise ValueError("sizes is empty")
    for size in ordered:
        problem.check_size(size)
    return ordered


def _without_matrices(problem: Problem, optimizers: Mapping[str, Optimizer]) -> Iterator[str]:
    for name, each in optimizers.items():
        if each.matrix_rule and problem.layers <= (each.matrices == "hidden"):
            yield f"No weights here take the matrix rule of {name}, so it runs as it would on biases."


def _refusals(workload: Workload, optimizers: Mapping[str, Optimizer], implied: set[str]) -> dict[str, str]:
    """Why some of the ``implied`` optimizers can't run this problem. Any other's error is raised.

    This also compiles, which keeps that off the runs' clocks.
    """
    refusals = {}
    for name, optimizer in optimizers.items():
        try:
            with expecting_divergence():
                workload.run_many([(workload, optimizer.with_lr(1e-12), 0)], steps=1)
        except ValueError as error:
            refusals[name] = f"{name} is left out: {error}."
            if name not in implied or len(refusals) == len(optimizers):
                raise
    return refusals


def _baseline(optimizers: Mapping[str, Optimizer], asked: Any) -> str:
    if asked is None:
        adams = [name for name, value in optimizers.items() if value == Adam(1.0)]
        return "adam" if "adam" in optimizers else [*adams, *optimizers][0]
    name = asked.lower() if isinstance(asked, str) and asked not in optimizers else asked
    return checks.one_of("baseline", name, list(optimizers))


def make_plan(
    problem: Problem,
    *,
    optimizers: Any = None,
    learning_rates: Any = None,
    schedules: Any = None,
    trials: int | None = None,
    sizes: Any = None,
    seeds: int | None = None,
    baseline: str | None = None,
    target_loss: float | None = None,
    budget: Budget = DEFAULT_BUDGET,
) -> SweepPlan:
    """The arguments are as for ``fastgd.sweep``. ``budget``: the main size's, where runs are cheap."""
    (named, implied), sizes = named_optimizers(optimizers), _sizes(problem, sizes)
    seeds = None if seeds is None else checks.whole("seeds", seeds, most=MAX_REPEATS)
    target_loss = None if target_loss is None else checks.real("target_loss", target_loss)
    main_size = problem.main_size if problem.main_size in sizes else sizes[-1]
    main = problem.workload(main_size)
    steps = problem.steps or problem.epochs * main.steps_per_epoch
    at_main, at_others = (
        (budget, _OTHER_BUDGET) if main.cost(main.steps_per_epoch) <= _CHEAP else _COSTLY_BUDGETS
    )
    counts, searches = {}, {}
    for size in sizes:
        default = at_main if size == main_size else at_others
        counts[size] = seeds or default.repeats
        searches[size] = Search.of(learning_rates, schedules, default.trials if trials is None else trials)
    if (
        runs := len(named) * len(ladder(steps)) * sum(counts[size] * searches[size].trials for size in sizes)
    ) > MAX_RUNS:
        raise ValueError(
            f"this sweep has {runs:,} trials; the limit is {MAX_RUNS:,}. Use fewer seeds, trials or sizes"
        )
    if target_loss is not None and target_loss >= (start := main.loss_range()[0]):
        raise ValueError(
            f"target_loss must be below {start:.4g}, the loss before anything is learnt; got {target_loss:g}"
        )
    refusals = _refusals(main, named, implied)
    named = {name: optimizer for name, optimizer in named.items() if name not in refusals}
    return SweepPlan(
        problem=problem,
        optimizers=named,
        searches=searches,
        steps=steps,
        repeats={size: Repeats.of(problem, size, count) for size, count in counts.items()},
        main_size=main_size,
        baseline=_baseline(named, baseline),
        target_loss=target_loss,
        notes=(*problem.notes, *refusals.values(), *_without_matrices(problem, named)),
    )
