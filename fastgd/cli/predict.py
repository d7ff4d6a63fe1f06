"""``fastgd predict``."""

import io
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fastgd
from fastgd._core.text import printable


def predict(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder of a finished sweep.")],
    file: Annotated[Path, Argument(help="A table of new rows, with the same input columns as in the sweep.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The CSV file to write. The default is standard output.")
    ] = None,
    no_header: Annotated[bool, Option("--no-header", help="The table has no header row.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace --out if it exists.")] = False,
) -> None:
    """Predict new rows with the model from a sweep."""
    from fastgd._core.files import replacing
    from fastgd._core.spreadsheets import write_csv
    from fastgd.cli import terminal
    from fastgd.tabular.model import TableModel

    if out and out.exists() and not overwrite:
        raise ValueError(f"{out} exists; choose another name, or replace it with --overwrite")
    if out and out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv"):
        raise ValueError(f"--out is written as CSV, so {out.name} would be misnamed; use {out.stem}.csv")
    model = fastgd.load(folder)
    if not isinstance(model, TableModel):
        raise ValueError(f"the model in {folder} was not trained on a table; open it with fastgd.load")
    rows, notes = model.annotate(file, header=False if no_header else None)
    terminal.say(*notes, to_stderr=True)
    if out is None and sys.stdout.isatty():  # a terminal would obey control codes in the cells
        write_csv(rows, text := io.StringIO())
        print(*map(printable, text.getvalue().splitlines()), sep="\n")
    elif out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # whatever the system's own encoding is
            sys.stdout.reconfigure(encoding="utf-8")
        write_csv(rows, sys.stdout)
    else:
        with replacing(out) as draft:
            write_csv(rows, draft)
        terminal.say(f"Wrote {len(rows):,} rows to {out}.")
