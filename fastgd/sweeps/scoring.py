"""One optimizer at one size, after its runs with fresh seeds."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.metrics import Metric
from fastgd._core.records import Array
from fastgd.optimizers import Optimizer
from fastgd.problems.source import source
from fastgd.problems.trials import Scored
from fastgd.sweeps import intervals
from fastgd.sweeps.intervals import Bootstrapped, Sample
from fastgd.sweeps.race import Race, usually_finish
from fastgd.sweeps.runs import Runs
from fastgd.sweeps.splits import resamples, split_numbers
from fastgd.sweeps.tuning import Tuning

_RESAMPLES = 1000


class SingleRun(NamedTuple):
    """The best setting with the first fresh seed, run as a user would run it."""

    result: Any
    test: Scored
    seconds_per_step: float
    compiled: bool


def samples(scored: Scored) -> tuple[Sample, Sample]:
    """One model's test score, and its test loss."""
    return (
        Sample(np.array([scored.score]), scored.influences[0]),
        Sample(np.array([scored.loss]), scored.influences[1]),
    )


@dataclass(frozen=True, eq=False)
class Scoring:
    """Only for an optimizer that has a setting at which nothing diverged."""

    optimizer: Optimizer
    tuning: Tuning
    race: Race
    best: Runs
    quick: Runs
    single: SingleRun

    def tuned(self, runs: Runs) -> Optimizer:
        return runs.block.settings[0].applied(self.optimizer, self.race.workload.steps)

    @cached_property
    def _influences(self) -> Array:
        return self.best.test("influences").mean(axis=(0, 1))

    @cached_property
    def score(self) -> Sample:
        return Sample(self.best.test("score").ravel(), self._influences[0])

    @cached_property
    def steps(self) -> Array:
        return self.race.steps(self.quick).ravel()

    @property
    def finishes(self) -> bool:
        """Whether most runs reach the target."""
        return bool(usually_finish(self.steps))

    @cached_property
    def loss(self) -> Sample:
        """On the test rows, at the setting that was chosen."""
        return Sample(self.best.test("loss").ravel(), self._influences[1])

    @cached_property
    def typical_log_steps(self) -> float:
        """The one figure behind the race's order, its steps and its ratios."""
        return float(self.race.typical(self.steps, np.ones(len(self.steps))))

    # A comparison must also allow for the luck of tuning, which takes a bootstrap.
    @cached_property
    def compared_loss(self) -> Sample:
        return self.loss._replace(choice_variance=self.tuning.choice_variances["loss"])

    @cached_property
    def compared_log_steps(self) -> Bootstrapped:
        counts, draws = resamples(split_numbers(self.race.workload, self.quick.block), _RESAMPLES)
        choice, drift = self.tuning.choice_variances["steps"], self.race.drift(self.quick)
        return Bootstrapped(
            self.typical_log_steps, self.race.typical(self.steps, counts), draws, choice, drift
        )

    def _score_interval(self, metric: Metric) -> tuple[float, float]:
        """It covers the mean run's true score, and that of the one model that the user gets."""
        workload = self.race.workload
        covered = [self.score, samples(self.single.test)[0]] if workload.hold_out else [self.score]
        ends = [intervals.score_interval(sample, metric, workload.test_rows) for sample in covered]
        low, high = np.nanmin(ends), np.nanmax(ends)
        if metric.of_function and self.race.least is not None:
            low = max(low, min(self.race.least, self.score.mean))
        return float(low), float(high)

    def _speedups(self, baseline: "Scoring") -> dict[str, float]:
        if not (self.finishes or baseline.finishes):
            return {}
        ratios = np.ones(3)
        if baseline is not self:
            difference = baseline.compared_log_steps.minus(self.compared_log_steps)
            ratios = np.exp([difference.value, *difference.interval()])
        found = dict(zip(("speedup", "speedup_low", "speedup_high"), ratios.tolist(), strict=True))
        comparable = self.single.compiled == baseline.single.compiled
        pace = baseline.single.seconds_per_step / self.single.seconds_per_step if comparable else math.nan
        return found | {f"seconds_{name}": ratio * pace for name, ratio in found.items()}

    def row(self, metric: Metric, baseline: "Scoring | None") -> dict[str, Any]:
        """Its part of the summary."""
        tuning, (best,), (quick,) = self.tuning, self.best.block.settings, self.quick.block.settings
        steps = float(round(math.exp(self.typical_log_steps))) if self.finishes else math.inf
        row = {
            "lr": best.lr,
            "schedule": best.schedule,
            "settings": best.others_text,
            "code": source(self.tuned(self.best)),
            "test_score": self.score.mean,
            "test_loss": self.loss.mean,
            "loss": Sample(self.best["loss"].ravel()).mean,
            "val_loss": float(tuning.losses[tuning.best]),
            "val_score": float(tuning.scores[tuning.best]),
            "quick_lr": quick.lr,
            "quick_schedule": quick.schedule,
            "quick_settings": quick.others_text,
            "quick_code": source(self.tuned(self.quick)),
            "steps_to_target": steps,
            "seconds_to_target": steps * self.single.seconds_per_step,
            "reached": float(np.isfinite(self.steps).mean()),
            "compiled": self.single.compiled,
        }
        row["test_low"], row["test_high"] = self._score_interval(metric)
        low, row["test_loss_high"] = intervals.interval(self.loss)
        row["test_loss_low"] = low if metric.of_function else max(low, 0.0)
        return row | (self._speedups(baseline) if baseline else {})
