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
        interval = f" ({low} to {high})" if math.isfinite(row.high) else ""
        return f"its critical batch size is {batch}{interval}"
    return "no critical batch size could be estimated"


def batch_text(batch: float) -> str:
    return f"{batch:,.{int(batch < 100)}f}"


def _lowest(sweep: SweepResult, own: pd.DataFrame) -> str:
    if not own.behind.any():
        return "its final loss shows no significant change"
    lowest = sweep.setup.value_text(own.value[own.val_loss.idxmin()])
    higher = _values(sweep, own.value[own.behind])
    return f"its final loss is lowest at {lowest} and significantly higher at {higher}"


def _values(sweep: SweepResult, values: pd.Series) -> str:
    return listed([sweep.setup.value_text(value) for value in values.unique()])


def _rivals(sweep: SweepResult, name: str) -> str:
    """The values at which another optimizer has a significantly lower final loss."""
    summary = sweep.summary
    leaders = summary[
        summary.value.isin(summary.value[(summary.optimizer == name) & ~summary.tied & summary.lr.notna()])
        & summary.tied
    ]
    ahead = [
        f"{row.optimizer} at {sweep.setup.value_text(row.value)}"
        for row in leaders.drop_duplicates("value").itertuples()
    ]
    return f"it is beaten by {listed(ahead)}" if ahead else "no other optimizer is ever significantly better"


def along_axis(sweep: SweepResult) -> str:
    """The sentence is about one optimizer: the best of those that the axis affects."""
    setup, name, table = sweep.setup, sweep.setup.subject, sweep.scaling.sort_values("value")
    own, working = table[table.optimizer == name], table[table.lr.notna()]
    if len(own) < 2 or working.empty:
        return ""
    if sweep.leader is None:
        return f"Not every run diverges with {setup.axis_label} {_values(sweep, working.value)}."
    diverged, own = own[own.lr.isna()], own[own.lr.notna()]
    parts = [f"it always diverges at {_values(sweep, diverged.value)}"] if len(diverged) else []
    if len(own) > 1:
        rates = " to ".join(f"{lr:g}" for lr in own.lr.iloc[[0, -1]])
        parts.append(
            f"its best learning rate goes from {rates}"
            if own.rate_differs.any()
            else "its best learning rate shows no significant change"
        )
        losses = " to ".join(f"{loss:.3g}" for loss in own.val_loss.iloc[[0, -1]])
        by_axis = {
            SIZE: f"its {setup.loss_name()} goes from {losses}",
            BATCH_SIZE: _critical_batch(sweep, name),
        }
        parts.append(by_axis.get(setup.axis) or _lowest(sweep, own))
        if len(setup.optimizers) > 1:
            parts.append(_rivals(sweep, name))
    span = " to ".join(map(setup.value_text, (setup.values[0], setup.values[-1])))
    span = f"{span} training rows" if setup.axis == SIZE else f"{setup.axis_label} {span}"
    return f"For {name}, from {span}: {'; '.join(parts)}."
