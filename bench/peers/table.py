"""Race fastgd against a peer, and print the row."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastgd._core import timing

Call = Callable[[], Any]

HEADER = "| work | cores | beside | fastgd | peer | ratio | quartiles |\n|---|--:|---|--:|--:|--:|--:|"


def _duration(times: np.ndarray) -> str:
    median = np.median(times)
    return f"{median:.2f} s" if median >= 0.9995 else f"{1000 * median:.3g} ms"


@dataclass(frozen=True)
class Table:
    rounds: int
    quick: bool

    def race(
        self,
        work: str,
        ours: Call,
        beside: str,
        theirs: Call,
        most_rounds: int | None = None,
        warm: bool = True,
    ) -> None:
        """Print one row. The caller has checked that the two sides agree."""
        times = timing.interleave(
            {"ours": ours, "theirs": theirs}, min(self.rounds, most_rounds or self.rounds), warm
        )
        self.print_row(work, beside, times["ours"], times["theirs"])

    def print_row(self, work: str, beside: str, ours: np.ndarray, theirs: np.ndarray) -> None:
        """From the seconds of each round."""
        ratio, cores = timing.ratio(theirs, ours), len(os.sched_getaffinity(0))
        ratios = f"{ratio.median:.2f}× | {ratio.low:.2f}–{ratio.high:.2f}"
        print(
            f"| {work} | {cores} | {beside} | {_duration(ours)} | {_duration(theirs)} | {ratios} |",
            flush=True,
        )

    def fastest(
        self, build: Callable[..., Call], choices: Mapping[str, Sequence[Any]], check: Callable[[Any], None]
    ) -> tuple[str, Call]:
        """Tune a peer one setting at a time, and return its best form with a description.

        ``check`` sees the answer of every form. A quick run tries only the first and the last choices.
        """

        def checked(form: dict[str, Any]) -> Call:
            call = build(**form)
            check(call())
            return call

        form = {name: values[0] for name, values in choices.items()}
        best = checked(form)
        if self.quick:
            changes = [{name: values[-1] for name, values in choices.items()}]
        else:
            changes = [{name: value} for name, values in choices.items() for value in values[1:]]
        for change in changes:
            rival = checked(form | change)
            times = timing.interleave({"best": best, "rival": rival}, min(self.rounds, 5))
            if timing.ratio(times["best"], times["rival"]).median > 1:
                form, best = form | change, rival
        return ", ".join(f"{name}={value}" for name, value in form.items()), best
