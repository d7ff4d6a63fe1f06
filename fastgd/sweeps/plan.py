"""A sweep's arguments, checked."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastgd._core import checks
from fastgd._core.status import expecting_divergence
from fastgd.optimizers import Optimizer
from fastgd.optimizers.adam import Adam
from fastgd.problems.base import Problem, Workload
from fastgd.problems.trials import TUNE
from fastgd.sweeps.naming import named_optimizers
from fastgd.sweeps.search import Search
from fastgd.sweeps.splits import SPLITS, with_splits

MAX_RUNS = 2_000_000
_FEWEST_FRESH_SEEDS = 5  # fewer say next to nothing about how the seeds vary
_OTHER_FRESH_SEEDS = 8  # at any size but the main one; with AVX2, a ninth would cost as much as these
_CHEAP = 500_000_000  # by Workload.cost: some tens of milliseconds
_METHOD = 7  # raise this when a change gives a stored trial another outcome


class Seeds(NamedTuple):
    tuning: range
    test: range  # fresh ones
    race: range  # the same, and perhaps more


class SeedCounts(NamedTuple):
    tuning: int
    test: int
    race: int


# Where runs are cheap. Once fresh seeds are many, most of the doubt left is which setting tuning chose.
PLENTY = SeedCounts(20, 48, 320)


@dataclass(frozen=True, eq=False)
class SweepPlan:
    problem: Problem
    optimizers: dict[str, Optimizer]
    search: Search
    workloads: dict[int, Workload]  # by size, smallest first
    seeds: dict[int, Seeds]  # by size
    main_size: int
    baseline: str
    target_loss: float | None
    notes: tuple[str, ...]  # the problem's, and any optimizer that was left out

    @cached_property
    def fingerprint(self) -> str:
        """The same for two sweeps only if they have the same data and settings, whoever is entered."""
        digest = hashlib.sha256(repr((_METHOD, self.search, self.seeds, self.target_loss)).encode())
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


def _seeds(problem: Problem, workload: Workload, asked: int | None, plenty: SeedCounts | None) -> Seeds:
    """``plenty`` is None at any size but the main one."""
    if workload.deterministic:
        tuning = test = race = asked or 1
    elif asked:
        tuning, test, race = asked, *[max(asked, _FEWEST_FRESH_SEEDS)] * 2
    elif plenty is None:
        tuning, test, race = -(-problem.seeds // 2), *[min(problem.seeds, _OTHER_FRESH_SEEDS)] * 2
    else:
        least = plenty if workload.cost <= _CHEAP else SeedCounts(0, 0, 0)
        tuning = max(problem.seeds, least.tuning)
        test, race = max(2 * problem.seeds, least.test), max(2 * problem.seeds, least.race)
    first = problem.seed * 2 * MAX_RUNS
    fresh = first + tuning
    return Seeds(range(first, fresh), range(fresh, fresh + test), range(fresh, fresh + race))


def _refusals(workload: Workload, optimizers: Mapping[str, Optimizer], implied: set[str]) -> dict[str, str]:
    """Why some of the ``implied`` optimizers can't run this problem. Any other's error is raised.

    This also compiles, which keeps that off the runs' clocks.
    """
    refusals = {}
    for name, optimizer in optimizers.items():
        try:
            with expecting_divergence():
                workload.run_many([(optimizer.with_lr(1e-12), 0)], TUNE, epochs=1)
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
    plenty: SeedCounts = PLENTY,
) -> SweepPlan:
    """The arguments are as for ``fastgd.sweep``. ``plenty``: the default seeds, where runs are cheap."""
    (named, implied), sizes = named_optimizers(optimizers), _sizes(problem, sizes)
    search = Search.of(learning_rates, schedules, trials, problem.seed)
    seeds = None if seeds is None else checks.whole("seeds", seeds)
    target_loss = None if target_loss is None else checks.real("target_loss", target_loss)
    if (runs := len(named) * (search.count + 2) * len(sizes) * (seeds or problem.seeds)) > MAX_RUNS:
        raise ValueError(
            f"this sweep has {runs:,} runs; the limit is {MAX_RUNS:,}. Use fewer seeds, settings or sizes"
        )
    workloads = {size: problem.workload(size) for size in sizes}
    main_size = problem.main_size if problem.main_size in sizes else sizes[-1]
    if target_loss is not None and target_loss >= (start := workloads[main_size].loss_range()[0]):
        raise ValueError(
            f"target_loss must be below {start:.4g}, the loss before anything is learnt; got {target_loss:g}"
        )
    refusals = _refusals(workloads[sizes[0]], named, implied)
    named = {name: optimizer for name, optimizer in named.items() if name not in refusals}
    by_size = {
        size: _seeds(problem, workloads[size], seeds, plenty if size == main_size else None) for size in sizes
    }
    if seeds is None or seeds >= SPLITS:
        workloads = {
            size: with_splits(problem, size, workloads[size], own.tuning, own.race)
            for size, own in by_size.items()
        }
    return SweepPlan(
        problem=problem,
        optimizers=named,
        search=search,
        workloads=workloads,
        seeds=by_size,
        main_size=main_size,
        baseline=_baseline(named, baseline),
        target_loss=target_loss,
        notes=(*problem.notes, *refusals.values()),
    )
