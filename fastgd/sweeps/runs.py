"""Runs in bulk: one optimizer at one size, over settings and seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastgd._core.records import Array
from fastgd._core.status import Status
from fastgd.problems.trials import Outcome, Setting, Trial

# A run has collapsed when it makes under this share of the progress that its setting's median run makes,
COLLAPSE_SHARE = 0.25
_CLEAR_PROGRESS = 0.1  # and that run removes at least this share of a constant prediction's loss.


class Block(NamedTuple):
    """Every setting with every seed."""

    stage: str
    optimizer: str
    size: int
    settings: Sequence[Setting]
    seeds: range

    def trials(self) -> list[Trial]:
        """By seed, since runs of one seed share their start and their batches."""
        stage, name, size = self.stage, self.optimizer, self.size
        return [Trial(stage, name, setting, size, seed) for seed in self.seeds for setting in self.settings]


@dataclass(frozen=True, eq=False)
class Runs:
    """A block's outcomes. Each array has a row for each seed, and a column for each setting."""

    block: Block
    outcomes: list[Outcome]

    @cached_property
    def _fields(self) -> dict[str, tuple[Any, ...]]:
        return dict(zip(Outcome._fields, zip(*self.outcomes, strict=True), strict=True))

    def _shaped(self, values: Sequence[Any]) -> Array:
        array = np.array(values)
        return array.reshape(len(self.block.seeds), len(self.block.settings), *array.shape[1:])

    def __getitem__(self, field: str) -> Array:
        """A field of ``Outcome``."""
        return self._shaped(self._fields[field])

    def test(self, field: str) -> Array:
        """A field of ``Scored``."""
        return self._shaped([getattr(scored, field) for scored in self._fields["test"]])

    @cached_property
    def diverged(self) -> Array:
        return self["status"] == Status.DIVERGED.value

    def collapsed(self, constant_loss: float) -> Array:
        """Judged on the training rows, so that overfitting is no collapse."""
        progress = np.where(self.diverged, 0, constant_loss - self["loss"])
        usual = np.median(progress, axis=0)
        clear = usual > _CLEAR_PROGRESS * abs(constant_loss)
        return clear & (progress < COLLAPSE_SHARE * usual) & ~self.diverged
