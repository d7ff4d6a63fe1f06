"""Update rules, run on whole arrays."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd._core.updates import RULE_CONSTANTS, Update
from fastgd.reference.sums import sum_of_squares

_FLUSH_EVERY = 32


def compile_rule(rule: Callable[..., Any], slots: int, constants: int, dtype: np.dtype) -> Any:
    """What ``Update.rule`` holds: NumPy runs the rule as it is."""
    x, g, lr, *rest = np.ones((3 + slots + constants, 1), dtype)
    with np.errstate(all="ignore"):
        checks.rule_result(rule(x, g, lr[0], tuple(rest[:slots]), tuple(c[0] for c in rest[slots:])), slots)
    return rule


@np.errstate(all="ignore")  # divergence is a status, not a warning
def apply_update(update: Update, x: Array, g: Array, constants: Array, step: int) -> None:
    """Move ``x`` and the state one step, with row ``step`` of ``constants``."""
    lr, clip_norm, clip_value = constants[step, :RULE_CONSTANTS]
    if clip_norm < np.inf and (norm := math.sqrt(sum_of_squares(g))) > clip_norm:
        g = g * (float(clip_norm) / norm)
    if clip_value < np.inf:
        g = np.clip(g, -clip_value, clip_value)
    if update.rates.size:
        lr = lr * update.rates
    next_x, next_state = update.rule(x, g, lr, tuple(update.state), tuple(constants[step, RULE_CONSTANTS:]))
    # A rule may return its inputs, such as the old x as state, so copy those before any is overwritten.
    next_state = [
        new.copy() if new is x or getattr(new, "base", None) is not None else new for new in next_state
    ]
    x[:] = next_x
    for slot, new in zip(update.state, next_state, strict=True):
        slot[:] = new
    if step % _FLUSH_EVERY == 0:  # state that decays into subnormal numbers is slow
        update.state[np.abs(update.state) < np.finfo(x.dtype).tiny] = 0
