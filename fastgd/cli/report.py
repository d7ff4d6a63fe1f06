"""``fastgd report``."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import fastgd


def report(folder: Annotated[Path, Argument(metavar="DIR", help="The folder of a finished sweep.")]) -> None:
    """Rebuild a sweep's report from its stored results."""
    from fastgd.cli import terminal
    from fastgd.sweeps.folder import REPORT_FILE, check_replaceable

    sweep = fastgd.load_sweep(folder)
    check_replaceable(folder / REPORT_FILE)
    terminal.say(f"Wrote {sweep.report(folder / REPORT_FILE)}.")
