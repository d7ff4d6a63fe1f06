"""The commands. Each imports what it needs as it runs, so that ``--help`` is quick."""

from typing import Annotated

import typer
from typer import Option

import fastgd
from fastgd.cli import difference, predict, problems, report, speed, suite, sweep

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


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
    """Which optimizer, at what learning rate? Start with `fastgd sweep`."""


for command in (
    sweep.sweep, suite.suite, problems.problems, report.report, predict.predict, difference.difference,
    speed.speed,
):  # fmt: skip
    app.command()(command)
