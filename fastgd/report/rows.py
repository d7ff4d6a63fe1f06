"""The summary as tables of text."""

import math
from typing import Any, NamedTuple

from fastgd.plot._sweeps import score_name
from fastgd.report.method import has_intervals
from fastgd.sweeps.results import Setup, SweepResult


class Row(NamedTuple):
    optimizer: str
    standing: str  # "best", "tied", "behind" or "diverged"
    cells: dict[str, str]  # by heading


class Table(NamedTuple):
    size: int
    target_loss: str  # empty where no run gave a loss to set it by
    rows: list[Row]


def _duration(seconds: float) -> str:
    unit, scale = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{float(f'{seconds / scale:.2g}'):g} {unit}"


def _standing(row: Any) -> str:
    if math.isnan(row.lr):
        return "diverged"
    return "best" if row.rank == 1 else "tied" if row.tied else "behind"


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _cells(row: Any, setup: Setup) -> dict[str, str]:
    name, reached = score_name(setup), math.isfinite(row.steps_to_target)
    cells = {
        "Best rate": "–" if math.isnan(row.lr) else f"{row.lr:g}",
        name[0].upper() + name[1:]: setup.metric.text(row.test_score),
    }
    if has_intervals(setup):
        cells["95% interval"] = _span(*(setup.metric.text(end) for end in (row.test_low, row.test_high)))
    if not setup.deterministic:
        cells["Reach target"] = f"{row.reached:.0%}"
    return cells | {
        "Steps to target": f"{row.steps_to_target:,.0f}" if reached else "never",
        "Time to target": _duration(row.seconds_to_target) if reached else "never",
        "Rates that work": "none" if math.isnan(row.lr_low) else _span(f"{row.lr_low:g}", f"{row.lr_high:g}"),
        "Diverged runs": f"{row.diverged:,} of {row.runs:,}",
    }


def table(sweep: SweepResult, size: int) -> Table:
    summary = sweep.summary[sweep.summary["size"] == size]
    target = summary.target_loss.iloc[0]
    rows = [Row(row.optimizer, _standing(row), _cells(row, sweep.setup)) for row in summary.itertuples()]
    return Table(size, f"{target:.4g}" if math.isfinite(target) else "", rows)


def tables(sweep: SweepResult) -> list[Table]:
    """One for each size, the main one first."""
    setup = sweep.setup
    return [table(sweep, size) for size in sorted(setup.sizes, key=lambda size: size != setup.main_size)]
