"""The public face of sweeps and suites, whose results can draw their own report."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from fastgd._core import threads
from fastgd.problems import problem as make_problem
from fastgd.sweeps import folder
from fastgd.sweeps.plan import make_plan
from fastgd.sweeps.results import SweepResult
from fastgd.sweeps.runner import Watcher
from fastgd.sweeps.suites import folder as suite_folder
from fastgd.sweeps.suites import suite as suite_stages
from fastgd.sweeps.suites.plan import make_plans, named_problems
from fastgd.sweeps.suites.results import SuiteResult
from fastgd.sweeps.sweep import carry_out


class Sweep(SweepResult):
    """What a sweep found: its ``verdict``, ``summary``, ``pairs``, ``runs``, ``tuned`` and ``model``."""

    def report(self, path: str | Path = "report.html") -> Path:
        """Write the report: one HTML file that needs no network."""
        from fastgd import report  # matplotlib is slow to import

        return report.write(self, Path(path))

    def _repr_html_(self) -> str:
        from fastgd import report

        return report.notebook_view(self)


def sweep(
    problem: Any = "circles",
    target: Any = None,
    *,
    optimizers: Any = None,
    learning_rates: Any = None,
    schedules: Any = None,
    trials: int | None = None,
    sizes: Any = None,
    seeds: int | None = None,
    baseline: str | None = None,
    target_loss: float | None = None,
    n_jobs: int = -1,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Sweep:
    """Tune optimizers on a problem, race them to a target loss, and rank how they end.

    problem, target and the other options (epochs, hidden, loss, seed, ...): as for ``fastgd.problem``.
    optimizers: names, values or "my.py:Mine", in a list or a dict that names them; or "all".
        The sweep sets their rates.
    learning_rates: by default a logarithmic grid, which grows until no chosen rate lies at its edge.
    schedules: "constant", "cosine", or by default both. An optimizer with a schedule of its own keeps it.
    trials: in place of the grid, this many quasirandom settings of the rate and the optimizer's ``ranges``.
    sizes: numbers of rows, before the split.
    seeds: how many choose the settings. Fresh ones then score them.
    baseline: the optimizer that sets the target, and that speedups refer to: Adam, or else the first.
    target_loss: the validation loss to race to, in place of the baseline's.
    n_jobs: threads; the results do not depend on it.
    out: a folder that keeps the runs as they finish, so that the same call, or one with more optimizers,
        goes on from there. At the end it gets the command's files, all but the report.
    overwrite: replace another sweep's results in ``out``.

    >>> import fastgd
    >>> s = fastgd.sweep("line", optimizers=["sgd", "nesterov"], schedules=["constant"])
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
        sizes=sizes,
        seeds=seeds,
        baseline=baseline,
        target_loss=target_loss,
    )
    with nullcontext() if out is None else folder.opened(Path(out), plan, overwrite) as store:
        return Sweep.of(carry_out(plan, store, n_jobs, Watcher()))


def load_sweep(path: str | Path) -> Sweep:
    """Open the finished sweep in a folder. This runs no code from its files."""
    return Sweep.of(folder.read_results(Path(path)))


class Suite(SuiteResult):
    """What a suite found: its ``verdict``, ``ranking``, ``shared_ranking``, ``grid`` and ``sweeps``."""

    @classmethod
    def of(cls, found: SuiteResult) -> "Suite":
        """The same findings, able to draw their reports."""
        sweeps = {name: Sweep.of(each) for name, each in found.sweeps.items()}
        return cls(sweeps, found.grid, found.baseline, found.runs)

    def report(self, path: str | Path = "report.html", links: Mapping[str, Path] | None = None) -> Path:
        """Write the report: one HTML file that needs no network. ``links`` has problems' own reports."""
        from fastgd.report import suite

        return suite.write(self, Path(path), links or {})

    def figures(self, folder: str | Path = ".") -> list[Path]:
        """Write scores.pdf, profiles.pdf and grid.pdf, for a paper."""
        from fastgd.report import suite

        return suite.write_figures(self, Path(folder))

    def _repr_html_(self) -> str:
        from fastgd.report import suite

        return suite.notebook_view(self)


def suite(
    problems: Any = None,
    *,
    optimizers: Any = None,
    learning_rates: Any = None,
    schedules: Any = None,
    trials: int | None = None,
    sizes: Any = None,
    seeds: int | None = None,
    baseline: str | None = None,
    target_loss: float | None = None,
    n_jobs: int = -1,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Suite:
    """Sweep each of several problems, and rank the optimizers by how soon they reach the targets.

    problems: built-in names, values of ``fastgd.problem``, or pairs such as (file, column), in a list or a
        dict that names them. "default" stands for the twelve that run by default.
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
        sizes=sizes,
        seeds=seeds,
        baseline=baseline,
        target_loss=target_loss,
    )
    if out is None:
        return Suite.of(suite_stages.carry_out(plans, {}, n_jobs, Watcher()))
    with suite_folder.opened(Path(out), plans, overwrite) as (path, stores):
        found = Suite.of(suite_stages.carry_out(plans, stores, n_jobs, Watcher()))
        suite_folder.write_tables(found, path)
    return found
