"""The commands. Each imports what it needs as it runs, so that ``--help`` is quick."""

import csv
import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import fastgd
from fastgd._core.text import printable

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

Folder = Annotated[Path, Argument(metavar="DIR", help="The folder of a finished sweep.")]


def _listed(flag: str, text: str | None, convert: Callable[[str], Any], example: str) -> list[Any] | None:
    try:
        return None if text is None else [convert(part.strip()) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{flag} takes a list such as {example}; got {text!r}") from None


def _version(asked: bool) -> None:
    if asked:
        print(f"fastgd {fastgd.__version__}")
        raise typer.Exit


@app.callback()
def _fastgd(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Which optimizer, at what rate? Start with `fastgd sweep`."""


@app.command()
def sweep(
    problem: Annotated[
        str,
        Argument(
            metavar="[PROBLEM | FILE]", help="See `fastgd problems`; or a CSV, TSV, Excel or Parquet file."
        ),
    ] = "circles",
    target: Annotated[str | None, Option(metavar="COLUMN", help="The file's column to predict.")] = None,
    task: Annotated[str | None, Option(help="classification or regression; inferred by default.")] = None,
    drop: Annotated[list[str] | None, Option(metavar="A,B", help="Columns to leave out.")] = None,
    optimizers: Annotated[str | None, Option(metavar="sgd,adam", help="Or `all`.")] = None,
    lr: Annotated[
        str | None, Option(metavar="0.01,0.1", help="By default, a grid that grows as needed.")
    ] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="Seeds that choose each rate.")] = None,
    sizes: Annotated[str | None, Option(metavar="N,N", help="Numbers of rows, before the split.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Or steps, for a function.")] = None,
    batch_size: Annotated[int | None, Option(metavar="N")] = None,
    hidden: Annotated[
        str | None, Option(metavar="32,16", help="Layer widths; `none` is a linear model.")
    ] = None,
    activation: Annotated[str | None, Option(help="tanh, relu, sigmoid or identity.")] = None,
    features: Annotated[int | None, Option(metavar="N", help="For least-squares: columns.")] = None,
    condition: Annotated[float | None, Option(help="For least-squares: the condition number.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="By default, a folder in fastgd-results.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the sweep that is in --out.")] = False,
    jobs: Annotated[int, Option(metavar="N", help="Threads; -1 is every core.")] = -1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
) -> None:
    """Find each optimizer's best rate, compare them, and write a report."""
    from fastgd._core import threads
    from fastgd.cli import terminal
    from fastgd.sweeps import cluster, folder
    from fastgd.sweeps.plan import make_plan
    from fastgd.sweeps.sweep import carry_out

    threads.check_jobs(jobs)
    if overwrite and out is None:
        raise ValueError("--overwrite needs --out, to say which folder to replace")
    if scheduler and jobs != -1:
        raise ValueError("--jobs does not apply with --scheduler, which uses the whole cluster")
    names, rates = (
        _listed("--optimizers", optimizers, str, "sgd,adam"),
        _listed("--lr", lr, float, "0.01,0.1"),
    )
    counts = _listed("--sizes", sizes, int, "500,2000")
    widths = [] if hidden in ("none", "0", "") else _listed("--hidden", hidden, int, "32,16")
    # A name in quotes may hold a comma, as in CSV.
    dropped = drop and [name for text in drop for name in next(csv.reader([text], skipinitialspace=True))]
    with terminal.Display() as display, cluster.connected(scheduler):
        display.stage("Reading the data")
        found = fastgd.problem(
            problem, target, task=task, drop=dropped, epochs=epochs, batch_size=batch_size,
            hidden=widths, activation=activation, features=features, condition=condition,
        )  # fmt: skip
        plan = make_plan(found, names, rates, counts, seeds)
        out = out or folder.default_folder(plan)
        store = folder.open_store(out, plan, overwrite)
        display.say(f"{found.name}: {found.description}", *found.notes)
        result = carry_out(plan, store, jobs, display)
        display.stage("Fitting the winner, and timing the NumPy twins")
        folder.write_results(result, out)
        display.stage("Drawing the report")
        page = result.report(out / folder.REPORT_FILE)
    terminal.show_sweep(result)
    beside = "runs.csv, summary.csv and model.npz" if result.model else "runs.csv and summary.csv"
    terminal.say("", f"Wrote {page}, with {beside} beside it.")


@app.command()
def problems() -> None:
    """List the built-in problems."""
    from fastgd.problems import DESCRIPTIONS

    for name, description in DESCRIPTIONS.items():
        print(f"{name:15}{description}")


@app.command()
def report(folder: Folder) -> None:
    """Draw a sweep's report again, from what is stored."""
    from fastgd.cli import terminal
    from fastgd.sweeps.folder import REPORT_FILE, read_results

    terminal.say(f"Wrote {read_results(folder).report(folder / REPORT_FILE)}.")


@app.command()
def predict(
    folder: Folder,
    file: Annotated[Path, Argument(help="New rows, with the columns that the sweep had.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV file; by default, standard output.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace --out if it exists.")] = False,
) -> None:
    """Apply a sweep's winning model, and write the rows with their predictions."""
    from fastgd._core.files import replacing
    from fastgd.cli import terminal
    from fastgd.tables import write_csv
    from fastgd.tables.model import TableModel

    if out and out.exists() and not overwrite:
        raise ValueError(f"{out} exists; choose another name, or replace it with --overwrite")
    if out and out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv"):
        raise ValueError(f"--out is written as CSV, so {out.name} would be misnamed; use {out.stem}.csv")
    model = fastgd.load(folder)
    if not isinstance(model, TableModel):
        raise ValueError(f"the model in {folder} was not trained on a table; open it with fastgd.load")
    rows, notes = model.annotate(file)
    terminal.say(*notes, to_stderr=True)
    if out is None and sys.stdout.isatty():  # a terminal would obey control codes in the cells
        write_csv(rows, text := io.StringIO())
        print(*map(printable, text.getvalue().splitlines()), sep="\n")
    elif out is None:
        write_csv(rows, sys.stdout)
    else:
        with replacing(out) as draft:
            write_csv(rows, draft)
        terminal.say(f"Wrote {len(rows):,} rows to {out}.")


@app.command()
def speed(
    quick: Annotated[bool, Option("--quick", help="Fewer sizes and rounds.")] = False,
    out: Annotated[Path, Option(metavar="DIR", help="For speed.png and speed.csv.")] = Path("fastgd-results"),
) -> None:
    """Measure the kernels beside their NumPy twins on this machine."""
    from fastgd._core.files import check_folder
    from fastgd.cli import terminal
    from fastgd.plot.speed import save_speeds
    from fastgd.speed import measure as speed
    from fastgd.tables import write_csv

    check_folder("--out", out)
    out.mkdir(parents=True, exist_ok=True)
    with terminal.Display() as display:
        speeds = speed.measure(quick, on_step=display.stage)
    save_speeds(speeds.table, out / "speed.png")
    write_csv(speeds.table.merge(speeds.summary, on="case"), out / "speed.csv")
    terminal.show_speeds(speeds)
    terminal.say("", f"Wrote {out / 'speed.png'} and speed.csv.")
