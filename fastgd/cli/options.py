"""The flags that ``sweep`` and ``suite`` share, and the parsing of their values."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from fastgd._core import threads
from fastgd._core.losses import LOSSES

Target = Annotated[str | None, Option(metavar="COLUMN", help="The column of the table to predict.")]
Task = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="`classification` or `regression` (inferred by default), or `language` for a text file.",
    ),
]
Drop = Annotated[list[str] | None, Option(metavar="A,B", help="Columns of the table to leave out.")]
Column = Annotated[
    list[str] | None,
    Option(metavar="NAME=KIND", help="How to read a column, such as zip=category. Repeatable."),
]
Missing = Annotated[
    list[str] | None, Option(metavar="VALUE", help="A value that means missing, such as -999. Repeatable.")
]
NoHeader = Annotated[
    bool, Option("--no-header", help="The table has no header row. Its columns are named 1, 2, ...")
]
Group = Annotated[
    str | None,
    Option(
        metavar="COLUMN", help="Never split up rows that share this column's value, such as a patient ID."
    ),
]
Time = Annotated[
    str | None, Option(metavar="COLUMN", help="Split by this column, and test on the latest rows.")
]
Split = Annotated[
    str | None,
    Option(metavar="random", help="Split at random, ignoring duplicate rows, groups, time and classes."),
]
Optimizers = Annotated[
    str | None,
    Option(
        metavar="sgd,adam",
        help="The optimizers to compare: built-in names, `default`, `all`, a class in your own file "
        "(my.py:Mine), or a class in a package (torch.optim:RAdam).",
    ),
]
Rates = Annotated[
    str | None, Option(metavar="0.01,0.1", help="Try only these learning rates, instead of searching.")
]
Schedules = Annotated[
    str | None,
    Option(
        metavar="constant,cosine",
        help="The learning-rate schedules to try. The default is cosine decay with a warm-up.",
    ),
]
Trials = Annotated[
    int | None,
    Option(metavar="N", help="The number of tuning trials for each optimizer, run length and repeat."),
]
Quick = Annotated[
    bool, Option("--quick", help="Run a smaller sweep: 3 repeats of 12 trials, at one dataset size.")
]
Baseline = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The optimizer that speedups are relative to. The default is adam, or else the first.",
    ),
]
TargetLoss = Annotated[
    float | None,
    Option(metavar="LOSS", help="Count the steps to this validation loss. By default the baseline sets it."),
]
Seed = Annotated[int | None, Option(metavar="N", help="The random seed of the data splits and of every run.")]
Seeds = Annotated[
    int | None, Option(metavar="N", help="The number of independent repeats. More give narrower intervals.")
]
Sizes = Annotated[
    str | None, Option(metavar="N,N", help="The dataset sizes to try, in rows before the split.")
]
Steps = Annotated[int | None, Option(metavar="N", help="The length of the longest run, in steps.")]
Epochs = Annotated[int | None, Option(metavar="N", help="The length of the longest run, in epochs.")]
BatchSize = Annotated[int | None, Option(metavar="N", help="The number of rows in a minibatch.")]
Hidden = Annotated[
    str | None, Option(metavar="32,16", help="The widths of the hidden layers, or `none` for a linear model.")
]
Activation = Annotated[
    str | None,
    Option(metavar="NAME", help="The hidden layers' activation: tanh, relu, gelu, sigmoid or identity."),
]
Loss = Annotated[str | None, Option(metavar="NAME", help=f"The loss to minimise: {', '.join(LOSSES)}.")]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="The folder for the results. The default is inside fastgd-results."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the results that are in --out.")]
Jobs = Annotated[int, Option(metavar="N", help="The number of parallel workers, or -1 for one per core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]


def _parse_list(flag: str, text: str | None, convert: Callable[[str], Any], example: str) -> list[Any] | None:
    try:
        return None if text is None else [convert(part.strip()) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{flag} takes a list such as {example}; got {text!r}") from None


def _name_and_kind(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")  # the column's name may contain "=" too
    if not name:
        raise ValueError(f"--column takes NAME=KIND, such as zip=category; got {text!r}")
    return name, kind.strip()


def check_running(out: Path | None, overwrite: bool, jobs: int, scheduler: str | None) -> None:
    threads.check_jobs(jobs)
    if overwrite and out is None:
        raise ValueError("--overwrite needs --out, to say which folder to replace")
    if scheduler and jobs != -1:
        raise ValueError("--jobs does not apply with --scheduler, which uses the whole cluster")


def for_plan(
    *, optimizers: str | None, lr: str | None, schedules: str | None, sizes: str | None
) -> dict[str, Any]:
    """Parse these flags into keyword arguments of ``make_plan``."""
    return {
        "optimizers": _parse_list("--optimizers", optimizers, str, "sgd,adam"),
        "learning_rates": _parse_list("--lr", lr, float, "0.01,0.1"),
        "schedules": _parse_list("--schedules", schedules, str.lower, "constant,cosine"),
        "sizes": _parse_list("--sizes", sizes, int, "500,2000"),
    }


def for_table(*, drop: list[str] | None, column: list[str] | None, no_header: bool) -> dict[str, Any]:
    """Parse these flags into keyword arguments of ``fastgd.problem``."""
    return {
        # A quoted name may contain a comma, as in CSV.
        "drop": drop and [name for text in drop for name in next(csv.reader([text], skipinitialspace=True))],
        "columns": column and dict(map(_name_and_kind, column)),
        "header": False if no_header else None,
    }


def widths(hidden: str | None) -> list[int] | None:
    return [] if hidden in ("none", "0", "") else _parse_list("--hidden", hidden, int, "32,16")


def _number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)


def varied(texts: list[str] | None) -> dict[str, Any] | None:
    if not texts:
        return None
    text, *others = texts
    if others:
        raise ValueError("a sweep varies one thing, so give --vary once")
    name, _, values = text.partition("=")
    try:
        return {name: [_number(part.strip()) for part in values.split(",")]}
    except ValueError:
        raise ValueError(
            f"--vary takes a name and numbers, such as batch-size=8,32,128; got {text!r}"
        ) from None
