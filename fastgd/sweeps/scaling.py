"""How the results change along a sweep's axis, with one target loss for all its values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.records import Array
from fastgd.stats.comparison import Comparison, compare
from fastgd.stats.critical_batch import critical_batch
from fastgd.stats.frontier import Crossing
from fastgd.stats.intervals import interval
from fastgd.sweeps import pairs
from fastgd.sweeps.choices import Entrant
from fastgd.sweeps.rates import LIMITS
from fastgd.sweeps.results import BATCH_SIZE, LOSS_MARGIN, SIZE, with_interval
from fastgd.sweeps.study import Study

Entrants = Mapping[Study, Mapping[str, Entrant]]  # in ascending order of value

_RATE_MARGIN = 1.2  # a smaller change in the best rate does not matter


class SharedTarget(NamedTuple):
    """One target loss for all values, and where each frontier crosses it."""

    target_loss: float
    can_rank_speed: bool
    crossings: dict[Any, dict[str, Crossing]]  # by value, and then by name


def shared_target(studies: Sequence[Study]) -> SharedTarget:
    """Choose the easiest of the values' own target losses, so that the baseline reaches it where it learns.

    Values whose frontier is not flat are preferred, unless their target loss is harder than the main value's.
    This runs any extra lengths that are needed to find the crossings.
    """
    hardest = next(study.target_loss for study in studies if study.value == study.plan.axis.main)
    source = max(
        studies,
        key=lambda each: (
            each.can_rank_speed and not each.target_loss < hardest,
            each.has_target,
            each.target_loss,
        ),
    )
    # Repeats are paired across values, except across dataset sizes, where their rows differ.
    by_repeat, paired = source.scale.loss(source.target.levels), source.plan.axis.name != SIZE
    crossings = {}
    for study in studies:
        losses = by_repeat if paired else np.full(study.repeats.count, source.target_loss)
        crossings[study.value] = (
            study.crossings if study is source else study.find_crossings(study.scale.level(losses))
        )
    return SharedTarget(source.target_loss, source.can_rank_speed, crossings)


def _log_rates(study: Study, name: str, entrant: Entrant) -> Array:
    """The logarithm of each repeat's best learning rate for the longest run."""
    rankings = study.rankings[name, study.plan.steps]
    return np.log([(ranked or [entrant.best.setting])[0].lr for ranked in rankings])


def _best_rate(study: Study, name: str, entrant: Entrant) -> dict[str, float]:
    """The recommended learning rate, with the repeats' interval widened to include it."""
    tried, lr = study.search.rates or LIMITS, entrant.best.setting.lr
    _, low, high = np.exp(np.clip(interval(_log_rates(study, name, entrant)), *np.log([tried[0], tried[-1]])))
    ends = (min(low, lr), max(high, lr)) if study.repeats.count > 1 else (0.0, math.inf)
    return {"lr": lr, "best_lr_low": ends[0], "best_lr_high": ends[1]}


def _training_levels(study: Study, name: str) -> Array:
    repeats = study.fresh[name, study.plan.steps]
    return np.array(
        [study.level([run._replace(val_loss=run.loss) for run in runs], i) for i, runs in enumerate(repeats)]
    )


def _between_values(samples: Mapping[Any, Array], margin: float) -> list[Comparison]:
    """Compare values over the repeats that all of them have. Repeats with one index share their seeds."""
    count = min(map(len, samples.values()), default=0)
    return compare({str(value): each[:count] for value, each in samples.items()}, math.log(margin))


def _changes(studies: Entrants, name: str) -> dict[str, set[str]]:
    """The values where the optimizer's loss is significantly above its lowest, and those where its best
    learning rate differs significantly from another value's."""
    own = {study: entrants[name] for study, entrants in studies.items() if name in entrants}
    scale = next(iter(studies)).scale
    levels = {
        each.value: scale.level(each.scale.loss(each.frontiers[name].at(each.plan.steps))) for each in own
    }
    lowest = min(levels, key=lambda value: levels[value].mean(), default=None)
    rates = _between_values(
        {study.value: _log_rates(study, name, each) for study, each in own.items()}, _RATE_MARGIN
    )
    return {
        "behind": pairs.behind(_between_values(levels, LOSS_MARGIN), str(lowest)),
        "rate_differs": {value for each in rates if each.better for value in (each.a, each.b)},
    }


def _measured(study: Study, name: str, entrant: Entrant, shared: SharedTarget) -> dict[str, float]:
    crossings = shared.crossings[study.value]
    own, (steps, low, high) = crossings[name], np.exp(interval(crossings[name].log_steps))
    ends = max(low, 1.0) if study.repeats.count > 1 else 0.0, math.inf if own.censored else high
    return {
        **_best_rate(study, name, entrant),
        **with_interval("val_loss", map(study.loss_at, interval(study.frontiers[name].at(study.plan.steps)))),
        **with_interval("loss", map(study.loss_at, interval(_training_levels(study, name)))),
        **with_interval("steps_to_target", (math.inf if own.missed else round(steps), *ends)),
        **with_interval(
            "speedup", pairs.speedup(crossings, name, study.plan.baseline, shared.can_rank_speed)
        ),
    }


def rows(studies: Entrants, shared: SharedTarget) -> Iterator[dict[str, Any]]:
    """Rows with SCALING_COLUMNS. Where an optimizer always diverged, its figures are NaN."""
    changes = {name: _changes(studies, name) for name in next(iter(studies)).plan.optimizers}
    for study, entrants in studies.items():
        for name, found in changes.items():
            yield {
                "value": study.value,
                "optimizer": name,
                "target_loss": shared.target_loss,
                **(
                    _measured(study, name, entrants[name], shared)
                    if name in entrants
                    else {"steps_to_target": math.inf}
                ),
                **{column: str(study.value) in values for column, values in found.items()},
            }


def critical_batches(studies: Entrants, shared: SharedTarget) -> Iterator[dict[str, Any]]:
    """A row of CRITICAL_COLUMNS for each optimizer whose steps are known at two batch sizes or more."""
    plan = next(iter(studies)).plan
    for name in plan.optimizers if plan.axis.name == BATCH_SIZE and shared.can_rank_speed else ():
        own = {
            study.value: shared.crossings[study.value][name] for study in studies if name in studies[study]
        }
        measured = {
            value: each.log_steps for value, each in own.items() if not (each.censored or each.needs_shorter)
        }
        if len(measured) > 1:
            found = critical_batch(np.array(list(measured)), np.column_stack(list(measured.values())))
            yield {"optimizer": name, "smallest": min(measured), "largest": max(measured)} | found._asdict()
