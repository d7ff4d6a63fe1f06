"""What all figures share: their axes, and a legend that covers no data."""

import weakref
from collections.abc import Mapping
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from fastgd.plot._style import GREY, PALE
from fastgd.plot._text import literal

SIZE = (4.6, 3.1)  # inches; at the width of a phone the text is still legible
SMALL = 9.0  # points
_LEGEND_WIDTH, _LETTER, _KEY, _LEGEND_ROW = 275, 5.4, 33, 12.5  # points
_ours: weakref.WeakSet[Any] = weakref.WeakSet()


def own_axes(figure: Figure, projection: str | None = None) -> Any:
    """Axes that fill a figure, which may then grow to fit what is drawn."""
    _ours.add(figure)
    return figure.add_subplot(projection=projection)


def axes(ax: Any, xlabel: str, ylabel: str, grid: Any = "both", projection: str | None = None) -> Any:
    if ax is None:
        from matplotlib import pyplot  # which picks a backend, so only those who need it load it

        ax = own_axes(pyplot.figure(figsize=SIZE, layout="constrained"), projection)
    elif projection and ax.name != projection:
        raise ValueError(f'ax must be made with projection="{projection}"')
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.tick_params(labelsize=SMALL, color=GREY)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(GREY)
    if grid:
        ax.grid(axis=grid, color=PALE)
    return ax


def grow(ax: Any, points: float) -> None:
    """Make the figure taller, unless it is the caller's."""
    if ax.figure in _ours:
        ax.figure.set_figheight(ax.figure.get_figheight() + points / 72)


def name_rows(ax: Any, labels: list[str], pitch: float) -> None:
    """One row for each label, from the top, ``pitch`` points apart."""
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    grow(ax, max(len(labels), 2) * pitch - 180)


def key(**look: Any) -> Line2D:
    """A legend's entry for something that several artists show."""
    plain: dict[str, Any] = {"color": GREY, "linestyle": "", "markersize": 6}
    return Line2D([], [], **plain | look)


def legend(ax: Any, *groups: Mapping[Any, Artist], drop: float = 34) -> None:
    """Below the axes, ``drop`` points down."""
    entries = [(literal(label), handle) for group in groups for label, handle in group.items()]
    if not entries:
        return
    labels, handles = zip(*entries, strict=True)

    def width(columns: int) -> float:
        rows = -(-len(labels) // columns)
        return sum(_KEY + _LETTER * max(map(len, labels[i : i + rows])) for i in range(0, len(labels), rows))

    columns = next((count for count in (3, 2) if width(count) <= _LEGEND_WIDTH), 1)
    rows = -(-len(labels) // columns)
    below = ax.transAxes + ScaledTranslation(0, -drop / 72, ax.figure.dpi_scale_trans)
    ax.legend(
        handles, labels, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below,
        ncols=-(-len(labels) // rows), frameon=False, fontsize=SMALL, borderaxespad=0, borderpad=0,
        columnspacing=1.1, handletextpad=0.5, labelspacing=0.35,
    )  # fmt: skip
    grow(ax, rows * _LEGEND_ROW)
