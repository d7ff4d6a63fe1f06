"""Update rules, run on whole arrays."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastgd._core import checks, stages
from fastgd._core.records import Array
from fastgd._core.updates import RATE, RULE_CONSTANTS, Parts, Rule, Update

_FLUSH_EVERY = 32


def _step_part(step: Callable[..., Any], cells: Sequence[Array], g: Array, lr: Any, constants: Array) -> None:
    """``cells`` are views of x and of each value of state."""
    x, *state = cells
    next_x, next_state = checks.rule_result(step(x, g, lr, tuple(state), tuple(constants)), len(state))
    # A rule may return its inputs, such as the old x as state, so copy those before any is overwritten.
    next_state = [new if getattr(new, "base", None) is None else new.copy() for new in next_state]
    for cell, new in zip(cells, (next_x, *next_state), strict=True):
        cell[...] = new


def _apply_rules(rule: Rule, parts: Parts, update: Update, x: Array, g: Array, row: Array) -> None:
    state, split = update.state, rule.columns.stop
    slots, scalars = state[: rule.slots], state[rule.slots : rule.slots + rule.scalars]
    lr = row[RATE] * update.rates if rule.has_rates else row[RATE]
    for start, stop, role in parts.vectors:
        part = slice(start, stop)
        cells = [x[part], *slots[:, part], *(scalar[start, ...] for scalar in scalars)]
        rates = lr[part] if rule.has_rates else lr
        _step_part(rule.steps[role], cells, g[part], rates, row[RULE_CONSTANTS:split])
    for start, shape, squares in parts.matrices:
        assert rule.matrix_step
        part = slice(start, start + math.prod(shape))
        cells = [
            *(flat[part].reshape(shape) for flat in (x, *slots)),
            *(scalar[start, ...] for scalar in scalars),
            *(state.ravel()[first : first + side * side].reshape(side, side) for first, side in squares),
        ]
        rates = lr[part].reshape(shape) if rule.has_rates else lr
        try:
            _step_part(rule.matrix_step, cells, g[part].reshape(shape), rates, row[split:])
        except np.linalg.LinAlgError:  # LAPACK met a number that is not finite: the run has diverged
            x[part] = np.nan


def _step(rule: Rule, parts: Parts, update: Update, x: Array, g: Array, row: Array) -> None:
    if rule.clips:
        g, _ = stages.clip(g, None, None, (), row.take(stages.CLIP_COLUMNS))
    _apply_rules(rule, parts, update, x, g, row)
    if rule.averages:
        weights = x if rule.scored_slot is None else update.state[rule.scored_slot]
        constants = row.take(stages.AVERAGE_COLUMNS)
        update.scored[:], _ = stages.average(update.scored, weights, None, (), constants)


def compile_rule(rule: Rule, parts: Parts, dtype: np.dtype, lanes: int) -> tuple[Any, Array]:
    """An Update's rule and scratch array. NumPy runs the rule as it is."""
    return partial(_step, rule, parts), np.empty(0, dtype)


@np.errstate(all="ignore")  # divergence is a status, not a warning
def apply_update(update: Update, x: Array, g: Array, constants: Array, step: int) -> None:
    """Move ``x`` and the state one step, with row ``step`` of ``constants``."""
    update.rule(update, x, g, constants[step])
    if step % _FLUSH_EVERY == 0:  # state that decays into subnormal numbers is slow
        update.state[np.abs(update.state) < np.finfo(x.dtype).tiny] = 0


def of_lane(update: Update, lane: int) -> Update:
    """With views of one run's arrays."""
    return update._replace(
        **{name: getattr(update, name)[..., lane] for name in ("state", "rates", "scored")}
    )


def apply_lane_update(update: Update, x: Array, g: Array, constants: Array, step: int) -> None:
    """``apply_update`` for one run in each lane: every array has a last axis of lanes."""
    for lane in range(x.shape[-1]):
        apply_update(of_lane(update, lane), x[:, lane], g[:, lane], constants[..., lane], step)
