"""A case: the same work done by a kernel and by its twin, at several sizes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Disagreement(Exception):
    """A kernel and its twin gave different answers, so their times can't be compared."""


class Sides(NamedTuple):
    """The two sides of a benchmark, as calls whose data is already prepared."""

    kernel: Callable[[], Any]
    twin: Callable[[], Any]
    answer: Callable[[Any], Any] = lambda result: result  # extracts what to compare; it is not timed


def check_agreement(name: str, ours: Any, theirs: Any, tolerance: float) -> None:
    """Raise unless ``ours`` is within a relative distance of ``theirs``.

    The parts of a tuple are compared separately, so that a large loss can't hide a wrong gradient.
    """
    pairs = zip(ours, theirs, strict=True) if isinstance(theirs, tuple) else [(ours, theirs)]
    for found, expected in pairs:
        if np.shape(found) != np.shape(expected):
            raise Disagreement(f"{name}: the shapes are {np.shape(found)} and {np.shape(expected)}")
        with np.errstate(all="ignore"):
            distance = np.linalg.norm(np.subtract(found, expected)) / np.linalg.norm(expected)
        if not distance <= tolerance:  # NaN fails too, and so does an answer of all zeros
            raise Disagreement(f"{name}: the answers differ by {distance:.2g}; the limit is {tolerance:.2g}")


@dataclass(frozen=True)
class Case:
    name: str
    topic: str  # the file of bench/ that times it
    sizes: tuple[int, ...]  # rows; or else steps, starts, calls or fits
    make: Callable[[int], Sides]
    tolerance: float

    def checked(self, size: int) -> Sides:
        """Return both sides at this size, warmed up, after checking that their answers agree."""
        sides = self.make(size)
        answers = sides.answer(sides.kernel()), sides.answer(sides.twin())
        check_agreement(f"{self.name} at size {size:,}", *answers, self.tolerance)
        return sides
