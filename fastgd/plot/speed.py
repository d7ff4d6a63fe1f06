"""The picture of ``fastgd speed``."""

from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from fastgd.plot._style import MARKERS, SERIES


def save_speeds(table: Any, path: str | Path) -> None:
    """Write a PNG of speedup by size, with a line for each case and a band for its quartiles."""
    figure = Figure(figsize=(9.5, 5), dpi=150, layout="constrained")
    axes = figure.subplots()
    cases = table.groupby("case", sort=False)
    for (name, rows), colour, marker in zip(cases, cycle(SERIES), cycle(MARKERS)):
        axes.plot(rows["size"], rows.speedup, color=colour, marker=marker, label=name)
        axes.fill_between(rows["size"], rows.low, rows.high, color=colour, alpha=0.15, linewidth=0)
    axes.axhline(1, color="grey", linestyle="--", linewidth=1, label="as fast as NumPy")
    axes.set(xscale="log", yscale="log", title="Kernels beside their NumPy twins, warm, on one thread")
    axes.set(xlabel="size (rows; for a descent, steps or starts)", ylabel="speedup (median and quartiles)")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.minorticks_off()
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, format="png")
