"""What the commands print. Users' text is never read as markup, and a pipe gets plain text."""

import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any, Self

from numba.core import event
from rich import progress
from rich.cells import cell_len, set_cell_size
from rich.console import Console

from fastgd._core.text import counted, duration, printable
from fastgd.api.sweeps import Sweep
from fastgd.problems.base import Problem
from fastgd.sweeps.results import Setup, SweepResult
from fastgd.sweeps.verdict import ratio_text
from fastgd.sweeps.watching import MIN_FORECAST_SECONDS, Watcher, forecast
from fastgd.tabular.problem import TableProblem

_UNWRAPPED = 10_000
_SUGGEST_QUICK_SECONDS = 60
_MAX_COLUMNS = 30  # column names on one line; the report lists them all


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


class Display(Watcher, event.Listener):
    """A progress bar with the time left, which also says when Numba is compiling."""

    def __init__(self, quick: bool = False) -> None:
        self._quick, console = quick, _console(to_stderr=True)
        columns = (progress.TextColumn("{task.description}", markup=False), progress.BarColumn())
        self._bar = progress.Progress(
            *columns, progress.TimeRemainingColumn(), console=console, transient=True,
            disable=not console.is_terminal, redirect_stdout=False,
        )  # fmt: skip
        self._task = self._bar.add_task("", total=None)
        self._stage, self._compiling, self._has_compiled = "", 0, False
        self._runs, self._done, self._work, self._jobs = 0, 0, 0.0, 1

    def __enter__(self) -> Self:
        self._cleanup = ExitStack()
        if not self._bar.disable:
            self._cleanup.enter_context(self._bar)
        self._cleanup.enter_context(event.install_listener("numba:compile", self))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def say(self, *lines: str) -> None:
        """Print lines, above the progress bar if they share its terminal."""
        shared = not self._bar.disable and _console().is_terminal
        say(*lines, console=self._bar.console if shared else None)

    def _describe(self, stage: str) -> None:
        self._stage = stage
        self._bar.update(self._task, description="Compiling" if self._compiling else stage)

    def stage(self, name: str) -> None:
        """Begin a stage of unknown duration."""
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task("", total=None)
        self._describe(name)

    def on_start(self, _: Any) -> None:
        if not self._has_compiled:
            self.say("Compiling the kernels. They are cached for next time.")
        self._compiling, self._has_compiled = self._compiling + 1, True
        self._describe(self._stage)

    def on_end(self, _: Any) -> None:
        self._compiling -= 1
        self._describe(self._stage)

    def planned(self, runs: int, stored: int, work: float, jobs: int) -> None:
        self.say(forecast(runs, stored, work, jobs))
        if work / jobs > _SUGGEST_QUICK_SECONDS and not self._quick:
            self.say("--quick runs a smaller sweep, which still tunes every optimizer equally.")
        self._done = stored
        self._jobs = jobs
        self._expect(runs, work)

    def extended(self, runs: int, work: float) -> None:
        if work / self._jobs > MIN_FORECAST_SECONDS:
            self.say(
                f"Finding the steps to the target loss takes {runs:,} more runs, "
                f"about {duration(work / self._jobs)}."
            )
        self._expect(runs, work)

    def finishing(self) -> None:
        self.stage("Fitting the model and the baselines")

    def _expect(self, runs: int, work: float) -> None:
        self._runs, self._work = self._runs + runs, self._work + work
        self._bar.update(self._task, total=self._work)
        self.advanced(0, 0)

    def advanced(self, runs: int, work: float) -> None:
        self._done += runs
        self._bar.advance(self._task, work)
        self._describe(f"Run {self._done:,} of {self._runs:,}")


def show_table(headers: Sequence[str], rows: Iterable[Sequence[str]], spare: Sequence[str] = ()) -> None:
    """Print a table without wrapping it. On a narrow terminal, the ``spare`` columns are dropped."""
    console = _console()
    columns = {
        header: [header, *map(printable, cells)] for header, *cells in zip(headers, *rows, strict=True)
    }
    widths = {header: max(map(cell_len, cells)) for header, cells in columns.items()}
    for header in filter(columns.__contains__, spare):
        if sum(widths.values()) + 2 * (len(widths) - 1) > console.width:
            del columns[header], widths[header]
    console.width = _UNWRAPPED
    for name, *cells in zip(*columns.values(), strict=True):
        first, *others = widths.values()
        padded = (cell.rjust(width) for cell, width in zip(cells, others, strict=True))
        say("  ".join([set_cell_size(name, first), *padded]), console=console)


