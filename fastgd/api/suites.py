"""``fastgd.suite``, whose result can draw its own report."""

from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from fastgd._core import threads
from fastgd._core.files import replacing
from fastgd.api.problems import input_files, named_problems
from fastgd.api.sweeps import Sweep
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.store import RunStore
from fastgd.sweeps.suites import folder
from fastgd.sweeps.suites.plan import make_plans
from fastgd.sweeps.suites.results import SuiteResult
from fastgd.sweeps.suites.suite import carry_out
from fastgd.sweeps.watching import Forecaster, Watcher
from fastgd.tabular import findings


class Suite(SuiteResult):
    """What a suite found: its ``verdict``, ``ranking``, ``loss_ranking``, ``grid`` and ``sweeps``."""

    sweeps: Mapping[str, Sweep]

    def report(self, path: str | Path = "report.html", links: Mapping[str, Path] | None = None) -> Path:
        """Write the report: one HTML file that needs no network. ``links`` has problems' own reports."""
        from fastgd.report import suite

        return suite.write(self, Path(path), links or {}, self._pdfs)

    def figures(self, folder: str | Path = ".") -> list[Path]:
        """Write scores.pdf, profiles.pdf and grid.pdf, for a paper."""
        for name, pdf in self._pdfs.items():
            with replacing(Path(folder, name)) as draft:
                draft.write_bytes(pdf)
        return [Path(folder, name) for name in self._pdfs]

    @cached_property
    def _pdfs(self) -> dict[str, bytes]:
        from fastgd.report import paper

        return paper.figures(self)

    def _repr_html_(self) -> str:
        from fastgd.report import suite

        return suite.notebook_view(self)


def run(
    plans: Mapping[str, SweepPlan], stores: Mapping[str, RunStore], n_jobs: int, watcher: Watcher
) -> Suite:
    """Run what the stores lack. The ranking needs no table's model, so one is fitted only on first use."""
    found = carry_out(plans, stores, n_jobs, watcher)
    sweeps = {
        name: Sweep.of(each, partial(findings.of_sweep, plans[name].problem, each, n_jobs))
        for name, each in found.sweeps.items()
    }
    return Suite(sweeps, found.grid, found.baseline, found.runs)


def suite(
    problems: Any = None,
    *,
    optimizers: Any = None,
    learning_rates: Any = None,
    schedules: Any = None,
    trials: int | None = None,
    quick: bool = False,
    sizes: Any = None,
    seeds: int | None = None,
    baseline: str | None = None,
    target_loss: float | None = None,
    n_jobs: int = -1,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Suite:
    """Sweep each of several problems, and rank the optimizers by their speedup and by their final loss.

    problems: built-in names, values of ``fastgd.problem``, or pairs such as (file, column), in a list or a
        dict that names them. "default" stands for the thirteen that run by default.
    sizes: by default, only each problem's main size, which is the one that is ranked.
    out: a folder that keeps the runs as they finish, so that the same call with one more optimizer runs
        only that one. At the end it gets ranking.csv, ranking.tex and grid.csv.
    The rest are as for ``fastgd.sweep``, and apply to every problem.

    >>> import fastgd
    >>> u = fastgd.suite(["line", "least-squares"], optimizers=["sgd", "nesterov"])
    >>> u.ranking.optimizer.tolist()
    ['nesterov', 'sgd']
    """
    threads.check_jobs(n_jobs)
    plans = make_plans(
        named_problems(problems, options),
        optimizers=optimizers,
        learning_rates=learning_rates,
        schedules=schedules,
        trials=trials,
        quick=quick,
        sizes=sizes,
        seeds=seeds,
        baseline=baseline,
        target_loss=target_loss,
    )
    if out is None:
        return run(plans, {}, n_jobs, Forecaster(plans.values(), quick))
    inputs = input_files(plan.problem for plan in plans.values())
    with folder.opened(Path(out), plans, overwrite, inputs) as (path, stores):
        found = run(plans, stores, n_jobs, Forecaster(plans.values(), quick))
        folder.write_tables(found, path)
    return found
