"""A step of a PyTorch or optax optimizer, with fastgd's probe, clipping and averaging around it."""

from typing import Any

import numpy as np

from fastgd._core.layout import Layout
from fastgd._core.records import Array
from fastgd._core.updates import RATE, Rule, Update
from fastgd.optimizers.external.base import Engine, External
from fastgd.reference.updates import Batch, apply_probe, clipped, probed, update_average


class ExternalSteps:
    """The ``Advance`` function of one run with another library's optimizer."""

    def __init__(self, optimizer: External, rule: Rule, layout: Layout | None, seed: int) -> None:
        self.optimizer, self.rule, self.layout, self.seed = optimizer, rule, layout, seed
        self.saved: Any = None  # an earlier run's state, to resume from

    def start(self, x: Array, g: Array) -> Engine:
        """Create the library's optimizer. Call this once ``x`` holds the initial weights."""
        self.engine = self.optimizer.start(x, g, self.layout, self.seed)
        if self.saved is not None:
            self.engine.load(self.saved)
        return self.engine

    def __call__(self, update: Update, x: Array, g: Array, constants: Array, step: int, batch: Batch) -> bool:
        rule = self.rule
        if rule.probe:
            probed(apply_probe, update, x, g, constants, step, batch)
        if rule.clips:
            batch = _clipping(batch, g, constants[step])
        self.engine.step(constants.item(step, RATE), batch)
        if batch.is_scored or rule.averages:
            self.engine.fill_scored(update.state[rule.scored_slot])
        if rule.averages:
            with np.errstate(all="ignore"):
                update_average(rule, update, x, constants[step])
        return False


def _clipping(batch: Batch, g: Array, row: Array) -> Batch:
    """Clip the gradient, and return a batch that also clips any gradients that a closure asks for."""

    @np.errstate(all="ignore")
    def clip() -> float:
        g[:] = clipped(g, row)
        return batch.loss

    def evaluate() -> float:
        batch.evaluate()
        return clip()

    within = Batch(evaluate)
    within.loss, within.is_scored = clip(), batch.is_scored
    return within
