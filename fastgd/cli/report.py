"""``fastgd report``."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import fastgd


def report(folder: Annotated[Path, Argument(metavar="DIR", help="The folder of a finished sweep.")]) -> None:
    """Draw a sweep's report again, from what is stored."""
    from fastgd.cli import terminal
    from fastgd.sweeps.folder import write_report

    terminal.say(f"Wrote {write_report(fastgd.load_sweep(folder).report, folder)}.")
