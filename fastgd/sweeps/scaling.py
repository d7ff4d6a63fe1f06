"""How the answer changes along a sweep's axis, at one target for all its values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.records import Array
from fastgd.stats.comparison import compare
from fastgd.stats.critical_batch import critical_batch
from fastgd.stats.frontier import Crossing
from fastgd.stats.intervals import interval
from fastgd.sweeps import pairs
from fastgd.sweeps.choices import Entrant
from fastgd.sweeps.results import BATCH_SIZE, LOSS_MARGIN, SIZE
from fastgd.sweeps.study import Study


class Shared(NamedTuple):
    """Each value's crossings of one target."""

    target_loss: float
    ranks_speed: bool
    crossings: dict[Any, dict[str, Crossing]]  # by value, and then by name


def shared_target(studies: Sequence[Study]) -> Shared:
    """The easiest of the values' own targets, so that the baseline reaches it wherever it learns.

    This runs any other lengths that it takes to find.
    """

    def loss(study: Study) -> float:
        return float(study.scale.loss(study.target.levels.mean()))

    source = max(studies, key=lambda study: (study.ranks_speed, study.has_target, loss(study)))
    # Only sizes have repeats with other rows.
    by_repeat, paired = source.scale.loss(source.target.levels), source.plan.axis.name != SIZE
    crossings = {}
    for study in studies:
        losses = by_repeat if paired else np.full(study.repeats.count, loss(source))
        crossings[study.value] = (
            study.crossings if study is source else study.reach(study.scale.level(losses))
        )
    return Shared(loss(source), source.ranks_speed, crossings)


def _named(name: str, figures: Any) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), map(float, figures), strict=True))


def _best_rate(study: Study, name: str, entrant: Entrant) -> dict[str, float]:
    """The interval is that of the repeats' choices, stretched to the one that is shown."""
    chosen = [ranked[0].lr for ranked in study.rankings[name, study.plan.steps] if ranked]
    with np.errstate(over="ignore"):
        lr, (_, low, high) = entrant.best.setting.lr, np.exp(interval(np.log(chosen)))
    return {"lr": lr, "best_lr_low": min(low, lr), "best_lr_high": max(high, lr)}


def _training_levels(study: Study, name: str) -> Array:
    repeats = study.fresh[name, study.plan.steps]
    return np.array(
        [study.level([run._replace(val_loss=run.loss) for run in runs], i) for i, runs in enumerate(repeats)]
    )


def _behind_other_values(studies: Sequence[Study], name: str) -> set[Any]:
    """Where it ends significantly above its lowest. Sizes have other rows, so they can't be paired."""
    first = studies[0]
    if first.plan.axis.name == SIZE:
        return set()
    losses = {str(each.value): each.scale.loss(each.frontiers[name].at(each.plan.steps)) for each in studies}
    levels = {key: first.scale.level(each) for key, each in losses.items()}
    behind = pairs.behind(
        compare(levels, math.log(LOSS_MARGIN)), min(levels, key=lambda key: levels[key].mean())
    )
    return {each.value for each in studies if str(each.value) in behind}


def rows(studies: Mapping[Study, Mapping[str, Entrant]], shared: Shared) -> Iterator[dict[str, Any]]:
    """SCALING_COLUMNS, for each value and each optimizer that has a setting there."""
    plan = next(iter(studies)).plan
    behind = {name: _behind_other_values(list(studies), name) for name in plan.optimizers}
    for study, entrants in studies.items():
        crossings = shared.crossings[study.value]
        for name in filter(entrants.__contains__, plan.optimizers):
            own, (steps, low, high) = crossings[name], np.exp(interval(crossings[name].log_steps))
            yield {
                "value": study.value,
                "optimizer": name,
                **_best_rate(study, name, entrants[name]),
                **_named("val_loss", map(study.loss_at, interval(study.frontiers[name].at(plan.steps)))),
                **_named("loss", map(study.loss_at, interval(_training_levels(study, name)))),
                "target_loss": shared.target_loss,
                **_named(
                    "steps_to_target",
                    (math.inf if own.missed else round(steps), low, math.inf if own.censored else high),
                ),
                **_named("speedup", pairs.speedup(crossings, name, plan.baseline, shared.ranks_speed)),
                "behind": study.value in behind[name],
            }


def critical_batches(studies: Sequence[Study], shared: Shared) -> Iterator[dict[str, Any]]:
    """CRITICAL_COLUMNS, for each optimizer whose steps are measured at two batch sizes or more."""
    plan = studies[0].plan
    for name in plan.optimizers if plan.axis.name == BATCH_SIZE and shared.ranks_speed else ():
        own = {value: crossings[name] for value, crossings in shared.crossings.items()}
        measured = {
            value: each.log_steps
            for value, each in own.items()
            if not (each.censored or each.below_from_start)
        }
        if len(measured) > 1:
            found = critical_batch(np.array(list(measured)), np.column_stack(list(measured.values())))
            yield {"optimizer": name, "smallest": min(measured), "largest": max(measured)} | found._asdict()
