"""The verdict's one sentence on what changes along the sweep's axis."""

import math

import pandas as pd

from fastgd._core.text import listed
from fastgd.sweeps.results import BATCH_SIZE, SIZE, SweepResult


def _critical_batch(sweep: SweepResult, name: str) -> str:
    for row in sweep.critical_batch[sweep.critical_batch.optimizer == name].itertuples():
        if row.place != "inside":
            return f"its critical batch size lies {row.place} the range {row.smallest:,} to {row.largest:,}"
        batch, low, high = map(batch_text, (row.batch, row.low, row.high))
        return f"its critical batch size is {batch}" + f" ({low} to {high})" * math.isfinite(row.high)
    return "its steps show no critical batch size"


def batch_text(batch: float) -> str:
    return f"{batch:,.{int(batch < 100)}f}"


def _lowest(sweep: SweepResult, own: pd.DataFrame) -> str:
    if not own.behind.any():
        return "its final loss shows no significant change"
    lowest = sweep.setup.value_text(own.value[own.val_loss.idxmin()])
    higher = _values(sweep, own.value[own.behind])
    return f"its final loss is lowest with {lowest} and significantly higher with {higher}"


def _values(sweep: SweepResult, values: pd.Series) -> str:
    return listed([sweep.setup.value_text(value) for value in values.unique()])


def _rivals(sweep: SweepResult, name: str) -> str:
    """Where another optimizer is ahead of it."""
    summary = sweep.summary
    leaders = summary[
        summary.value.isin(summary.value[(summary.optimizer == name) & ~summary.tied & summary.lr.notna()])
        & summary.tied
    ]
    ahead = [
        f"{row.optimizer} at {sweep.setup.value_text(row.value)}"
        for row in leaders.drop_duplicates("value").itertuples()
    ]
    return f"it ends behind {listed(ahead)}" if ahead else "it is nowhere significantly behind"


def along_axis(sweep: SweepResult) -> str:
    """It follows one optimizer: the best that the axis affects."""
    setup, name, table = sweep.setup, sweep.setup.subject, sweep.scaling.sort_values("value")
    own, working = table[table.optimizer == name], table[table.lr.notna()]
    if len(own) < 2 or working.empty:
        return ""
    if sweep.leader is None:
        return f"Some runs do work with {setup.axis_label} {_values(sweep, working.value)}."
    lost, own = own[own.lr.isna()], own[own.lr.notna()]
    parts = [f"it always diverges with {_values(sweep, lost.value)}"] if len(lost) else []
    if len(own) > 1:
        rates = " to ".join(f"{lr:g}" for lr in own.lr.iloc[[0, -1]])
        parts.append(
            f"its best rate goes from {rates}"
            if own.rate_differs.any()
            else "its best rate shows no significant change"
        )
        losses = " to ".join(f"{loss:.3g}" for loss in own.val_loss.iloc[[0, -1]])
        by_axis = {
            SIZE: f"its {setup.loss_name()} goes from {losses}",
            BATCH_SIZE: _critical_batch(sweep, name),
        }
        parts += [
            by_axis.get(setup.axis) or _lowest(sweep, own),
            *[_rivals(sweep, name)] * (len(setup.optimizers) > 1),
        ]
    span = " to ".join(map(setup.value_text, (setup.values[0], setup.values[-1])))
    span = f"{span} training rows" if setup.axis == SIZE else f"{setup.axis_label} {span}"
    return f"For {name}, from {span}: {'; '.join(parts)}."
