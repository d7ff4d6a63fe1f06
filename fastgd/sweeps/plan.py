"""A sweep's arguments, checked."""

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
from fastgd.stats.frontier import ladder
from fastgd.sweeps.axis import Axis
from fastgd.sweeps.naming import named_optimizers
from fastgd.sweeps.repeats import MAX_REPEATS, Repeats
from fastgd.sweeps.results import BATCH_SIZE
from fastgd.sweeps.search import FINAL_DRAWS, FINALISTS, Search
from fastgd.training.stepper import MATRICES

MAX_RUNS = 2_000_000
_CHEAP = 10_000_000  # an epoch, by Workload.cost. Not a run, so that short runs don't depend on the longest.
_METHOD = 11  # raise this when a change gives a stored trial another outcome
_TEST_DRAWS, _SCAN_DRAWS = 3, 19  # about how many of the longest length a repeat takes


class Budget(NamedTuple):
    repeats: int
    trials: int
    fresh: int  # seeds that score each choice


_MAIN_BUDGET = Budget(8, 48, 12)
_OTHER_BUDGET = Budget(3, 32, 8)  # at any size but the main one
_COSTLY_BUDGETS = Budget(4, 16, 4), Budget(2, 16, 4)
_QUICK_BUDGET = Budget(3, 12, 3)


class Variant(NamedTuple):
    """What the study at one value of the axis is given."""

    problem: Problem
    size: int
    optimizers: dict[str, Optimizer]
    search: Search
    repeats: Repeats

    def expected_work(self, longest: int, scanned: bool = True) -> tuple[int, int]:
        """About how many runs one optimizer takes, and their steps."""
        repeats, lengths = self.repeats, ladder(longest)
        tuning = self.search.trials + FINALISTS * FINAL_DRAWS
        once = (_TEST_DRAWS + _SCAN_DRAWS * scanned) * repeats.seeds_in_a_draw
        each = tuning * repeats.seeds_in_a_draw + len(repeats.seeds(RACE, 0))
        runs, steps = each * len(lengths) + once, each * sum(lengths) + once * longest
        return repeats.count * runs, repeats.count * steps


@dataclass(frozen=True, eq=False)
class SweepPlan:
    optimizers: dict[str, Optimizer]
    axis: Axis
    variants: dict[Any, Variant]  # by value, rising
    steps: int  # of the longest run, at every value
    baseline: str
    target_loss: float | None
    problem_notes: tuple[str, ...]  # the problem's, and on optimizers that don't fit it
    entry_notes: tuple[str, ...]  # on optimizers that are unlike the rest, on any problem
    shows_rates: bool = True  # if not, the result lacks what only a scan along the rates gives

    def scans(self, name: str) -> bool:
        """A user's code is scanned in any case, since those runs help to show an edit."""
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
        """The same for two sweeps only if they have the same data and settings, whoever is entered."""
        each = {value: (own.size, own.search, own.repeats.count) for value, own in self.variants.items()}
        settings = _METHOD, self.axis.name, each, self.steps, self.problem.seed, self.target_loss
        digest = hashlib.sha256(repr(settings).encode())
        for part in self.problem.identity():
            digest.update(hashlib.sha256(part).digest())
        return digest.hexdigest()


def _without_matrices(workload: Workload, optimizers: Mapping[str, Optimizer]) -> Iterator[str]:
    for name, each in optimizers.items():
        if each.matrix_rule and not workload.roles & set(MATRICES[each.matrices]):
            yield f"No weights here take the matrix rule of {name}, so it runs as it would on biases."
        if (roles := getattr(each.external, "roles", ())) and not workload.roles & set(roles):
            yield f"No tensor here is for {name}, which takes only {listed(roles)}, so it runs as AdamW."


def _unlike_the_rest(optimizers: Mapping[str, Optimizer]) -> Iterator[str]:
    if several := [name for name, each in optimizers.items() if each.probe or each.evaluations_per_step > 1]:
        yield f"Steps count evaluations of the gradient. One update of {listed(several)} may take several."
    for name, each in optimizers.items():
        if each.external:
            roles = getattr(each.external, "roles", ())
            others = f", with AdamW for all but the {listed(roles)} tensors" if roles else ""
            yield f"{name} runs in Python, as {each.external.name}{others}. Tuned: {_tuned(each)}."
        elif reason := why_not_compiled(each):
            yield f"{name} runs in Python: {reason}."


def _tuned(optimizer: Optimizer) -> str:
    return listed(["the rate", *(name for name in optimizer.ranges if name not in optimizer.settings())])


def _refusals(variants: Iterable[Variant], implied: set[str]) -> dict[str, str]:
    """Why some of the ``implied`` optimizers can't run this problem. Any other's error is raised.

    This also compiles, which keeps that off the runs' clocks.
    """
    refusals = {}
    for variant in variants:
        for name, optimizer in variant.optimizers.items():
            try:
                with expecting_divergence():
                    workload = variant.repeats.first
                    workload.run_many([(workload, optimizer.with_lr(1e-12), 0)], steps=1)
            except ValueError as error:
                refusals[name] = f"{name} is left out: {error}."
                if name not in implied or len(refusals) == len(variant.optimizers):
                    raise
    return refusals


def _budgets(axis: Axis, main: Workload, seeds: Any, trials: Any, quick: bool) -> dict[Any, Budget]:
    """By value. Other sizes than the main one get less, since every sweep has them."""
    at_main, at_others = (
        (_MAIN_BUDGET, _OTHER_BUDGET) if main.cost(main.steps_per_epoch) <= _CHEAP else _COSTLY_BUDGETS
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
    usual = problem.workload(axis.main_size)
    steps, budgets = (
        problem.steps or problem.epochs * usual.steps_per_epoch,
        _budgets(axis, usual, seeds, trials, quick),
    )
    if (
        runs := len(named) * len(ladder(steps)) * sum(each.repeats * each.trials for each in budgets.values())
    ) > MAX_RUNS:
        raise ValueError(
            f"this sweep has {runs:,} trials; the limit is {MAX_RUNS:,}. Use fewer seeds, trials or sizes"
        )
    if target_loss is not None and target_loss >= (start := usual.loss_range()[0]):
        raise ValueError(
            f"target_loss must be below {start:.4g}, the loss before anything is learnt; got {target_loss:g}"
        )
    if axis.name == BATCH_SIZE and axis.values[-1] > usual.training_rows:
        raise ValueError(
            f"a batch of {axis.values[-1]:,} is more than the {usual.training_rows:,} training rows"
        )
    variants = {}
    for value, budget in budgets.items():
        own, size = axis.problem_at(problem, value), axis.size_at(value)
        entered = {name: axis.optimizer_at(optimizer, value) for name, optimizer in named.items()}
        search = Search.of(learning_rates, schedules, budget.trials, held=axis.name)
        variants[value] = Variant(
            own, size, entered, search, Repeats.of(own, size, budget.repeats, budget.fresh)
        )
    refusals = _refusals(variants.values(), implied)
    named = {name: optimizer for name, optimizer in named.items() if name not in refusals}
    return SweepPlan(
        optimizers=named,
        axis=axis,
        variants=variants,
        steps=steps,
        baseline=_baseline(named, baseline),
        target_loss=target_loss,
        problem_notes=(*problem.notes, *refusals.values(), *_without_matrices(usual, named)),
        entry_notes=tuple(_unlike_the_rest(named)),
    )
