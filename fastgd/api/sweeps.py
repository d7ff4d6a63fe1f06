"""``fastgd.sweep`` and ``fastgd.load_sweep``, whose result can draw its own report."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import pandas as pd

from fastgd._core import threads
from fastgd.api.problems import input_files
from fastgd.api.problems import problem as make_problem
from fastgd.sweeps import folder, saving
from fastgd.sweeps.findings import carry_out
from fastgd.sweeps.plan import SweepPlan, make_plan
from fastgd.sweeps.results import SweepResult
from fastgd.sweeps.store import RunStore
from fastgd.sweeps.watching import Forecaster, Watcher
from fastgd.tabular import findings
from fastgd.tabular.findings import Findings, Shipped
from fastgd.tabular.model import load
from fastgd.tabular.problem import TableProblem
from fastgd.tabular.verdict import verdict, winner


@dataclass(eq=False, repr=False)
class Sweep(SweepResult):
    """What a sweep found: its ``verdict``, ``frontier``, ``summary``, ``pairs``, ``tuned`` and ``model``."""

    find_tabular: Callable[[], Findings] = field(repr=False)

    @classmethod
    def of(cls, found: SweepResult, find_tabular: Callable[[], Findings]) -> Self:
        return cls(
            **{each.name: getattr(found, each.name) for each in fields(found)}, find_tabular=find_tabular
        )

    @cached_property
    def tabular(self) -> Findings:
        """What is known of a user's own rows. It is empty for any other problem."""
        return self.find_tabular()

    @property
    def shipped(self) -> Shipped:
        """The ``model`` and its ``card``."""
        return Shipped(self.tabular.model or self.details.model, self.tabular.card)

    @property
    def model(self) -> Any:
        """The model to keep. It takes rows as they were before any scaling.

        For a user's table, or arrays that are standardised, it is the ensemble of docs/tables.md.
        Otherwise it is the winner's first fresh run.
        """
        return self.shipped.model

    @property
    def verdict(self) -> list[str]:
        """At most five plain lines. The first says what to use, and ends with the optimizer to paste."""
        return verdict(self, self.tabular)

    @property
    def winner(self) -> pd.Series | None:
        """The first row of the ranking, or None where the verdict names no winner."""
        return winner(self, self.tabular)

    def __repr__(self) -> str:
        shown = [
            "optimizer",
            "lr",
            "schedule",
            "val_loss",
            "test_score",
            "tied",
            "steps_to_target",
            "speedup",
        ]
        return "\n".join([*self.verdict, "", self.ranking[shown].to_string(index=False)])

    def report(self, path: str | Path = "report.html") -> Path:
        """Write the report: one HTML file that needs no network."""
        from fastgd import report  # matplotlib is slow to import

        return report.page.write_page(Path(path), report.drawn(self, self.tabular))

    def _repr_html_(self) -> str:
        from fastgd import report

        return report.notebook_view(self, self.tabular)


def write_results(sweep: Sweep, store: RunStore, draw: Callable[..., Callable[[], bytes]] | None) -> None:
    """``draw`` begins any report. It gets only tables, which can go to another process."""

    def begin() -> Callable[[], bytes]:
        assert draw
        parts = {each.name: getattr(sweep, each.name) for each in fields(SweepResult)}
        parts |= {"tuned": {}, "measure_speedups": sweep.speedups.copy}
        return draw(SweepResult(**parts), sweep.tabular)

    folder.write_results(sweep, store.path.parent, sweep.model, sweep.tabular.header(), draw and begin)


def run(plan: SweepPlan, store: RunStore | None, n_jobs: int, watcher: Watcher) -> Sweep:
    """Run what the store lacks, and fit the model for a user's rows."""
    found = carry_out(plan, store, n_jobs, watcher)
    watcher.finishing()
    result = Sweep.of(found, partial(findings.of_sweep, plan.problem, found, n_jobs))
    if isinstance(plan.problem, TableProblem) and plan.problem.has_final_model:
        result.tabular = result.find_tabular()  # now, so that reading the result trains no model
    return result


def sweep(
    problem: Any = "circles",
    target: Any = None,
    *,
    optimizers: Any = None,
    learning_rates: Any = None,
    schedules: Any = None,
    trials: int | None = None,
    quick: bool = False,
    sizes: Any = None,
    vary: Any = None,
    seeds: int | None = None,
    baseline: str | None = None,
    target_loss: float | None = None,
    n_jobs: int = -1,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Sweep:
    """Tune optimizers for each of several run lengths, and compare how soon and how low they get.

    problem, target and the other options (steps, hidden, loss, seed, ...): as for ``fastgd.problem``.
    optimizers: names, values, classes, "my.py:Mine" or "torch.optim:RAdam", in a list or a dict that names
        them; or "all". The sweep sets their rates, and tunes those of their ``ranges`` that you did not set.
    learning_rates: the only rates to try.
    schedules: "cosine" by default, with a warm-up; "constant"; or both. An optimizer's own schedule stays.
    trials: the tuning budget, for each optimizer, run length and repeat.
    quick: a smaller study for all alike, by default of 3 repeats and 12 trials, at the main size.
    sizes: numbers of rows, before the split.
    vary: in place of several sizes, a name and its values, such as {"batch_size": [8, 32, 128]}. The name
        may also be "width", or a setting such as "beta1". All else is tuned again at each value.
    seeds: how many times the whole study is repeated, each time with its own split, search and seeds.
    baseline: the optimizer that sets the target, and that speedups refer to: Adam, or else the first.
    target_loss: the validation loss to count steps to, in place of the baseline's.
    n_jobs: threads, or processes for optimizers that are not compiled; the results do not depend on it.
    out: a folder that keeps the runs as they finish, so that the same call, or one with more optimizers,
        goes on from there. At the end it gets the command's files, all but the report.
    overwrite: replace another sweep's results in ``out``.

    >>> import fastgd
    >>> s = fastgd.sweep("bowl", optimizers=["sgd", "nesterov"])
    >>> s.race.optimizer.tolist()
    ['nesterov', 'sgd']
    """
    threads.check_jobs(n_jobs)
    plan = make_plan(
        make_problem(problem, target, **options),
        optimizers=optimizers,
        learning_rates=learning_rates,
        schedules=schedules,
        trials=trials,
        quick=quick,
        sizes=sizes,
        vary=vary,
        seeds=seeds,
        baseline=baseline,
        target_loss=target_loss,
    )
    inputs = input_files([plan.problem])
    with nullcontext() if out is None else folder.opened(Path(out), plan, overwrite, inputs) as store:
        result = run(plan, store, n_jobs, Forecaster([plan], quick))
        if store is not None:
            write_results(result, store, None)
    return result


def load_sweep(path: str | Path) -> Sweep:
    """Open the finished sweep in a folder. This runs no code from its files."""
    file, model = folder.results_file(Path(path)), None
    with suppress(ValueError):  # the rest is of use without one; `load` says why it is missing
        model = load(path)
    found, header = saving.read(file, model)
    return Sweep.of(found, partial(findings.from_header, header, model))
