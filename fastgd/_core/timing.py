"""Time calls in alternation, so that a noisy machine slows them all equally."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

# Seconds. Quicker calls are timed several in a row, so that each side runs with warm caches.
_SHORTEST_SAMPLE = 0.01


class Ratio(NamedTuple):
    """The median over the rounds, and the quartiles around it."""

    median: float
    low: float
    high: float


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    began = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - began) / repeats


def interleave(
    calls: Mapping[str, Callable[[], object]], rounds: int, warm: bool = True
) -> dict[str, np.ndarray]:
    """Return each call's seconds in each round, after one untimed call of each. Compile them beforehand.

    With ``warm=False``, single calls alternate, so each finds the CPU's caches filled by the others.
    """
    shortest = _SHORTEST_SAMPLE if warm else 0
    repeats = {name: max(1, int(shortest / max(seconds(call), 1e-7))) for name, call in calls.items()}
    times = np.array([[seconds(call, repeats[name]) for name, call in calls.items()] for _ in range(rounds)])
    return dict(zip(calls, times.T, strict=True))


def ratio(slow: np.ndarray, fast: np.ndarray) -> Ratio:
    """How many times faster ``fast`` was, round by round."""
    return Ratio(*map(float, np.quantile(slow / fast, [0.5, 0.25, 0.75])))
