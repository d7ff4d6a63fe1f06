"""Detect that a user's code was edited, by repeating some stored runs and comparing the results."""

from collections.abc import Mapping

import numpy as np

from fastgd._core.records import Array
from fastgd._core.status import Status
from fastgd._core.threads import one_blas_thread
from fastgd.problems.source import is_built_in, source
from fastgd.problems.trials import SCAN, Outcome, Trial
from fastgd.sweeps.plan import SweepPlan
from fastgd.sweeps.runner import run_chunk

_SAMPLE_SIZE = 14  # evenly spaced runs to replay for each optimizer, value and stage


def sources(plan: SweepPlan) -> dict[str, str]:
    """The Python that identifies each optimizer, or "" for one that contains a user's code."""
    return {name: source(value) if is_built_in(value) else "" for name, value in plan.optimizers.items()}


def _numbers(outcome: Outcome) -> Array:
    return np.append(outcome.history, [outcome.loss, outcome.val_loss, outcome.status == Status.DIVERGED])


def replays(plan: SweepPlan, stored: Mapping[Trial, Outcome]) -> bool:
    """Whether a sample of the stored runs that involve a user's code gives the same results now."""
    groups: dict[tuple[str, float, str], list[Trial]] = {}
    for trial in stored:
        if plan.problem.has_user_code or not is_built_in(plan.optimizers[trial.optimizer]):
            groups.setdefault((trial.optimizer, trial.value, trial.stage), []).append(trial)
    for (name, value, stage), trials in groups.items():
        best = trials[np.nan_to_num([stored[trial].val_loss for trial in trials], nan=np.inf).argmin()]
        ordered = sorted(trials)
        spread = [ordered[i] for i in np.linspace(0, len(trials) - 1, _SAMPLE_SIZE).astype(int)]
        of_each_rate = {trial.setting: trial for trial in ordered if stage == SCAN}.values()
        # Include the latest run, since the code may have been edited while the sweep ran.
        sample = sorted({*spread, *of_each_rate, best, trials[-1]})
        variant = plan.variants[value]
        with one_blas_thread():
            again = run_chunk(variant.repeats, variant.optimizers[name], sample, np.zeros(1, np.uint8))
        for trial, outcome in again:
            new, old = _numbers(outcome), _numbers(stored[trial])
            if new.shape != old.shape or not np.allclose(new, old, rtol=1e-12, atol=0, equal_nan=True):
                return False
    return True
