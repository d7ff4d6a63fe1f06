"""The verdict's one sentence on what changes along the sweep's axis."""

import math

from fastgd._core.text import listed
from fastgd.sweeps.results import BATCH_SIZE, SIZE, SweepResult


def _critical_batch(sweep: SweepResult, name: str) -> str:
    for row in sweep.critical_batch[sweep.critical_batch.optimizer == name].itertuples():
        if row.place != "inside":
            return f"its critical batch size lies {row.place} the range {row.smallest:,} to {row.largest:,}"
        ends = f" ({row.low:,.0f} to {row.high:,.0f})" if math.isfinite(row.high) else ""
        return f"its critical batch size is {row.batch:,.0f}{ends}"
    return "its steps show no critical batch size"


def _lowest(sweep: SweepResult, name: str) -> str:
    setup, own = sweep.setup, sweep.scaling[sweep.scaling.optimizer == name]
    if not own.behind.any():
        return "its final loss does not change significantly"
    behind = listed([setup.value_text(value) for value in own.value[own.behind]])
    lowest = setup.value_text(own.value[own.val_loss.idxmin()])
    return f"it ends lowest at {lowest}, significantly below {behind}"


def _rivals(sweep: SweepResult, name: str) -> str:
    """Where another optimizer is ahead of it."""
    summary = sweep.summary
    leaders = summary[
        summary.value.isin(summary.value[(summary.optimizer == name) & ~summary.tied]) & summary.tied
    ]
    ahead = [
        f"{row.optimizer} at {sweep.setup.value_text(row.value)}"
        for row in leaders.drop_duplicates("value").itertuples()
    ]
    return f"it is behind {listed(ahead)}" if ahead else "no other is significantly ahead of it"


def along_axis(sweep: SweepResult) -> str:
    """It follows one optimizer: the best that the axis affects."""
    setup, name = sweep.setup, sweep.setup.subject
    own = sweep.scaling[sweep.scaling.optimizer == name]
    if len(own) < 2:
        return ""
    first, last = own.iloc[0], own.iloc[-1]
    parts = [f"the best rate of {name} goes from {first.lr:g} to {last.lr:g}"]
    if setup.axis == SIZE:
        parts.append(f"its {setup.loss_name()} from {first.val_loss:.3g} to {last.val_loss:.3g}")
    else:
        parts.append((_critical_batch if setup.axis == BATCH_SIZE else _lowest)(sweep, name))
    if len(setup.optimizers) > 1:
        parts.append(_rivals(sweep, name))
    span = f"{setup.value_text(first.value)} to {setup.value_text(last.value)}"
    span = f"{span} training rows" if setup.axis == SIZE else f"{setup.axis_label} {span}"
    return f"From {span}, {', '.join(parts[:-1])}, and {parts[-1]}."
