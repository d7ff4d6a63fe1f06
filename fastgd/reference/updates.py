"""Update rules, run on whole arrays."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgd._core import checks, stages
from fastgd._core.records import Array
from fastgd._core.updates import AGAIN, MOVED, RATE, RULE_CONSTANTS, STAYED, VECTOR, Parts, Rule, Update

_FLUSH_EVERY = 32


def _step_part(step: Callable[..., Any], cells: Sequence[Array], g: Array, lr: Any, constants: Array) -> None:
    """Apply ``step`` in place. ``cells`` are views of x and of each value of state."""
    x, *state = cells
    next_x, next_state = checks.rule_result(step(x, g, lr, tuple(state), tuple(constants)), len(state))
    # A rule may return its inputs, such as the old x as state, so copy those before any is overwritten.
    next_state = [new if getattr(new, "base", None) is None else new.copy() for new in next_state]
    try:
        for cell, new in zip(cells, (next_x, *next_state), strict=True):
            cell[...] = new
    except ValueError:
        raise ValueError(checks.RULE_SHAPES) from None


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
        part, constants = slice(start, start + math.prod(shape)), row[split : split + rule.matrix_constants]
        cells = [
            *(flat[part].reshape(shape) for flat in (x, *slots)),
            *(scalar[start, ...] for scalar in scalars),
            *(state.reshape(-1)[first : first + side * side].reshape(side, side) for first, side in squares),
        ]
        rates = lr[part].reshape(shape) if rule.has_rates else lr
        try:
            _step_part(rule.matrix_step, cells, g[part].reshape(shape), rates, constants)
        except np.linalg.LinAlgError:  # LAPACK met a number that is not finite: the run has diverged
            x[part] = np.nan


def clipped(g: Array, row: Array) -> Array:
    return stages.clip(g, None, None, (), row.take(stages.CLIP_COLUMNS))[0]


def update_average(rule: Rule, update: Update, x: Array, row: Array) -> None:
    weights = x if rule.scored_slot is None else update.state[rule.scored_slot]
    update.scored[:], _ = stages.average(update.scored, weights, None, (), row.take(stages.AVERAGE_COLUMNS))


class _Uncompiled(NamedTuple):
    rule: Rule
    parts: Parts


def compile_rule(rule: Rule, parts: Parts, dtype: np.dtype, lanes: int) -> tuple[Any, Array]:
    """Return an Update's ``rule`` and ``scratch``. This backend calls the rule uncompiled."""
    return _Uncompiled(rule, parts), np.empty(0, dtype)


@np.errstate(all="ignore")  # divergence is a status, not a warning
def apply_update(update: Update, x: Array, g: Array, constants: Array, step: int) -> None:
    """Update ``x`` and the state by one step, with row ``step`` of ``constants``."""
    (rule, parts), row = update.rule, constants[step]
    _apply_rules(rule, parts, update, x, clipped(g, row) if rule.clips else g, row)
    if rule.averages:
        update_average(rule, update, x, row)
    if step % _FLUSH_EVERY == 0:  # state that decays into subnormal numbers is slow
        update.state[np.abs(update.state) < np.finfo(x.dtype).tiny] = 0


def apply_probe(update: Update, x: Array, g: Array, loss: float, constants: Array, step: int) -> int:
    """Call the rule's probe, which may move ``x``. Return MOVED, STAYED or AGAIN."""
    rule, parts = update.rule
    if not (probe := rule.probe):
        return MOVED
    state, row = (
        update.state[parts.state_rows - probe.slots - probe.scalars : parts.state_rows],
        constants[step],
    )
    cells = [x[:], *state[: probe.slots], *(scalar[0, ...] for scalar in state[probe.slots :])]
    with np.errstate(all="ignore"):
        state[-2, 0], lr = loss, row[RATE] * update.rates if rule.has_rates else row[RATE]
        _step_part(probe.steps[VECTOR], cells, g, lr, row[probe.columns])
    return int(state[-1, 0])


class Batch:
    """The current batch of a Python loop: its loss, and a way for a step to evaluate it again."""

    def __init__(self, evaluate: Callable[[], float]) -> None:
        self._evaluate, self.evaluations, self.loss = evaluate, 0, math.nan
        self.is_scored = True  # whether the loop reads ``update.scored`` after this step

    def evaluate(self) -> None:
        """Compute the loss and the gradient at the current parameters."""
        self.loss, self.evaluations = self._evaluate(), self.evaluations + 1


# A whole step: (update, x, g, constants, step, batch) -> whether the last loss and gradient are still valid
Advance = Callable[[Update, Array, Array, Array, int, Batch], bool]


def probed(
    apply_probe: Callable[..., int],
    update: Update,
    x: Array,
    g: Array,
    constants: Array,
    step: int,
    batch: Batch,
) -> bool:
    """Run the probe until it asks for no more gradients. Return whether the last gradient is still valid."""
    while (answer := apply_probe(update, x, g, batch.loss, constants, step)) == AGAIN:
        batch.evaluate()
    return answer == STAYED


def advancing(apply_probe: Callable[..., int] | None, apply_update: Callable[..., None]) -> Advance:
    """Combine a backend's probe and update into a whole step. ``apply_probe`` is None without a probe."""

    def advance(update: Update, x: Array, g: Array, constants: Array, step: int, batch: Batch) -> bool:
        stayed = apply_probe is not None and probed(apply_probe, update, x, g, constants, step, batch)
        apply_update(update, x, g, constants, step)
        return stayed

    return advance


def of_lane(update: Update, lane: int) -> Update:
    """The Update of one lane, as views."""
    return update._replace(
        **{name: getattr(update, name)[..., lane] for name in ("state", "rates", "scored")}
    )


def apply_lane_update(update: Update, x: Array, g: Array, constants: Array, step: int) -> None:
    """``apply_update`` for one run in each lane: every array has a last axis of lanes."""
    for lane in range(x.shape[-1]):
        apply_update(of_lane(update, lane), x[:, lane], g[:, lane], constants[..., lane], step)
