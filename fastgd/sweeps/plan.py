"""Check a sweep's arguments, and turn them into a plan."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from fastgd._core import checks
from fastgd._core.status import expecting_divergence
from fastgd._core.text import listed
from fastgd.optimizers import Optimizer, why_not_compiled
from fastgd.optimizers.adam import Adam
from fastgd.problems.base import Problem, Workload
from fastgd.problems.source import is_built_in
from fastgd.problems.trials import RACE
from fastgd.stats.frontier import run_lengths
from fastgd.sweeps.axis import Axis
from fastgd.sweeps.naming import named_optimizers
from fastgd.sweeps.repeats import MAX_REPEATS, Repeats
from fastgd.sweeps.results import BATCH_SIZE
from fastgd.sweeps.search import FINAL_SEED_GROUPS, FINALISTS, Search
from fastgd.training.stepper import MATRICES

MAX_RUNS = 2_000_000
# A problem whose epoch costs more than this (see Workload.cost) gets a smaller budget. The limit is on an
# epoch and not on a run, so that the results for short runs don't depend on the longest run length.
_MAX_CHEAP_EPOCH = 10_000_000
_METHOD = 11  # raise this when a change gives a stored trial another outcome
# Roughly the seed groups that a repeat runs at the longest length in each of these stages.
_TEST_GROUPS, _SCAN_GROUPS = 3, 19


class Budget(NamedTuple):
    repeats: int
    trials: int
    fresh: int  # the number of fresh seeds that score each chosen setting


_MAIN_BUDGET = Budget(8, 48, 12)
_OTHER_BUDGET = Budget(3, 32, 8)  # at any size but the main one
_COSTLY_BUDGETS = Budget(4, 16, 4), Budget(2, 16, 4)
_QUICK_BUDGET = Budget(3, 12, 3)


class Variant(NamedTuple):
    """The inputs of the study at one value on the axis."""

    problem: Problem
    size: int
    optimizers: dict[str, Optimizer]
    search: Search
    repeats: Repeats

    def expected_work(self, longest: int, scanned: bool = True) -> tuple[int, int]:
        """An estimate of the number of runs for one optimizer, and of their total steps."""
        repeats, lengths = self.repeats, run_lengths(longest)
        tuning = self.search.trials + FINALISTS * FINAL_SEED_GROUPS
        once = (_TEST_GROUPS + _SCAN_GROUPS * scanned) * repeats.seed_group_size
        each = tuning * repeats.seed_group_size + len(repeats.seeds(RACE, 0))
        runs, steps = each * len(lengths) + once, each * sum(lengths) + once * longest
        return repeats.count * runs, repeats.count * steps


@dataclass(frozen=True, eq=False)
class SweepPlan:
    optimizers: dict[str, Optimizer]
    axis: Axis
    variants: dict[Any, Variant]  # by value, in ascending order
    steps: int  # of the longest run, at every value
    baseline: str
    target_loss: float | None
    problem_notes: tuple[str, ...]  # notes on the problem, and on optimizers that don't fit it
    entry_notes: tuple[str, ...]  # notes on the optimizers, which hold on any problem
    shows_rates: bool = True  # whether to run the learning-rate scans, which some columns of the result need

    def scans(self, name: str) -> bool:
        """Whether to scan this optimizer's learning rates.

        A user's code is always scanned, since replaying those runs helps to detect that it was edited.
        """
        return self.shows_rates or self.problem.has_user_code or not is_built_in(self.optimizers[name])

    @property
    def notes(self) -> tuple[str, ...]:
        return *self.problem_notes, *self.entry_notes

    @property
    def main(self) -> Variant:
        return self.variants[self.axis.main]

    @property
    def problem(self) -> Problem:
        return self.main.problem

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the data and of the sweep's options, except for the list of optimizers."""
        each = {value: (own.size, own.search, own.repeats.count) for value, own in self.variants.items()}
        settings = _METHOD, self.axis.name, each, self.steps, self.problem.seed, self.target_loss
        digest = hashlib.sha256(repr(settings).encode())
        for part in self.problem.identity():
            digest.update(hashlib.sha256(part).digest())
        return digest.hexdigest()


def _matrix_notes(workload: Workload, optimizers: Mapping[str, Optimizer]) -> Iterator[str]:
    for name, each in optimizers.items():
        if each.matrix_rule and not workload.roles & set(MATRICES[each.matrices]):
            yield (
                f"The model has no matrices for {name} to update, so it uses only its rule for biases "
                "(for Muon, that is AdamW)."
            )
        if (roles := getattr(each.external, "roles", ())) and not workload.roles & set(roles):
            yield f"The model has no {listed(roles)} tensors for {name} to update, so it runs as AdamW."


