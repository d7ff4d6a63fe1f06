"""Training several runs side by side. Here a lane is just a column, which the single run's loop trains."""

from typing import Any

import numpy as np

from fastgd._core.records import (
    DIVERGED,
    END_LOSS,
    FINITE_STEPS,
    HIT_SUM,
    LOSS_SUM,
    METRICS,
    NOT_FINITE,
    ROW_SUM,
    Array,
    Data,
    LaneRuns,
    Progress,
    Run,
    Stopping,
)
from fastgd._core.updates import Update
from fastgd.reference.buffers import Workspace
from fastgd.reference.shuffling import shuffle
from fastgd.reference.training import train_steps
from fastgd.reference.updates import of_lane

_SINCE_CHECK = [ROW_SUM, LOSS_SUM, HIT_SUM]


def _run_of(runs: LaneRuns, lane: int, position: int) -> Run:
    splits, which = int(runs.split_of_lane.max()) + 1, runs.seed_of_lane[lane]
    data, validation = (
        Data(*(np.split(array, splits)[runs.split_of_lane[lane]] for array in source))
        for source in (runs.data, runs.validation)
    )
    order, seed, params = runs.orders[which], int(runs.seeds[which]), runs.params[:, lane]
    # The shared order may be at a later epoch.
    shuffle(order, seed, position // -(-len(data.X) // runs.batch))
    return Run(runs.objective, data, validation, runs.batch, order, seed, Stopping(), params, params)


@np.errstate(all="ignore")  # divergence is a status, not a warning
def train_lanes(
    runs: LaneRuns,
    update: Update,
    work: Any,
    position: int,
    constants: Array,
    checks: Array,
    history: Array,
    score_end: bool,
    halt: Array,
) -> None:
    """``train_steps`` for every lane, after ``position`` steps. ``history`` is (checks, METRICS, lanes)."""
    for lane in np.flatnonzero(runs.sums[NOT_FINITE] == 0).tolist():
        run, sums = _run_of(runs, lane, position), runs.sums[:, lane]
        rows = np.full((len(checks) + 1, len(METRICS)), np.nan)
        before, buffers = Progress(position, 0, *sums[_SINCE_CHECK]), Workspace(np.empty_like(run.params))
        tables = constants[..., lane], checks, rows, len(run.data.X) * score_end
        after = Progress(*train_steps(run, of_lane(update, lane), buffers, before, *tables, halt))
        sums[[*_SINCE_CHECK, END_LOSS]] = after.rows, after.loss, after.hits, after.end_loss
        sums[FINITE_STEPS] += after.step - position
        sums[NOT_FINITE] = diverged = after.status == DIVERGED
        history[: after.checked - diverged, :, lane] = rows[: after.checked - diverged]
