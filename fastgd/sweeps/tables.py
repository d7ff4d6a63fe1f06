"""A study's longer tables: its runs, frontier, curves, rates and tuning budget."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core.records import METRICS
from fastgd._core.status import Status
from fastgd.problems.source import source
from fastgd.problems.trials import RACE, TEST, Outcome, spaced_checks
from fastgd.stats.intervals import interval
from fastgd.sweeps import pairs
from fastgd.sweeps.choices import Entrant, Scans, recommended
from fastgd.sweeps.results import RUN_COLUMNS
from fastgd.sweeps.study import Study, final_loss

Row = dict[str, Any]

# A run has collapsed when it makes under this share of the progress that its setting's median run makes,
COLLAPSE_SHARE = 0.25
_CLEAR_PROGRESS = 0.1  # and that run removes at least this share of a constant prediction's loss.


def mean_score(study: Study, runs: Sequence[Outcome]) -> float:
    """The mean validation score of ``runs``, which has equally many from each repeat.

    R² is weighted by each split's variance, since it is unstable on a few rows with similar targets.
    """
    count = study.repeats.count
    weights = np.repeat(
        [study.repeats.workload(RACE, i).score_weight for i in range(count)], len(runs) // count
    )
    scores, counted = np.array([run.val_score for run in runs]), weights > 0
    return float(weights[counted] / weights.sum() @ scores[counted]) if counted.any() else math.nan


def runs(study: Study) -> pd.DataFrame:
    trials, outcomes = (pd.DataFrame(list(each)) for each in (study.runs, study.runs.values()))
    settings = pd.DataFrame(list(trials.setting)).drop(columns="others")
    texts = {setting: setting.others_text for setting in set(trials.setting)}
    settings["settings"] = [texts[setting] for setting in trials.setting]
    table = pd.concat([trials, settings, outcomes], axis=1).reindex(columns=RUN_COLUMNS)
    # Progress is measured on the training rows, so that overfitting does not count as a collapse.
    constant, diverged = study.repeats.first.constant_loss, table.status == Status.DIVERGED.value
    progress = (constant - table.loss).where(~diverged, 0)
    median = progress.groupby(
        [table[name] for name in ("optimizer", "stage", "steps", "lr", "settings")]
    ).transform("median")
    collapsed = (median > _CLEAR_PROGRESS * abs(constant)) & (progress < COLLAPSE_SHARE * median)
    return table.assign(collapsed=collapsed & ~diverged & table.stage.isin([RACE, TEST]))


def frontier(study: Study, entrants: Mapping[str, Entrant]) -> Iterator[Row]:
    settings, behind = recommended(study), {}
    for steps in {steps for _, steps in settings}:
        names = [name for name in entrants if (name, steps) in settings]
        lowest = min(names, key=lambda name: study.frontiers[name].at(steps).mean(), default="")
        behind[steps] = pairs.behind(pairs.by_loss(study, names, steps), lowest)
    for name in entrants:
        each, lower = study.frontiers[name], pairs.beat_longest(study, name)
        for steps in (steps for steps in each.lengths if (name, steps) in settings):
            loss, low, high = map(study.loss_at, interval(each.at(steps)))
            code = source(settings[name, steps].applied(study.optimizers[name], steps))
            yield {
                "optimizer": name, "steps": steps, "val_loss": loss, "low": low,
                "high": high, "code": code, "behind": name in behind[steps], "beats_longest": steps in lower,
            }  # fmt: skip


def curves(study: Study, entrants: Mapping[str, Entrant]) -> Iterator[pd.DataFrame]:
    seeds = [seed for repeat in range(study.repeats.count) for seed in study.repeats.seeds(TEST, repeat)]
    for name, entrant in entrants.items():
        for setting, choice in (("best", entrant.best), ("quick", entrant.quick)):
            checks = spaced_checks(choice.steps).astype(float)
            steps = np.tile(checks, len(seeds))
            histories = np.concatenate([run.history for run in choice.runs])
            yield pd.DataFrame({
                "optimizer": name, "seed": np.repeat(seeds, len(checks)),
                "seconds": steps * entrant.seconds_per_step, "step": steps,
                **dict(zip(METRICS, histories.T, strict=True)), "setting": setting,
            })  # fmt: skip


def rates(study: Study, scans: Scans) -> Iterator[Row]:
    for (name, tuned, setting), found in scans.items():
        row = {"optimizer": name, "tuned": tuned, "schedule": setting.schedule, "lr": setting.lr}
        if math.isfinite(val_loss := study.mean_loss(found)):
            loss = sum(run.loss / len(found) for run in found)
            row |= {"loss": loss, "val_loss": val_loss, "val_score": mean_score(study, found)}
        yield row


def budget(study: Study) -> Iterator[Row]:
    """For each n, the best of the first n tuning trials, averaged over the repeats."""
    repeats, per_trial = range(study.repeats.count), study.repeats.seed_group_size
    for name in study.plan.optimizers:
        tried = [study.tuning_runs[name, study.plan.steps, repeat] for repeat in repeats]
        losses = [study.by_seed_group(list(map(final_loss, each))) for each in tried]
        for count in range(1, study.search.trials + 1):
            firsts = [per_trial * int(each[:count].argmin()) for each in losses]
            best = [
                run
                for first, each in zip(firsts, tried, strict=True)
                for run in each[first : first + per_trial]
            ]
            scores = {"val_loss": study.mean_loss(best), "val_score": mean_score(study, best)}
            yield {"optimizer": name, "trials": count} | scores
