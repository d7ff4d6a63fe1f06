"""Rows of a figure that each hold one estimate."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from fastgd.plot._scales import Scale
from fastgd.plot._style import GREY, INK, SMALL, Style
from fastgd.plot._text import number

_BACKING = {"facecolor": "white", "linewidth": 0, "pad": 1}


def note(ax: Axes, position: int, text: str) -> None:
    """Words in the place of a row's estimate."""
    across = ax.get_yaxis_transform()
    ax.text(
        0.5, position, text, transform=across, ha="center", va="center", size=SMALL, c=GREY, bbox=_BACKING
    )


def interval(ax: Axes, position: int, ends: Any, scale: Scale, style: Style, filled: bool = True) -> None:
    """ends: the low end, the estimate and the high end."""
    if np.isnan(ends[1]):
        note(ax, position, "diverged")
    elif ends[1] > scale.high or (ends[1] < scale.low and not scale.log):
        note(ax, position, f"{number(float(f'{ends[1]:.3g}'))}, off the scale")
    else:
        face = style.color if filled else "white"
        look = style.line(linestyle="-", linewidth=2, markevery=[1], markersize=7, mfc=face, mew=1.3)
        ends = [ends[1]] * 3 if ends[0] <= 0 and ends[2] == np.inf else ends  # one repeat has no interval
        ax.plot(scale.clipped(ends), [position] * 3, **look)


def ratio_axis(ax: Axes, scale: Scale) -> None:
    """An x axis of ratios, with a line at 1."""
    ax.axvline(1, color=INK, linestyle=":", linewidth=1, zorder=1.9)
    scale.apply(ax, "x")
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{number(value)}×"))
