"""The flags that ``sweep`` and ``suite`` share, and how their text is read."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from fastgd._core import threads
from fastgd._core.losses import LOSSES

Target = Annotated[str | None, Option(metavar="COLUMN", help="The file's column to predict.")]
Task = Annotated[
    str | None, Option(help="classification or regression, inferred by default; or language, for a text.")
]
Drop = Annotated[list[str] | None, Option(metavar="A,B", help="Columns to leave out.")]
Column = Annotated[
    list[str] | None,
    Option(metavar="NAME=KIND", help="How to read a column, such as zip=category. Repeatable."),
]
Missing = Annotated[list[str] | None, Option(metavar="VALUE", help="A value that marks a gap. Repeatable.")]
NoHeader = Annotated[bool, Option("--no-header", help="The columns have no names; they are called 1, 2...")]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="Keep the rows of each subject on one side of the split.")
]
Time = Annotated[str | None, Option(metavar="COLUMN", help="Test on the rows that are latest by it.")]
Split = Annotated[str | None, Option(metavar="random", help="Ignore copies, subjects, time and classes.")]
Optimizers = Annotated[
    str | None,
    Option(
        metavar="sgd,adam",
        help="Or `default` or `all`; my.py:Mine is your own, and torch.optim:RAdam a package's.",
    ),
]
Rates = Annotated[str | None, Option(metavar="0.01,0.1", help="The only rates to try.")]
Schedules = Annotated[
    str | None, Option(metavar="constant,cosine", help="By default cosine, with a warm-up.")
]
Trials = Annotated[
    int | None, Option(metavar="N", help="The tuning budget, for each optimizer, run length and repeat.")
]
Quick = Annotated[
    bool, Option("--quick", help="A smaller study: 3 repeats of 12 trials for all alike, at one size.")
]
Baseline = Annotated[
    str | None, Option(metavar="NAME", help="The optimizer that sets the target; by default, adam.")
]
TargetLoss = Annotated[float | None, Option(help="The validation loss to count steps to.")]
Seed = Annotated[int | None, Option(metavar="N", help="Moves the split and every run.")]
Seeds = Annotated[int | None, Option(metavar="N", help="Independent repeats of the whole study.")]
Sizes = Annotated[str | None, Option(metavar="N,N", help="Numbers of rows, before the split.")]
Steps = Annotated[int | None, Option(metavar="N", help="The length of the longest run.")]
Epochs = Annotated[int | None, Option(metavar="N", help="In place of --steps.")]
BatchSize = Annotated[int | None, Option(metavar="N")]
Hidden = Annotated[str | None, Option(metavar="32,16", help="Layer widths; `none` is a linear model.")]
Activation = Annotated[str | None, Option(help="tanh, relu, gelu, sigmoid or identity.")]
Loss = Annotated[str | None, Option(help=f"One of {', '.join(LOSSES)}.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="By default, a folder in fastgd-results.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the results that are in --out.")]
Jobs = Annotated[int, Option(metavar="N", help="Workers; -1 is every core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


def _listed(flag: str, text: str | None, convert: Callable[[str], Any], example: str) -> list[Any] | None:
    try:
        return None if text is None else [convert(part.strip()) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{flag} takes a list such as {example}; got {text!r}") from None


def _name_and_kind(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")  # the name may hold one too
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
    """As arguments of ``make_plan``."""
    return {
        "optimizers": _listed("--optimizers", optimizers, str, "sgd,adam"),
        "learning_rates": _listed("--lr", lr, float, "0.01,0.1"),
        "schedules": _listed("--schedules", schedules, str.lower, "constant,cosine"),
        "sizes": _listed("--sizes", sizes, int, "500,2000"),
    }


def for_table(*, drop: list[str] | None, column: list[str] | None, no_header: bool) -> dict[str, Any]:
    """As arguments of ``fastgd.problem``."""
    return {
        # A name in quotes may hold a comma, as in CSV.
        "drop": drop and [name for text in drop for name in next(csv.reader([text], skipinitialspace=True))],
        "columns": column and dict(map(_name_and_kind, column)),
        "header": False if no_header else None,
    }


def widths(hidden: str | None) -> list[int] | None:
    return [] if hidden in ("none", "0", "") else _listed("--hidden", hidden, int, "32,16")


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
