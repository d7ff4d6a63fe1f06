"""``fastgd speed``."""

from pathlib import Path
from typing import Annotated

from typer import Option


def speed(
    quick: Annotated[bool, Option("--quick", help="Time fewer sizes, with fewer repetitions.")] = False,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for speed.png and speed.csv.")] = Path(
        "fastgd-results"
    ),
) -> None:
    """Time the compiled kernels against plain NumPy."""
    from fastgd._core.files import check_folder
    from fastgd._core.spreadsheets import write_csv
    from fastgd.cli import terminal
    from fastgd.plot.speed import save_speeds
    from fastgd.speed import measure as speed

    check_folder("--out", out)
    out.mkdir(parents=True, exist_ok=True)
    with terminal.Display() as display:
        speeds = speed.measure(quick, on_step=display.stage)
    save_speeds(speeds.table, out / "speed.png")
    write_csv(speeds.table.merge(speeds.summary, on="case"), out / "speed.csv")
    terminal.show_speeds(speeds)
    terminal.say("", f"Wrote {out / 'speed.png'} and speed.csv.")
