"""Give each run its own state of the global random number generators, for steps taken in Python."""

import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

_ONE_RUN_AT_A_TIME = threading.RLock()


class GlobalGenerator(NamedTuple):
    seed: Callable[[int], Any]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], Any]


_USUAL = (
    GlobalGenerator(lambda seed: np.random.seed(seed % 2**32), np.random.get_state, np.random.set_state),
    GlobalGenerator(random.seed, random.getstate, random.setstate),
)


class Draws:
    """One run's states of NumPy's generator, Python's, and any ``others``."""

    def __init__(self, seed: int, others: Sequence[GlobalGenerator] = ()) -> None:
        self._seed, self._generators, self.states = seed, (*_USUAL, *others), list[Any]()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Swap in the run's states for this block, and restore the caller's afterwards."""
        with _ONE_RUN_AT_A_TIME:
            callers = [each.get_state() for each in self._generators]
            try:
                for number, each in enumerate(self._generators):
                    each.set_state(self.states[number]) if self.states else each.seed(self._seed)
                yield
                self.states = [each.get_state() for each in self._generators]
            finally:
                for each, state in zip(self._generators, callers, strict=True):
                    each.set_state(state)
