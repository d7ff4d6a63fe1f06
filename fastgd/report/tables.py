"""A sweep's findings as tables of text."""

import functools
import math
from collections.abc import Callable
from typing import Any

from fastgd.report.page import Row, Table
from fastgd.sweeps.axis_verdict import batch_text
from fastgd.sweeps.rates import COMMON_RATE
from fastgd.sweeps.results import Setup, SweepResult
from fastgd.sweeps.verdict import ratio_text

_NOTHING = "–"
_BADGES_NOTE = "A badge sets a row beside the first, by a stricter test that allows for all the pairs."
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


def _figure(value: float, digits: int) -> str:
    return f"{value:.{digits}g}" if math.isfinite(value) else _NOTHING


def _loss(value: float) -> str:
    return f"{value:#.4g}".rstrip(".") if math.isfinite(value) else _NOTHING


def _steps(steps: float) -> str:
    return f"{steps:,.0f}" if math.isfinite(steps) else "not reached"


def _duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return _NOTHING
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{float(f'{seconds / scale:.2g}'):g} {unit}"


def _span(text: Callable[[float], str], low: float, high: float) -> str:
    return text(low) if text(low) == text(high) else f"{text(low)} to {text(high)}"


def _setting(lr: float, schedule: str, warmup: float, others: str) -> dict[str, str]:
    parts = [
        schedule,
        f"warm-up {warmup:.1%}" if warmup > 0 else "",
        others.replace("=", "\N{NO-BREAK SPACE}"),
    ]
    return {"Rate": _figure(lr, 3), "Other settings": ", ".join(filter(None, parts)) or _NOTHING}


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
    """The soonest first."""
    setup, ranking, rows = sweep.setup, sweep.ranking, []
    order = [*sweep.race.itertuples(), *ranking[ranking.lr.isna()].itertuples()]
    for row in order:
        cells = {
            "Steps": _steps(row.steps_to_target),
            "Sooner, by steps": ratio_text(row.speedup, row.speedup_low, row.speedup_high),
            "Time": _duration(row.seconds_to_target) if row.compiled else "not comparable",
            "Sooner, by time": ratio_text(
                row.seconds_speedup, row.seconds_speedup_low, row.seconds_speedup_high
            ),
        }
        rows.append(Row(row.optimizer, cells, *_badge(sweep, "steps", row, order[0].optimizer, "soonest")))
    notes = [
        f"Above 1× is sooner than {setup.baseline or 'a baseline'}. "
        f"Brackets hold 95% intervals. {_BADGES_NOTE}"
    ]
    if not ranking.compiled.all():
        notes.append("An optimizer that is not compiled ran in Python, so only its steps can be compared.")
    return Table("Soonest to the target", rows, notes)


def settings(sweep: SweepResult) -> list[Table]:
    """For the longest run, and for the shortest that reaches the target."""
    rows = list(sweep.race.itertuples())
    best = [Row(row.optimizer, _setting(row.lr, row.schedule, row.warmup, row.settings)) for row in rows]
    quick = [
        Row(
            row.optimizer,
            {"Steps": _steps(row.quick_steps)}
            | _setting(row.quick_lr, row.quick_schedule, row.quick_warmup, row.quick_settings),
        )
        for row in rows
        if math.isfinite(row.steps_to_target)
    ]
    tables = [
        Table(f"For {sweep.setup.steps:,} steps", best, prose=True),
        Table("To reach the target", quick, prose=True),
    ]
    return [table for table in tables if table.rows]


def _outcome(setup: Setup, values: dict[str, Any]) -> dict[str, str]:
    """The loss and the score, with their intervals, from whichever of the summary's columns are given."""
    measures: list[tuple[str, Callable[[float], str], tuple[str, ...]]] = [
        (setup.loss_name(), _loss, ("val_loss", "val_loss_low", "val_loss_high")),
        *[(setup.loss_name("test"), _loss, ("test_loss", "test_loss_low", "test_loss_high"))]
        * bool(setup.split),
        (setup.score_name(), setup.metric.text, ("test_score", "test_low", "test_high")),
    ]
    cells = {}
    for name, text, columns in measures:
        estimate, low, high = (values.get(column, math.nan) for column in columns)
        cells[_capital(name)] = _with_interval(text, estimate, low, high)
    return cells


def ending(sweep: SweepResult) -> Table:
    """The best first, and then the baselines."""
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
    notes = ["Brackets hold 95% intervals.", _BADGES_NOTE]
    if setup.split:
        notes.append("Those intervals include how hard each split is, so two that overlap can still differ.")
    if "test_auc" in facts:
        notes.append(f"The winning model's test AUC is {facts['test_auc']:.3f}; a constant answer's is 0.5.")
    return Table("Best at the end", rows, [" ".join(notes)])


def _working_rates(row: Any) -> str:
    if math.isnan(row.lr_low):
        return "none"
    low = ("≤ " if row.range_edge in ("low", "both") else "") + _figure(row.lr_low, 3)
    high = ("≥ " if row.range_edge in ("high", "both") else "") + _figure(row.lr_high, 3)
    if row.lr_low == row.lr_high and row.range_edge != "both":
        return max(low, high, key=len)
    return f"{low} to {high}"


def tuning(sweep: SweepResult) -> Table:
    """Only validation figures, so that any two compare."""
    setup, ranking, rows = sweep.setup, sweep.ranking, []
    score = _capital(setup.score_name("validation"))
    for row in ranking.itertuples():
        cells = {}
        if ranking.common_lr_score.notna().any():
            cells[f"{score} at {COMMON_RATE:g}"] = setup.metric.text(row.common_lr_score)
        cells |= {
            f"{score}, tuned": setup.metric.text(row.val_score),
            "Rates that work": _working_rates(row),
            "Diverged runs": f"{row.diverged:,} of {row.runs:,}",
            "Collapsed runs": f"{row.collapsed:,}",
        }
        rows.append(Row(row.optimizer, cells))
    edge = ranking.range_edge.isin(["low", "high", "both"]).any()
    return Table(
        "Optimizer",
        rows,
        ["≤ and ≥ mark the edge of the grid: rates beyond it may work too."] if edge else [],
    )


def _with_interval(text: Callable[[float], str], estimate: float, low: float, high: float) -> str:
    return text(estimate) + (f" ({_span(text, low, high)})" if -math.inf < low < high < math.inf else "")


def scaling(sweep: SweepResult) -> list[Table]:
    """The losses, and then the rates and the speed, with a row for each optimizer and value."""
    setup, losses, speeds = sweep.setup, [], []
    three, two = (functools.partial(_figure, digits=digits) for digits in (3, 2))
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
            losses.append(Row(name, value | cells, *[("", ""), ("diverged", "bad")][math.isnan(row.lr)]))
            cells = {"Best rate": _with_interval(two, row.lr, row.best_lr_low, row.best_lr_high)}
            if not math.isnan(row.target_loss):
                cells["Steps"] = _with_interval(
                    _steps, row.steps_to_target, row.steps_to_target_low, row.steps_to_target_high
                )
                cells["Speedup"] = ratio_text(row.speedup, row.speedup_low, row.speedup_high)
            speeds.append(Row(name, value | cells))
    target = sweep.scaling.target_loss.max()
    note = f"Steps and speedups are to a {setup.loss_name()} of {target:.4g}, at every value."
    return [
        Table("At the end", losses, ["Brackets hold 95% intervals."]),
        Table("Rate and speed", speeds, [note] * math.isfinite(target)),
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
    note = "They are B and S in steps = S·(1 + B / batch). Past B, a larger batch saves few steps."
    return Table("Optimizer", rows, [note])
