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
        """The findings about a user's own table or arrays. They are empty for any other problem."""
        return self.find_tabular()

    @property
    def shipped(self) -> Shipped:
        """The final ``model``, and the ``card`` that has its scores."""
        return Shipped(self.tabular.model or self.details.model, self.tabular.card)

    @property
    def model(self) -> Any:
        """The final model. It takes unscaled rows.

        For a user's table, or for arrays that are standardised, it is the ensemble described in
        docs/tables.md. Otherwise it is the winner's first run with a fresh seed.
        """
        return self.shipped.model

    @property
    def verdict(self) -> list[str]:
        """The findings in at most five plain lines. The first says what to use, with code to paste."""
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
    """Write the sweep's files. ``draw``, if given, starts the report from data that can be pickled."""

    def begin() -> Callable[[], bytes]:
        assert draw
        parts = {each.name: getattr(sweep, each.name) for each in fields(SweepResult)}
        parts |= {"tuned": {}, "measure_speedups": sweep.speedups.copy}
        return draw(SweepResult(**parts), sweep.tabular)

    folder.write_results(sweep, store.path.parent, sweep.model, sweep.tabular.header(), draw and begin)


def run(plan: SweepPlan, store: RunStore | None, n_jobs: int, watcher: Watcher) -> Sweep:
    """Make the runs that are not stored yet, and fit the final model if the rows are a user's own."""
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
    """Tune optimizers for each of several run lengths, and compare their speed and their final loss.

    problem, target and the other options (steps, hidden, loss, seed, ...): as for ``fastgd.problem``.
    optimizers: a list of names, instances, classes, or strings such as "my.py:Mine" and "torch.optim:RAdam";
        a dict from your own names to those; or "all". The sweep tunes each one's learning rate, and the
        hyperparameters in its ``ranges`` that you did not set.
    learning_rates: try only these learning rates, instead of searching.
    schedules: "cosine" (the default, with a warm-up), "constant", or both. An optimizer that has a schedule
        of its own keeps it.
    trials: the number of tuning trials for each optimizer, run length and repeat.
    quick: run a smaller sweep, by default 3 repeats of 12 trials at one dataset size.
    sizes: the dataset sizes to try, in rows before the split.
    vary: a quantity to vary instead of the dataset size, such as {"batch_size": [8, 32, 128]}. It may also
        be "width", or a hyperparameter such as "beta1". Everything else is tuned again at each value.
    seeds: the number of independent repeats, each with its own data split, search and seeds.
    baseline: the optimizer that speedups are relative to, and that sets the target loss. The default is
        Adam, or else the first optimizer.
    target_loss: count the steps to this validation loss, instead of one that the baseline sets.
    n_jobs: the number of threads, or of processes for uncompiled optimizers. It does not affect the results.
    out: a folder in which to store the runs as they finish. The same call, or one with more optimizers,
        resumes from them. The folder gets the same files as from ``fastgd sweep``, except for the report.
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
    with suppress(ValueError):  # the results are useful without a model; `load` says why there is none
        model = load(path)
    found, header = saving.read(file, model)
    return Sweep.of(found, partial(findings.from_header, header, model))
