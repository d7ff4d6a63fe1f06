"""The summary: a row for each optimizer of a study."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core.records import Array
from fastgd.problems.fitting import Fitting
from fastgd.problems.source import source
from fastgd.problems.trials import Outcome
from fastgd.stats.intervals import interval, row_means, score_interval
from fastgd.sweeps import pairs
from fastgd.sweeps.choices import Choice, Entrant
from fastgd.sweeps.rates import COMMON_RATE, LIMITS, edge, working_range
from fastgd.sweeps.results import with_interval
from fastgd.sweeps.study import Study
from fastgd.sweeps.tables import mean_score

_TIE_DECIMALS = 9  # levels that agree to this many decimals are tied
# The row of an optimizer that diverged at every setting. Its other columns are NaN.
_NO_SETTING: dict[str, Any] = {
    **dict.fromkeys(("steps_to_target", "seconds_to_target"), math.inf),
    **dict.fromkeys(("reached", "decades"), 0.0),
    **dict.fromkeys(("schedule", "settings", "code", "quick_schedule", "quick_settings", "quick_code"), ""),
    **dict.fromkeys(("edge", "range_edge"), ""),
    "compiled": True,
}


def _setting_columns(choice: Choice, prefix: str) -> dict[str, Any]:
    named = choice.setting.columns | {"code": source(choice.optimizer)}
    return {prefix + name: value for name, value in named.items()}


def _by_repeat(study: Study, runs: Sequence[Outcome], field: str) -> Array:
    return row_means(np.reshape([getattr(run, field) for run in runs], (study.repeats.count, -1)))


def _test_columns(study: Study, entrant: Entrant) -> dict[str, float]:
    """The test score and loss. Their intervals cover both the mean run and the user's model on new rows."""
    workload, metric = study.repeats.first, study.plan.problem.metric
    scores, losses = (_by_repeat(study, entrant.best.runs, field) for field in ("test_score", "test_loss"))
    (score, *score_ends), (loss, *loss_ends) = interval(scores), interval(losses)
    if len(scores) == 1 or workload.deterministic:  # the repeats then show no variation
        score_ends, loss_ends = [score], [loss]
    if isinstance(workload, Fitting) and workload.hold_out:
        own = workload.tested(entrant.first_run.params)
        for samples in (own.score, own.score - own.score.mean() + score):
            score_ends += score_interval(samples, metric, workload.test_rows)[1:]
        loss_ends += interval(own.loss - own.loss.mean() + loss)[1:]
    least = study.minimum
    floor = min(loss, least) if least is not None else -math.inf if metric.of_function else 0.0
    return {
        "test_score": score,
        "test_low": max(min(score_ends), floor if metric.of_function else metric.low),
        "test_high": min(max(score_ends), metric.high),
        "test_loss": loss,
        "test_loss_low": max(min(loss_ends), floor),
        "test_loss_high": max(loss_ends),
        "loss": float(_by_repeat(study, entrant.best.runs, "loss").mean()),
    }


def _speed_columns(study: Study, name: str, entrants: Mapping[str, Entrant]) -> dict[str, Any]:
    own, baseline = entrants[name], entrants.get(study.plan.baseline)
    steps = study.crossings[name].whole_steps
    ratios = with_interval(
        "speedup", pairs.speedup(study.crossings, name, study.plan.baseline, study.can_rank_speed)
    )
    step_speedup = own.step_speedup_over(baseline)
    return {
        **ratios,
        **{f"seconds_{column}": ratio * step_speedup for column, ratio in ratios.items()},
        "steps_to_target": steps,
        "seconds_to_target": steps * own.seconds_per_step,
        "seconds_per_step": own.seconds_per_step,
        "reached": study.frontiers[name].share_reaching(study.target.levels),
        "compiled": own.compiled,
    }


def _rate_columns(study: Study, entrant: Entrant, scanned: pd.DataFrame) -> dict[str, Any]:
    tuned, lr, given = scanned[scanned.tuned], entrant.best.setting.lr, study.search.rates
    grid, levels = tuned.lr.tolist(), study.scale.level(tuned.val_loss.to_numpy())
    ends = working_range(levels, study.scale.level(study.untrained_losses).mean(), grid.index(lr))
    low, high = (grid[end] for end in ends)
    return {
        "lr_low": low,
        "lr_high": high,
        "decades": math.log10(high / low),
        "range_edge": edge(low, high, grid),
        "edge": edge(lr, lr, given or LIMITS),
        "common_lr_score": scanned.val_score[~scanned.tuned & (scanned.lr == COMMON_RATE)].mean(),
    }


def rows(
    study: Study, entrants: Mapping[str, Entrant], runs: pd.DataFrame, rates: pd.DataFrame
) -> list[dict[str, Any]]:
    """The summary's rows, sorted by the longest run's final loss, and then by steps to the target loss."""
    longest, found = study.plan.steps, []
    counts = runs.assign(diverged=runs.status == "diverged", runs=1).groupby("optimizer")
    counts = counts[["runs", "diverged", "collapsed"]].sum().to_dict("index")
    for name in study.plan.optimizers:
        row = _NO_SETTING | counts[name] | {
            "optimizer": name,
            "training_rows": study.repeats.first.training_rows,
            "target_loss": study.target_loss,
            "flat": study.target.flat,
        }  # fmt: skip
        level = math.inf
        if entrant := entrants.get(name):
            levels = interval(study.frontiers[name].at(longest))
            level = round(levels[0], _TIE_DECIMALS)
            row |= with_interval("val_loss", map(study.loss_at, levels))
            row |= (
                _setting_columns(entrant.best, "")
                | _setting_columns(entrant.quick, "quick_")
                | _test_columns(study, entrant)
            )
            row |= _speed_columns(study, name, entrants)
            row |= (
                _rate_columns(study, entrant, rates[rates.optimizer == name])
                if study.plan.scans(name)
                else {}
            )
            row |= {"quick_steps": entrant.quick.steps, "val_score": mean_score(study, entrant.best.runs)}
        found.append(((level, row["steps_to_target"], name), row))
    ordered = [row for _, row in sorted(found, key=lambda each: each[0])]
    behind = pairs.behind(pairs.by_loss(study, list(entrants), longest), ordered[0]["optimizer"])
    return [
        row | {"rank": rank, "tied": row["optimizer"] in entrants.keys() - behind}
        for rank, row in enumerate(ordered, 1)
    ]
