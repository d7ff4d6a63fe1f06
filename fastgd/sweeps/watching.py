"""Progress reports from a running sweep."""

import sys
from collections.abc import Iterable

from fastgd._core.text import counted, duration
from fastgd.optimizers import compiles
from fastgd.sweeps.plan import SweepPlan

MIN_FORECAST_SECONDS = 10  # a shorter wait is not announced


def forecast(runs: int, stored: int, work: float, jobs: int) -> str:
    """A sentence on how long the sweep will take. The arguments are those of ``Watcher.planned``."""
    resumed = f" ({stored:,} are stored already)" if stored else ""
    return (
        f"About {runs:,} runs{resumed}: about {duration(work / jobs)} of training on {counted(jobs, 'core')}."
    )


class Watcher:
    """Receives a sweep's progress, and by default ignores it. ``work`` is estimated seconds on one core."""

    def planned(self, runs: int, stored: int, work: float, jobs: int) -> None:
        """Called once, before any long work. Of the ``runs`` to expect, ``stored`` are already done."""

    def extended(self, runs: int, work: float) -> None:
        """More runs are needed than were planned."""

    def advanced(self, runs: int, work: float) -> None: ...

    def finishing(self) -> None:
        """The runs are done, and the results are about to be written."""


class Forecaster(Watcher):
    """Prints how long a sweep will take, if uncompiled optimizers make it slow."""

    def __init__(self, plans: Iterable[SweepPlan], quick: bool) -> None:
        self._in_python = not all(compiles(each) for plan in plans for each in plan.optimizers.values())
        self._advice = "" if quick else " quick=True runs a smaller sweep."

    def planned(self, runs: int, stored: int, work: float, jobs: int) -> None:
        if self._in_python and work / jobs > MIN_FORECAST_SECONDS:
            print(forecast(runs, stored, work, jobs) + self._advice, file=sys.stderr)
