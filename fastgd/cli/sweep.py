"""``fastgd sweep``."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fastgd
from fastgd._core.losses import LOSSES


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


def sweep(
    problem: Annotated[
        str,
        Argument(
            metavar="[PROBLEM | FILE]",
            help="See `fastgd problems`; or a table: CSV, Excel, Parquet, ARFF, LIBSVM.",
        ),
    ] = "circles",
    target: Annotated[str | None, Option(metavar="COLUMN", help="The file's column to predict.")] = None,
    task: Annotated[str | None, Option(help="classification or regression; inferred by default.")] = None,
    drop: Annotated[list[str] | None, Option(metavar="A,B", help="Columns to leave out.")] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="NAME=KIND", help="How to read a column, such as zip=category. Repeatable."),
    ] = None,
    missing: Annotated[
        list[str] | None, Option(metavar="VALUE", help="A value that marks a gap. Repeatable.")
    ] = None,
    no_header: Annotated[
        bool, Option("--no-header", help="The columns have no names; they are called 1, 2...")
    ] = False,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep the rows of each subject on one side of the split.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Test on the rows that are latest by it.")
    ] = None,
    test: Annotated[
        Path | None, Option(metavar="FILE", exists=True, dir_okay=False, help="Your own test rows.")
    ] = None,
    split: Annotated[
        str | None, Option(metavar="random", help="Ignore copies, subjects, time and classes.")
    ] = None,
    optimizers: Annotated[str | None, Option(metavar="sgd,adam", help="Or `all`.")] = None,
    lr: Annotated[
        str | None, Option(metavar="0.01,0.1", help="By default, a grid that grows as needed.")
    ] = None,
    schedules: Annotated[str | None, Option(metavar="constant,cosine", help="By default, both.")] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="In place of the grid: quasirandom rates, momenta and so on.")
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="The optimizer that sets the target; by default, adam.")
    ] = None,
    target_loss: Annotated[float | None, Option(help="The validation loss to race to.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Moves the split and every run.")] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="Seeds that choose the settings.")] = None,
    sizes: Annotated[str | None, Option(metavar="N,N", help="Numbers of rows, before the split.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Or steps, for a function.")] = None,
    batch_size: Annotated[int | None, Option(metavar="N")] = None,
    hidden: Annotated[
        str | None, Option(metavar="32,16", help="Layer widths; `none` is a linear model.")
    ] = None,
    activation: Annotated[str | None, Option(help="tanh, relu, sigmoid or identity.")] = None,
    loss: Annotated[str | None, Option(help=f"One of {', '.join(LOSSES)}.")] = None,
    features: Annotated[int | None, Option(metavar="N", help="For least-squares: columns.")] = None,
    condition: Annotated[float | None, Option(help="For least-squares: the condition number.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="By default, a folder in fastgd-results.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the sweep that is in --out.")] = False,
    jobs: Annotated[int, Option(metavar="N", help="Threads; -1 is every core.")] = -1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
) -> None:
    """Tune the optimizers, race them, rank how they end, and write a report."""
    from fastgd._core import threads
    from fastgd.api import Sweep
    from fastgd.cli import terminal
    from fastgd.sweeps import cluster, folder
    from fastgd.sweeps.plan import make_plan
    from fastgd.sweeps.sweep import carry_out

    threads.check_jobs(jobs)
    if overwrite and out is None:
        raise ValueError("--overwrite needs --out, to say which folder to replace")
    if scheduler and jobs != -1:
        raise ValueError("--jobs does not apply with --scheduler, which uses the whole cluster")
    planned = {
        "optimizers": _listed("--optimizers", optimizers, str, "sgd,adam"),
        "learning_rates": _listed("--lr", lr, float, "0.01,0.1"),
        "schedules": _listed("--schedules", schedules, str.lower, "constant,cosine"),
        "sizes": _listed("--sizes", sizes, int, "500,2000"),
    }
    kinds = column and dict(map(_name_and_kind, column))
    widths = [] if hidden in ("none", "0", "") else _listed("--hidden", hidden, int, "32,16")
    # A name in quotes may hold a comma, as in CSV.
    dropped = drop and [name for text in drop for name in next(csv.reader([text], skipinitialspace=True))]
    with terminal.Display() as display, cluster.connected(scheduler):
        display.stage("Reading the data")
        found = fastgd.problem(
            problem, target, task=task, drop=dropped, columns=kinds, missing=missing,
            header=False if no_header else None, epochs=epochs, batch_size=batch_size, hidden=widths,
            activation=activation, loss=loss, features=features, condition=condition, seed=seed,
            group=group, time=time, test=test, split=split,
        )  # fmt: skip
        plan = make_plan(
            found, **planned, trials=trials, seeds=seeds, baseline=baseline, target_loss=target_loss
        )
        out = out or folder.default_folder(plan)
        store = folder.open_store(out, plan, overwrite)
        display.say(
            f"{found.name}: {found.description}", *terminal.reading_lines(found.readings), *plan.notes
        )
        result = Sweep.of(carry_out(plan, store, jobs, display))
        display.stage("Drawing the report")
        with store.owned():
            folder.check_replaceable(out / folder.REPORT_FILE)
            page = result.report(out / folder.REPORT_FILE)
    terminal.show_sweep(result)
    beside = "runs.csv, summary.csv and model.npz" if result.model else "runs.csv and summary.csv"
    terminal.say("", f"Wrote {page}, with {beside} beside it.")
