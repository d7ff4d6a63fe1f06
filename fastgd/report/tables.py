"""A sweep's findings as tables of text."""

import functools
import math
from collections.abc import Callable
from typing import Any

from fastgd._core.text import sentences
from fastgd.report.page import Row, Table
from fastgd.sweeps.axis_verdict import batch_text
from fastgd.sweeps.rates import COMMON_RATE
from fastgd.sweeps.results import Setup, SweepResult
from fastgd.sweeps.verdict import VERY_WIDE, ratio_text

_NOTHING = "–"
BADGES_NOTE = (
    "A badge compares a row with the first, by a paired test that is corrected for multiple comparisons. "
    "“Behind” is significantly worse, “as good” is within a negligible margin, and “unresolved” means that "
    "the data can't tell."
)
# An optimizer's standing beside the leader, as a badge and its tone.
BADGES = {
    "same": ("as good", "near"),
    "unresolved": ("unresolved", "near"),
    "worse": ("behind", ""),
    "better": ("ahead", "near"),
}
_LINEAR_BADGES = {
    "better": ("beats the network", "best"),
    "tied": ("unresolved", "near"),
    "worse": ("behind", ""),
}


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _number(value: float, digits: int) -> str:
    return f"{value:.{digits}g}" if math.isfinite(value) else _NOTHING


def loss_text(value: float) -> str:
    return f"{value:#.4g}".rstrip(".") if math.isfinite(value) else _NOTHING


def _steps(steps: float) -> str:
    return f"{steps:,.0f}" if math.isfinite(steps) else "not reached"


def _duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return _NOTHING
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{float(f'{seconds / scale:.2g}'):g} {unit}"


def _with_interval(text: Callable[[float], str], estimate: float, low: float, high: float) -> str:
    """The interval is left out if it is unbounded, or too narrow to show in the digits."""
    shown = -math.inf < low < high < math.inf and text(low) != text(high)
    return text(estimate) + (f" ({text(low)} to {text(high)})" if shown else "")


def _setting(lr: float, schedule: str, warmup: float, others: str) -> dict[str, str]:
    parts = [
        schedule,
        f"warm-up {warmup:.1%}" if warmup > 0 else "",
        others.replace("=", "\N{NO-BREAK SPACE}"),
    ]
    return {
        "Learning rate": _number(lr, 3),
        "Schedule and other settings": ", ".join(filter(None, parts)) or _NOTHING,
    }


def _badge(sweep: SweepResult, measure: str, row: Any, leader: str, leading: str) -> tuple[str, str]:
    if math.isnan(row.lr):
        return "diverged", "bad"
    if measure == "steps" and (row.flat or math.isinf(sweep.ranking.steps_to_target.min())):
        return "", ""
    return (
        (leading, "best")
        if row.optimizer == leader
        else BADGES[sweep.standing(measure, row.optimizer, leader)]
    )


def race(sweep: SweepResult) -> Table:
    """Steps and time to the target, the soonest first."""
    setup, ranking, rows = sweep.setup, sweep.ranking, []
    order = [*sweep.race.itertuples(), *ranking[ranking.lr.isna()].itertuples()]
    for row in order:
        cells = {
            "Steps to the target": _steps(row.steps_to_target),
            "Speedup in steps": ratio_text(row.speedup, row.speedup_low, row.speedup_high),
            "Time to the target": _duration(row.seconds_to_target) if row.compiled else "not comparable",
            "Speedup in time": ratio_text(
                row.seconds_speedup, row.seconds_speedup_low, row.seconds_speedup_high
            ),
        }
        rows.append(Row(row.optimizer, cells, *_badge(sweep, "steps", row, order[0].optimizer, "soonest")))
    notes = [
        f"A speedup above 1× is faster than {setup.baseline or 'the baseline'}. "
        f"Brackets hold 95% intervals. {BADGES_NOTE}"
    ]
    if not ranking.compiled.all():
        notes.append("An optimizer that is not compiled ran in Python, so only its steps can be compared.")
    return Table("Soonest to the target", rows, notes)


