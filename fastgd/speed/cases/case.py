"""A case: the same work done by a kernel and by its twin, at several sizes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Disagreement(Exception):
    """Two sides gave different answers, so their times can't be compared."""


class Sides(NamedTuple):
    """Two calls on data that is already made."""

    kernel: Callable[[], Any]
    twin: Callable[[], Any]
    answer: Callable[[Any], Any] = lambda result: result  # what to compare; it runs off the clock


def check_agreement(name: str, ours: Any, theirs: Any, tolerance: float) -> None:
    """Raise unless ``ours`` is within a relative distance of ``theirs``.

    The parts of a tuple are judged apart, so that a large loss can't hide a wrong gradient.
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
        """Both sides at this size, warm, once they have given the same answer."""
        sides = self.make(size)
        answers = sides.answer(sides.kernel()), sides.answer(sides.twin())
        check_agreement(f"{self.name} at size {size:,}", *answers, self.tolerance)
        return sides
