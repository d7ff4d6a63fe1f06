"""Are these stored runs this sweep's? A user's code may have been edited, which only running it can show."""

from collections.abc import Mapping

import numpy as np

from fastgd._core.records import Array
from fastgd._core.status import Status
from fastgd._core.threads import one_blas_thread
from fastgd.problems.source import is_built_in, source
from fastgd.problems.trials import SCAN, Outcome, Trial
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.runner import run_batch

_SPREAD = 14  # runs replayed in each group, besides one at each rate of a scan, the best and the latest


def sources(plan: SweepPlan) -> dict[str, str]:
    """What names each optimizer. It is empty for one that holds a user's code."""
    return {name: source(value) if is_built_in(value) else "" for name, value in plan.optimizers.items()}


def _trace(outcome: Outcome) -> Array:
    return np.append(outcome.history, [outcome.loss, outcome.val_loss, outcome.status == Status.DIVERGED])


def replays(plan: SweepPlan, stored: Mapping[Trial, Outcome]) -> bool:
    """Do the stored runs that involve a user's code come out the same now? A sample is tried."""
    groups: dict[tuple[str, float, str], list[Trial]] = {}
    for trial in stored:
        if plan.problem.has_user_code or not is_built_in(plan.optimizers[trial.optimizer]):
            groups.setdefault((trial.optimizer, trial.value, trial.stage), []).append(trial)
    for (name, value, stage), trials in groups.items():
        best = trials[np.nan_to_num([stored[trial].val_loss for trial in trials], nan=np.inf).argmin()]
        ordered = sorted(trials)
        spread = [ordered[i] for i in np.linspace(0, len(trials) - 1, _SPREAD).astype(int)]
        of_each_rate = {trial.setting: trial for trial in ordered if stage == SCAN}.values()
        # The latest, since the code may have been edited while the sweep ran.
        sample = sorted({*spread, *of_each_rate, best, trials[-1]})
        variant = plan.variants[value]
        with one_blas_thread():
            again = run_batch(variant.repeats, variant.optimizers[name], sample, np.zeros(1, np.uint8))
        for trial, outcome in again:
            new, old = _trace(outcome), _trace(stored[trial])
            if new.shape != old.shape or not np.allclose(new, old, rtol=1e-12, atol=0, equal_nan=True):
                return False
    return True