def _optimizer_notes(optimizers: Mapping[str, Optimizer]) -> Iterator[str]:
    if several := [name for name, each in optimizers.items() if each.probe or each.evaluations_per_step > 1]:
        yield f"Steps count evaluations of the gradient. One update of {listed(several)} may take several."
    for name, each in optimizers.items():
        if each.external:
            roles = getattr(each.external, "roles", ())
            others = f", with AdamW for all but the {listed(roles)} tensors" if roles else ""
            tuned = [setting for setting in each.ranges if setting not in each.settings()]
            yield (
                f"{name} runs in Python, as {each.external.name}{others}. "
                f"The sweep tunes {listed(['the learning rate', *tuned])}."
            )
        elif reason := why_not_compiled(each):
            yield f"{name} runs in Python: {reason}."


def _exclusions(variants: Iterable[Variant], implied: set[str]) -> dict[str, str]:
    """Try one step of each optimizer, and return a note for each ``implied`` one that can't run.

    The error of an optimizer that the user named is raised. This also compiles the kernels, which keeps
    compilation out of the runs' timings.
    """
    exclusions = {}
    for variant in variants:
        for name, optimizer in variant.optimizers.items():
            try:
                with expecting_divergence():
                    workload = variant.repeats.first
                    workload.run_many([(workload, optimizer.with_lr(1e-12), 0)], steps=1)
            except ValueError as error:
                exclusions[name] = f"{name} is left out: {error}."
                if name not in implied or len(exclusions) == len(variant.optimizers):
                    raise
    return exclusions


def _budgets(axis: Axis, main: Workload, seeds: Any, trials: Any, quick: bool) -> dict[Any, Budget]:
    """The budget for each value. Sizes other than the main one get less, as they are run by default."""
    at_main, at_others = (
        (_MAIN_BUDGET, _OTHER_BUDGET)
        if main.cost(main.steps_per_epoch) <= _MAX_CHEAP_EPOCH
        else _COSTLY_BUDGETS
    )
    if quick:
        at_main = at_others = _QUICK_BUDGET
    asked = {
        "repeats": None if seeds is None else checks.whole("seeds", seeds, most=MAX_REPEATS),
        "trials": None if trials is None else checks.whole("trials", trials),
    }
    given = {name: count for name, count in asked.items() if count}
    return {
        value: (at_others if axis.size_at(value) != axis.main_size else at_main)._replace(**given)
        for value in axis.values
    }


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
    vary: Any = None,
    seeds: int | None = None,
    baseline: str | None = None,
    target_loss: float | None = None,
    quick: bool = False,
) -> SweepPlan:
    """The arguments are as for ``fastgd.sweep``."""
    named, implied = named_optimizers(optimizers)
    axis = Axis.of(problem, named, problem.main_size if quick and sizes is None else sizes, vary)
    target_loss = None if target_loss is None else checks.real("target_loss", target_loss)
    workload = problem.workload(axis.main_size)
    steps = problem.steps or problem.epochs * workload.steps_per_epoch
    budgets = _budgets(axis, workload, seeds, trials, quick)
    runs = len(named) * len(run_lengths(steps)) * sum(each.repeats * each.trials for each in budgets.values())
    if runs > MAX_RUNS:
        raise ValueError(
            f"this sweep has {runs:,} trials; the limit is {MAX_RUNS:,}. Use fewer seeds, trials or sizes"
        )
    if target_loss is not None and target_loss >= (start := workload.loss_range()[0]):
        raise ValueError(
            f"target_loss must be below {start:.4g}, the loss before anything is learnt; got {target_loss:g}"
        )
    if axis.name == BATCH_SIZE and axis.values[-1] > workload.training_rows:
        raise ValueError(
            f"a batch of {axis.values[-1]:,} is more than the {workload.training_rows:,} training rows"
        )
    variants = {}
    for value, budget in budgets.items():
        own, size = axis.problem_at(problem, value), axis.size_at(value)
        entered = {name: axis.optimizer_at(optimizer, value) for name, optimizer in named.items()}
        search = Search.of(learning_rates, schedules, budget.trials, held=axis.name)
        variants[value] = Variant(
            own, size, entered, search, Repeats.of(own, size, budget.repeats, budget.fresh)
        )
    exclusions = _exclusions(variants.values(), implied)
    named = {name: optimizer for name, optimizer in named.items() if name not in exclusions}
    return SweepPlan(
        optimizers=named,
        axis=axis,
        variants=variants,
        steps=steps,
        baseline=_baseline(named, baseline),
        target_loss=target_loss,
        problem_notes=(*problem.notes, *exclusions.values(), *_matrix_notes(workload, named)),
        entry_notes=tuple(_optimizer_notes(named)),
    )