def reading_lines(problem: Problem) -> list[str]:
    """A table's columns, grouped by how they were read and why."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name, kind, why in problem.readings if isinstance(problem, TableProblem) else ():
        groups.setdefault((kind, why), []).append(name)
    lines = []
    for (kind, why), names in groups.items():
        more = f" and {len(names) - _MAX_COLUMNS:,} more" if len(names) > _MAX_COLUMNS else ""
        reason = "" if why in ("", f"{kind}s") else f" ({why})"
        lines.append(f"  {kind}{reason}: {', '.join(names[:_MAX_COLUMNS])}{more}")
    return lines


def _speedup(row: Any) -> str:
    return ratio_text(row.speedup, row.speedup_low, row.speedup_high).replace("×", "x").replace("–", "-")


def _race_cells(row: Any) -> dict[str, str]:
    reached = math.isfinite(row.steps_to_target)
    milliseconds = f"{row.seconds_to_target * 1e3:,.2f}" if reached else "-"
    return {
        "optimizer": row.optimizer,
        "lr": f"{row.quick_lr:g}",
        "steps": f"{row.steps_to_target:,.0f}" if reached else "not reached",
        "time (ms)": milliseconds if row.compiled else f"({milliseconds})",
        "speedup (95% interval)": _speedup(row),
    }


def _ranking_cells(row: Any, setup: Setup) -> dict[str, str]:
    cells = {
        "lr": f"{row.lr:g}",
        setup.loss_name(): f"{row.val_loss:#.4g}",
        setup.score_name(): setup.metric.text(row.test_score),
        "rates that work": " to ".join(dict.fromkeys(f"{lr:g}" for lr in (row.lr_low, row.lr_high))),
    }
    return {
        "optimizer": f"{row.optimizer} *" if row.tied else row.optimizer,
        **(dict.fromkeys(cells, "-") if math.isnan(row.lr) else cells),
        "diverged runs": f"{row.diverged}/{row.runs}",
    }


def _scaling_cells(row: Any, setup: Setup) -> dict[str, str]:
    return {
        "optimizer": row.optimizer,
        setup.axis_label: setup.value_text(row.value),
        "lr": "-" if math.isnan(row.lr) else f"{row.lr:g}",
        setup.loss_name(): "diverged" if math.isnan(row.lr) else f"{row.val_loss:#.4g}",
        "steps": f"{row.steps_to_target:,.0f}" if math.isfinite(row.steps_to_target) else "not reached",
        "speedup (95% interval)": _speedup(row),
    }


def _show_cells(title: str, cells: Sequence[dict[str, str]]) -> None:
    say("", title, style="bold")
    rows = (list(row.values()) for row in cells)
    show_table(list(cells[0]), rows, spare=("rates that work", "diverged runs"))


def _speedup_line(sweep: SweepResult) -> str:
    parts = []
    for row in sweep.speedups.itertuples():
        speedup = f"{row.speedup:.1f}x" if row.agree else "not timed (their losses disagree)"
        rows = sweep.setup.size_label(row.size)
        parts.append(f"{speedup} at {rows}" if rows else speedup)
    return f"Speedup of the compiled kernels over their NumPy twins: {'; '.join(parts)}."


def show_sweep(sweep: Sweep) -> None:
    """Print the tables, and the verdict last so that it stays on the screen."""
    setup, race = sweep.setup, sweep.race
    if (race.steps_to_target < math.inf).any() and not race.flat.any():
        target = f"{setup.loss_name()} of {race.target_loss.iloc[0]:.4g}"
        title = f"Steps to reach a {target}, and speedup over {setup.baseline}"
        _show_cells(title, list(map(_race_cells, race.itertuples())))
    title = f"Results after {counted(setup.steps, 'step')} (* the best, or not significantly worse)"
    _show_cells(title, [_ranking_cells(row, setup) for row in sweep.ranking.itertuples()])
    if setup.metric.of_function and not setup.deterministic:
        say("The function value is a geometric mean above the minimum, so a few bad starts barely move it.")
    if len(setup.values) > 1 and sweep.scaling.target_loss.notna().any():
        rows = sweep.scaling.set_index("optimizer").loc[sweep.ranking.optimizer].reset_index().itertuples()
        _show_cells(f"By {setup.axis_label}", [_scaling_cells(row, setup) for row in rows])
        say(
            f"The lr and the {setup.loss_name()} are for runs of {counted(setup.steps, 'step')}.",
            f"Steps and speedups are to a {setup.loss_name()} of {sweep.scaling.target_loss.iloc[0]:.4g}.",
        )
    if len(sweep.speedups):
        say("", _speedup_line(sweep))
    first, *lines = sweep.verdict
    say("", first, style="bold")
    say(*lines)


def show_speeds(speeds: Any) -> None:
    show_table(
        ("case", "size", "kernel (ms)", "NumPy (ms)", "speedup", "quartiles"),
        (
            (row.case, f"{row.size:,}", f"{row.kernel_seconds * 1e3:.3f}", f"{row.twin_seconds * 1e3:.3f}",
             f"{row.speedup:.1f}x", f"{row.low:.1f} to {row.high:.1f}")
            for row in speeds.table.itertuples()
        ),
    )  # fmt: skip
    say("")
    show_table(
        ("case", "kernel is faster from size", "first compile (s)"),
        (
            (
                row.case,
                "never" if math.isnan(row.wins_from) else f"{row.wins_from:,.0f}",
                f"{row.compile_seconds:.1f}",
            )
            for row in speeds.summary.itertuples()
        ),
    )
    say("Times and speedups are medians. The kernel counts as faster if the lower quartile is above 1x.")