def settings(sweep: SweepResult) -> list[Table]:
    """The best setting for the longest run, and for the shortest run that reaches the target."""
    rows = list(sweep.race.itertuples())
    best = [Row(row.optimizer, _setting(row.lr, row.schedule, row.warmup, row.settings)) for row in rows]
    quick = [
        Row(
            row.optimizer,
            {"Run length": _steps(row.quick_steps)}
            | _setting(row.quick_lr, row.quick_schedule, row.quick_warmup, row.quick_settings),
        )
        for row in rows
        if math.isfinite(row.steps_to_target)
    ]
    note = (
        "The run length is the shortest tuned length, in steps, that reaches the target. The steps to the "
        "target are interpolated between lengths, so they can be fewer."
    )
    tables = [
        Table(f"Best for {sweep.setup.steps:,} steps", best, prose=True),
        Table("Best to reach the target", quick, [note], prose=True),
    ]
    return [table for table in tables if table.rows]


def _outcome(setup: Setup, values: dict[str, Any]) -> dict[str, str]:
    """The loss and the score, with their intervals, from whichever of the summary's columns are given."""
    measures: list[tuple[str, Callable[[float], str], tuple[str, ...]]] = [
        (setup.loss_name(), loss_text, ("val_loss", "val_loss_low", "val_loss_high")),
        (setup.score_name(), setup.metric.text, ("test_score", "test_low", "test_high")),
    ]
    if setup.split:
        measures.insert(
            1, (setup.loss_name("test"), loss_text, ("test_loss", "test_loss_low", "test_loss_high"))
        )
    cells = {}
    for name, text, columns in measures:
        estimate, low, high = (values.get(column, math.nan) for column in columns)
        cells[_capital(name)] = _with_interval(text, estimate, low, high)
    return cells


def ending(sweep: SweepResult) -> Table:
    """Results after the longest run: the best optimizer first, and then the linear and constant models."""
    setup, facts, ranking = sweep.setup, sweep.details.facts, sweep.ranking
    rows = []
    for row in ranking.itertuples():
        cells = _outcome(setup, row._asdict())
        rows.append(Row(row.optimizer, cells, *_badge(sweep, "loss", row, ranking.optimizer.iloc[0], "best")))
    for linear in sweep.at(sweep.details.linear).to_dict("records"):
        badge = _LINEAR_BADGES.get(linear["standing"], ("", ""))
        rows.append(Row("A linear model", _outcome(setup, linear), *badge))
    if "constant_score" in facts:
        constant = {"test_score": facts["constant_score"], "test_loss": facts.get("constant_loss", math.nan)}
        rows.append(Row(f"Always {setup.metric.constant_answer}", _outcome(setup, constant)))
    notes = ["Brackets hold 95% intervals.", BADGES_NOTE]
    if setup.split:
        notes.append(
            "The validation loss sets the order. The intervals include the variation between splits, which "
            "the paired test removes, so rows can differ although their intervals overlap."
        )
    elif setup.metric.of_function and not setup.deterministic:
        notes.append(
            "The function value, which sets the order, is a geometric mean of the distance above the "
            "minimum. The mean final value is an ordinary mean at one setting, so stuck runs raise it more."
        )
    if "test_auc" in facts:
        notes.append(
            f"One run of the best optimizer has a test AUC of {facts['test_auc']:.3f}; chance is 0.5."
        )
    return Table("Best at the end", rows, [" ".join(notes)])


def _working_rates(row: Any) -> str:
    if math.isnan(row.lr_low):
        return "none"
    low = ("≤ " if row.range_edge in ("low", "both") else "") + _number(row.lr_low, 3)
    high = ("≥ " if row.range_edge in ("high", "both") else "") + _number(row.lr_high, 3)
    if row.lr_low == row.lr_high and row.range_edge != "both":
        return max(low, high, key=len)
    return f"{low} to {high}"


