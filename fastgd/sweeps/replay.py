"""Are these stored runs this sweep's? A user's code may have been edited, which only running it can show."""

from collections.abc import Mapping

import numpy as np

from fastgd._core.records import Array
from fastgd._core.status import Status, expecting_divergence
from fastgd._core.threads import one_blas_thread
from fastgd.problems.source import is_built_in, source
from fastgd.problems.trials import Outcome, Trial
from fastgd.sweeps.plan import SweepPlan

_SPREAD = 14  # runs replayed in each group, besides one of each setting, the best and the latest


def sources(plan: SweepPlan) -> dict[str, str]:
    """What names each optimizer. It is empty for one that holds a user's code."""
    return {name: source(value) if is_built_in(value) else "" for name, value in plan.optimizers.items()}


def _again(plan: SweepPlan, trials: list[Trial]) -> list[Outcome]:
    workload, optimizer = plan.workloads[trials[0].size], plan.optimizers[trials[0].optimizer]
    runs = [(trial.setting.applied(optimizer, workload.steps), trial.seed) for trial in trials]
    with expecting_divergence(), one_blas_thread():
        return workload.run_many(runs, trials[0].stage)


def _trace(outcome: Outcome) -> Array:
    return np.append(outcome.curve, [outcome.loss, outcome.val_loss, outcome.status == Status.DIVERGED])


def replays(plan: SweepPlan, stored: Mapping[Trial, Outcome]) -> bool:
    """Do the stored runs that involve a user's code come out the same now? A sample is tried."""
    groups: dict[tuple[str, int, str], list[Trial]] = {}
    for trial in stored:
        if plan.problem.has_user_code or not is_built_in(plan.optimizers[trial.optimizer]):
            groups.setdefault((trial.optimizer, trial.size, trial.stage), []).append(trial)
    for trials in groups.values():
        best = trials[np.nan_to_num([stored[trial].val_loss for trial in trials], nan=np.inf).argmin()]
        ordered = sorted(trials, key=lambda trial: (trial.setting, trial.seed))
        spread = [ordered[i] for i in np.linspace(0, len(trials) - 1, _SPREAD).astype(int)]
        of_each_setting = {trial.setting: trial for trial in ordered}.values()
        # The latest, since the code may have been edited while the sweep ran.
        sample = list(dict.fromkeys([*spread, *of_each_setting, best, trials[-1]]))
        for trial, outcome in zip(sample, _again(plan, sample), strict=True):
            if not np.allclose(_trace(outcome), _trace(stored[trial]), rtol=1e-12, atol=0, equal_nan=True):
                return False
    return True
