"""The runs of the default sweep, without its search and its tables."""

from pathlib import Path
from tempfile import TemporaryDirectory

import fastgd
from fastgd._core.threads import one_blas_thread
from fastgd.problems.trials import Trial
from fastgd.sweeps import folder
from fastgd.sweeps.findings import carry_out
from fastgd.sweeps.plan import SweepPlan, make_plan
from fastgd.sweeps.runner import Runner
from fastgd.sweeps.watching import Watcher


def default_runs(quick: bool) -> tuple[SweepPlan, list[Trial]]:
    """Found by running the sweep."""
    plan = make_plan(fastgd.problem("circles"), seeds=1 if quick else None, sizes=[2000] if quick else None)
    with TemporaryDirectory() as out, folder.opened(Path(out), plan) as store:
        carry_out(plan, store, -1, Watcher())
        return plan, list(store.read(plan.optimizers))


def validation_losses(plan: SweepPlan, trials: list[Trial], n_jobs: int = -1) -> dict[Trial, float]:
    with one_blas_thread():
        outcomes = Runner(plan, None, n_jobs, Watcher()).run(trials)
    return {trial: outcome.val_loss for trial, outcome in zip(trials, outcomes, strict=True)}
