"""What a sweep tells of its progress."""

import sys
from collections.abc import Iterable

from fastgd._core.text import counted, duration
from fastgd.optimizers import compiles
from fastgd.sweeps.plan import SweepPlan

WORTH_SAYING = 10  # seconds


def forecast(runs: int, stored: int, work: float, jobs: int) -> str:
    """From the arguments of ``Watcher.planned``."""
    resumed = f" ({stored:,} are stored already)" if stored else ""
    return (
        f"About {runs:,} runs{resumed}: about {duration(work / jobs)} of training on {counted(jobs, 'core')}."
    )


class Watcher:
    """Told of a sweep's progress. This one ignores it. Work is in estimated seconds on one core."""

    def planned(self, runs: int, stored: int, work: float, jobs: int) -> None:
        """Once, before any long work: the runs to expect, of which ``stored`` are done already."""

    def extended(self, runs: int, work: float) -> None:
        """More runs are needed than were planned."""

    def advanced(self, runs: int, work: float) -> None: ...

    def finishing(self) -> None:
        """The runs are done, and the results are about to be written."""


class Forecaster(Watcher):
    """Says how long a sweep will take, if optimizers in Python make that long."""

    def __init__(self, plans: Iterable[SweepPlan], quick: bool) -> None:
        self._in_python = not all(compiles(each) for plan in plans for each in plan.optimizers.values())
        self._advice = "" if quick else " quick=True runs a smaller study."

    def planned(self, runs: int, stored: int, work: float, jobs: int) -> None:
        if self._in_python and work / jobs > WORTH_SAYING:
            print(forecast(runs, stored, work, jobs) + self._advice, file=sys.stderr)
