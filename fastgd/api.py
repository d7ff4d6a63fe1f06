"""The public face of sweeps, whose results can draw their own report."""

from pathlib import Path
from typing import Any

from fastgd import problems
from fastgd._core import threads
from fastgd.sweeps import folder
from fastgd.sweeps.plan import make_plan
from fastgd.sweeps.results import SweepResult
from fastgd.sweeps.runner import Watcher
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
    optimizers: names or values, in a list or a dict that names them; or "all". The sweep sets their rates.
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
        problems.problem(problem, target, **options),
        optimizers=optimizers,
        learning_rates=learning_rates,
        schedules=schedules,
        trials=trials,
        sizes=sizes,
        seeds=seeds,
        baseline=baseline,
        target_loss=target_loss,
    )
    store = None if out is None else folder.open_store(Path(out), plan, overwrite)
    return Sweep.of(carry_out(plan, store, n_jobs, Watcher()))


def load_sweep(path: str | Path) -> Sweep:
    """Open the finished sweep in a folder. This runs no code from its files."""
    return Sweep.of(folder.read_results(Path(path)))
