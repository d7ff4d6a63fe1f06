"""What the commands print. Users' text is never read as markup, and a pipe gets plain text."""

import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any, Self

from numba.core import event
from rich import progress
from rich.cells import cell_len, set_cell_size
from rich.console import Console

from fastgd._core.metrics import Metric
from fastgd._core.text import printable
from fastgd.sweeps.results import SweepResult
from fastgd.sweeps.runner import Watcher

_UNWRAPPED = 10_000


def _console(to_stderr: bool = False) -> Console:
    console = Console(stderr=to_stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED  # whoever reads a pipe does their own wrapping
    return console


def say(
    *lines: str, to_stderr: bool = False, style: str | None = None, console: Console | None = None
) -> None:
    console = console or _console(to_stderr)
    for line in lines:
        # A stream in a narrow encoding gets "?" rather than a crash.
        encodable = printable(line).encode(console.encoding, "replace").decode(console.encoding)
        console.print(encodable, style=style)


def duration(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60), ("seconds", 1)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:.0f} {unit}"
    return "a second"


class Display(Watcher, event.Listener):
    """A progress bar with the time left, which also says when Numba is compiling."""

    def __init__(self) -> None:
        console = _console(to_stderr=True)
        columns = (progress.TextColumn("{task.description}", markup=False), progress.BarColumn())
        self._bar = progress.Progress(
            *columns, progress.TimeRemainingColumn(), console=console, transient=True,
            disable=not console.is_terminal, redirect_stdout=False,
        )  # fmt: skip
        self._task = self._bar.add_task("", total=None)
        self._stage, self._compiling, self._has_compiled = "", 0, False
        self._runs, self._done, self._work = 0, 0, 0.0

    def __enter__(self) -> Self:
        self._cleanup = ExitStack()
        if not self._bar.disable:
            self._cleanup.enter_context(self._bar)
        self._cleanup.enter_context(event.install_listener("numba:compile", self))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def say(self, *lines: str) -> None:
        """Above the bar, where they share a terminal."""
        shared = not self._bar.disable and _console().is_terminal
        say(*lines, console=self._bar.console if shared else None)

    def _describe(self, stage: str) -> None:
        self._stage = stage
        self._bar.update(self._task, description="Compiling" if self._compiling else stage)

    def stage(self, name: str) -> None:
        """Work of unknown length."""
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task("", total=None)
        self._describe(name)

    def on_start(self, _: Any) -> None:
        if not self._has_compiled:
            self.say("Compiling the kernels; later runs find them cached.")
        self._compiling, self._has_compiled = self._compiling + 1, True
        self._describe(self._stage)

    def on_end(self, _: Any) -> None:
        self._compiling -= 1
        self._describe(self._stage)

    def planned(self, runs: int, stored: int, work: float, jobs: int) -> None:
        cores = f"{jobs} core{'s' * (jobs > 1)}"
        resumed = f" ({stored:,} are stored already)" * bool(stored)
        self.say(f"{runs:,} runs{resumed}: about {duration(work / jobs)} of training on {cores}.")
        self._done = stored
        self._jobs = jobs
        self._expect(runs, work)

    def extended(self, runs: int, work: float) -> None:
        if runs:
            self.say(f"Other rates need trying: {runs:,} more runs, about {duration(work / self._jobs)}.")
            self._expect(runs, work)

    def _expect(self, runs: int, work: float) -> None:
        self._runs, self._work = self._runs + runs, self._work + work
        self._bar.update(self._task, total=self._work)
        self.advanced(0, 0)

    def advanced(self, runs: int, work: float) -> None:
        self._done += runs
        self._bar.advance(self._task, work)
        self._describe(f"Run {self._done:,} of {self._runs:,}")


def _show_table(headers: Sequence[str], rows: Iterable[Sequence[str]], spare: Sequence[str] = ()) -> None:
    """A number is never split: on a narrow terminal, the ``spare`` columns go instead."""
    console = _console()
    columns = {
        header: [header, *map(printable, cells)] for header, *cells in zip(headers, *rows, strict=True)
    }
    widths = {header: max(map(cell_len, cells)) for header, cells in columns.items()}
    for header in spare:
        if sum(widths.values()) + 2 * (len(widths) - 1) > console.width:
            del columns[header], widths[header]
    console.width = _UNWRAPPED
    for name, *cells in zip(*columns.values(), strict=True):
        first, *others = widths.values()
        padded = (cell.rjust(width) for cell, width in zip(cells, others, strict=True))
        say("  ".join([set_cell_size(name, first), *padded]), console=console)


def _ranking_cells(row: Any, metric: Metric) -> list[str]:
    name, diverged = row.optimizer + " *" * bool(row.tied), f"{row.diverged}/{row.runs}"
    if math.isnan(row.lr):
        return [name, *"-----", diverged]
    low, score, high = (metric.text(value) for value in (row.test_low, row.test_score, row.test_high))
    return [
        name,
        f"{row.lr:g}",
        score,
        f"{low}..{high}" if row.test_low < row.test_high else "-",
        f"{row.steps_to_target:,.0f}" if math.isfinite(row.steps_to_target) else "never",
        "-" if math.isnan(row.lr_low) else f"{row.lr_low:g}..{row.lr_high:g}",
        diverged,
    ]


def _speedup_line(sweep: SweepResult) -> str:
    parts = [
        (f"{row.speedup:.1f}x" if row.agree else "not timed, as the two disagree,")
        + f" at {row.size:,} rows" * (not sweep.setup.metric.of_function)
        for row in sweep.speedups.itertuples()
    ]
    return f"Speedup of the kernels over their NumPy twins: {'; '.join(parts)}."


def show_sweep(sweep: SweepResult) -> None:
    headline, *rest = sweep.verdict
    say("", headline, style="bold")
    say(*rest, *[_speedup_line(sweep)] * bool(len(sweep.speedups)), "")
    headers = (
        "optimizer",
        "rate",
        sweep.setup.metric.name,
        "95% interval",
        "steps",
        "rates that work",
        "diverged",
    )
    rows = (_ranking_cells(row, sweep.setup.metric) for row in sweep.ranking.itertuples())
    _show_table(headers, rows, spare=("rates that work", "steps"))
    if sweep.winner is not None:
        say(f"* the best, or tied with it. Steps: the median to the target, {sweep.winner.target_loss:.4g}.")


def show_speeds(speeds: Any) -> None:
    _show_table(
        ("case", "size", "kernel (ms)", "NumPy (ms)", "speedup", "quartiles"),
        (
            (row.case, f"{row.size:,}", f"{row.kernel_seconds * 1e3:.3f}", f"{row.twin_seconds * 1e3:.3f}",
             f"{row.speedup:.1f}x", f"{row.low:.1f}..{row.high:.1f}")
            for row in speeds.table.itertuples()
        ),
    )  # fmt: skip
    say("")
    _show_table(
        ("case", "kernel wins from size", "first compile (s)"),
        (
            (
                row.case,
                "never" if math.isnan(row.wins_from) else f"{row.wins_from:,.0f}",
                f"{row.compile_seconds:.1f}",
            )
            for row in speeds.summary.itertuples()
        ),
    )
    say("Times and speedups are each medians. A win is a lower quartile above 1x, among the sizes tried.")