def tuning(sweep: SweepResult) -> Table:
    """Scores with and without tuning. All are from validation rows, so any two can be compared."""
    setup, ranking, rows = sweep.setup, sweep.ranking, []
    score = _capital(setup.score_name("validation"))
    for row in ranking.itertuples():
        cells = {}
        if ranking.common_lr_score.notna().any():
            cells[f"{score} at rate {COMMON_RATE:g}"] = setup.metric.text(row.common_lr_score)
        cells |= {
            f"{score}, tuned": setup.metric.text(row.val_score),
            "Rates that work": _working_rates(row),
            "Diverged runs": f"{row.diverged:,} of {row.runs:,}",
            "Collapsed runs": f"{row.collapsed:,}",
        }
        rows.append(Row(row.optimizer, cells))
    note = sentences(
        "A learning rate works if it does nearly as well as the chosen one.",
        ranking.range_edge.isin(["low", "high", "both"]).any()
        and "≤ and ≥ mark the edge of the grid: rates beyond it may work too.",
        "The counts include the tuning trials, which try bad rates too. A diverged run's loss blew up, and a "
        "collapsed run learnt far less than others at its setting.",
    )
    return Table("Optimizer", rows, [note])


def scaling(sweep: SweepResult) -> list[Table]:
    """The losses, and then the rates and the speed, with a row for each optimizer and value."""
    setup, losses, speeds = sweep.setup, [], []
    three, two = (functools.partial(_number, digits=digits) for digits in (3, 2))
    for name in sweep.ranking.optimizer:
        for row in sweep.scaling[sweep.scaling.optimizer == name].sort_values("value").itertuples():
            value = {setup.axis_label: setup.value_text(row.value)}
            cells = {
                _capital(setup.loss_name()): _with_interval(
                    three, row.val_loss, row.val_loss_low, row.val_loss_high
                )
            }
            if setup.split:
                cells["Training loss"] = _with_interval(three, row.loss, row.loss_low, row.loss_high)
            losses.append(Row(name, value | cells, "diverged" if math.isnan(row.lr) else "", "bad"))
            cells = {"Best learning rate": _with_interval(two, row.lr, row.best_lr_low, row.best_lr_high)}
            if not math.isnan(row.target_loss):
                steps, low, high = row.steps_to_target, row.steps_to_target_low, row.steps_to_target_high
                cells["Steps to the target"] = (
                    f"{_steps(steps)} (very uncertain)"
                    if math.inf > high > VERY_WIDE * low
                    else _with_interval(_steps, steps, low, high)
                )
                cells["Speedup in steps"] = ratio_text(row.speedup, row.speedup_low, row.speedup_high)
            speeds.append(Row(name, value | cells))
    target = sweep.scaling.target_loss.max()
    note = (
        f"The target here is a {setup.loss_name()} of {target:.4g} in every row, so it may differ from "
        f"the one above. Speedups are over {setup.baseline}."
    )
    return [
        Table("At the end", losses, ["Brackets hold 95% intervals."]),
        Table("Rate and speed", speeds, [note] if math.isfinite(target) else []),
    ]


def critical_batches(sweep: SweepResult) -> Table:
    rows = [
        Row(
            row.optimizer,
            {
                "Critical batch size": _with_interval(batch_text, row.batch, row.low, row.high)
                if row.place == "inside"
                else f"{row.place} the range {row.smallest:,} to {row.largest:,}",
                "Fewest steps": _steps(row.fewest_steps) if row.place == "inside" else _NOTHING,
            },
        )
        for row in sweep.critical_batch.itertuples()
    ]
    note = (
        "The critical batch size B and the fewest steps S come from fitting steps = S·(1 + B / batch size). "
        "Beyond B, a larger batch saves few steps."
    )
    return Table("Optimizer", rows, [note])
