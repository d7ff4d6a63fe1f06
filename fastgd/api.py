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
    """What a sweep found: its ``verdict``, ``summary``, ``runs`` and winning ``model``."""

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
    sizes: Any = None,
    seeds: int | None = None,
    n_jobs: int = -1,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Sweep:
    """Train a problem over optimizers, learning rates, dataset sizes and seeds.

    problem, target and the other options (epochs, batch_size, model, hidden, ...): as for ``fastgd.problem``.
    optimizers: names or values, in a list or a dict that names them; or "all". The sweep sets their rates.
    learning_rates: by default a logarithmic grid, which grows until no best rate lies at its edge.
    sizes: numbers of rows, before the split.
    seeds: how many choose each rate. Fresh ones then score it.
    n_jobs: threads; the results do not depend on it.
    out: a folder that keeps the runs as they finish, so that the same call goes on from there.
        At the end it gets the command's files, all but the report.
    overwrite: replace another sweep's results in ``out``.
    """
    threads.check_jobs(n_jobs)
    plan = make_plan(problems.problem(problem, target, **options), optimizers, learning_rates, sizes, seeds)
    store = None if out is None else folder.open_store(Path(out), plan, overwrite)
    found = carry_out(plan, store, n_jobs, Watcher())
    if out is not None:
        folder.write_results(found, Path(out))
    return Sweep.of(found)


def load_sweep(path: str | Path) -> Sweep:
    """Open the finished sweep in a folder. This runs no code from its files."""
    return Sweep.of(folder.read_results(Path(path)))
