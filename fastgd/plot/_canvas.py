"""What all figures share: their axes, small panels, and a legend that covers no data.

Lengths are in points. A layout engine draws a figure twice, so the figures of a report have none: they
start with fixed margins, and whatever needs more space asks for it with ``make_space``.
"""

import math
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedFormatter, FixedLocator
from matplotlib.transforms import blended_transform_factory, offset_copy

from fastgd.plot._style import FAINT, GREY, PALE, SMALL, Style
from fastgd.plot._text import literals, width

MOST_LINES = 6  # in one panel; more would hide each other
_WIDTH, _HEIGHT = 332, 224  # at the width of a phone the text is still legible
_LEFT, _RIGHT, _BELOW, _ABOVE = 60, 12, 36, 8
_PLOT_HEIGHT = _HEIGHT - _BELOW - _ABOVE
_LEGEND_WIDTH, _KEY_WIDTH, _LEGEND_ROW = 290, 33, 12.5
_PANELS_ACROSS = 3
_LEAST_ROW_HEIGHT = 13
_ours: weakref.WeakSet[Any] = weakref.WeakSet()  # the figures that we made, and so may resize
_legends: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()  # each one's entries and height
Keys = Mapping[Any, Line2D]  # a legend's entries, by label


def own_axes(figure: Figure, projection: str | None = None) -> Any:
    """Axes that fill a figure, which may then grow to fit what is drawn."""
    _ours.add(figure)
    figure.set_size_inches(_WIDTH / 72, _HEIGHT / 72)
    if figure.get_layout_engine() is None:
        figure.subplots_adjust(_LEFT / _WIDTH, _BELOW / _HEIGHT, 1 - _RIGHT / _WIDTH, 1 - _ABOVE / _HEIGHT)
    return figure.add_subplot(projection=projection)


def _has_fixed_margins(ax: Any) -> bool:
    return ax.figure in _ours and ax.figure.get_layout_engine() is None


def _place_labels(ax: Any, left: float | None = None, below: float | None = None) -> None:
    """Put the axis labels at fixed distances. Matplotlib would measure every tick label to place them."""
    if left is not None:
        ax.yaxis.set_label_coords(0, 0.5, offset_copy(ax.transAxes, ax.figure, x=-left, units="points"))
    if below is not None:
        ax.xaxis.set_label_coords(0.5, 0, offset_copy(ax.transAxes, ax.figure, y=-below, units="points"))


def _style_axes(ax: Any, grid: str | None) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(GREY)
    ax.set_axisbelow(True)
    ax.tick_params(labelsize=SMALL, color=GREY)
    if grid:
        ax.grid(axis=grid, color=PALE)


def axes(ax: Any, xlabel: str, ylabel: str, grid: str | None = "both", projection: str | None = None) -> Any:
    """The caller's axes, or else those of a new pyplot figure, labelled."""
    if ax is None:
        from matplotlib import pyplot  # which picks a backend, so only those who need it load it

        ax = own_axes(pyplot.figure(layout="constrained"), projection)
    elif projection and ax.name != projection:
        raise ValueError(f'ax must be made with projection="{projection}"')
    ax.set_xlabel(xlabel)
    ax.set_ylabel(ylabel)
    _style_axes(ax, grid)
    if _has_fixed_margins(ax) and not projection:
        _place_labels(ax, _LEFT - 14, 21)
        ax.set_title("", y=1)  # a title with no place of its own is placed by measuring everything
    return ax


def make_space(
    ax: Any, *, inside: float = 0, above: float = 0, below: float = 0, left: float = 0, right: float = 0
) -> None:
    """Make the axes taller or their margins wider, unless the figure is the caller's."""
    figure = ax.figure
    if figure not in _ours:
        return
    before, margins = 72 * figure.get_figheight(), figure.subplotpars
    after = before + inside + above + below
    figure.set_figheight(after / 72)
    if _has_fixed_margins(ax):
        figure.subplots_adjust(
            left=margins.left + left / _WIDTH,
            right=margins.right - right / _WIDTH,
            bottom=(margins.bottom * before + below) / after,
            top=1 - ((1 - margins.top) * before + above) / after,
        )


def label_ticks(axis: Any, places: Any, labels: Sequence[str] | None = None) -> None:
    """A faster ``set_ticks``: it does not create the artists of every tick at once."""
    axis.set_major_locator(FixedLocator(places))
    if labels is not None:
        axis.set_major_formatter(FixedFormatter(labels))


def name_rows(ax: Any, labels: list[str], pitch: float | None = None) -> None:
    """Label one row for each label, from the top. Rows are ``pitch`` apart, or closer if there are many."""
    label_ticks(ax.yaxis, range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    widest = SMALL * max(map(width, labels)) + 8
    make_space(ax, left=widest + (16 if ax.get_ylabel() else 0) - _LEFT)
    if pitch:
        make_space(
            ax,
            inside=max(min(len(labels) * pitch, _PLOT_HEIGHT), 2 * pitch, len(labels) * _LEAST_ROW_HEIGHT)
            - _PLOT_HEIGHT,
        )
    if _has_fixed_margins(ax):
        _place_labels(ax, left=widest + 2)


def name_columns(ax: Any, labels: list[str]) -> None:
    """One column for each label, along the top. The labels are rotated if they would touch."""
    widest = SMALL * max(map(width, labels))
    upright = (widest + 4) * len(labels) > _WIDTH - widest - 40
    ax.xaxis.tick_top()
    label_ticks(ax.xaxis, range(len(labels)), labels)
    ax.set_xlim(-0.5, len(labels) - 0.5)
    ax.tick_params(axis="x", length=0, labelrotation=90 if upright else 0)
    make_space(ax, above=widest if upright else SMALL, below=_ABOVE - _BELOW + (16 if ax.get_xlabel() else 0))
    if _has_fixed_margins(ax):
        _place_labels(ax, below=6)


def grid_of(ax: Any, names: Sequence[str], grid: str | None = "both", pitch: float = 74) -> list[Axes]:
    """Fill ``ax`` with a small titled panel for each name. They must all get the same limits."""
    across = min(len(names), _PANELS_ACROSS)
    rows, gap, made = math.ceil(len(names) / across), 0.04, []
    ax.set_frame_on(False)
    for axis in (ax.xaxis, ax.yaxis):
        label_ticks(axis, [])
    _place_labels(ax, _LEFT - 14, 21)
    make_space(ax, inside=rows * pitch - _PLOT_HEIGHT)
    for position, title in enumerate(literals(names, 17)):
        row, column = divmod(position, across)
        step = (1 + gap) / across
        panel = ax.inset_axes([column * step, 1 - (row + 1) / rows, step - gap, (1 - 17 / pitch) / rows])
        _style_axes(panel, grid)
        _place_labels(panel, 0, 0)
        panel.tick_params(labelleft=column == 0, labelbottom=position + across >= len(names), length=0)
        panel.set_title(title, size=SMALL, y=1, pad=3)
        made.append(panel)
    return made


class Panel(NamedTuple):
    ax: Axes
    looks: Mapping[str, Style]  # what to draw there, by name


def panels(
    ax: Axes, looks: Mapping[str, Style], reference: str | None = None, grid: str | None = "both"
) -> tuple[list[Panel], Keys]:
    """Where to draw each name, and the legend's entries for them.

    A few share ``ax``. Many get a small panel each, with ``reference`` faintly behind.
    """
    if len(looks) <= MOST_LINES:
        return [Panel(ax, looks)], keys_of(looks)
    behind = {name: FAINT for name in looks if name == reference}
    alone = [behind | {name: style._replace(linestyle="-")} for name, style in looks.items()]
    return list(map(Panel, grid_of(ax, list(looks), grid), alone)), keys_of(behind)


def key(**look: Any) -> Line2D:
    """A legend entry that is not tied to any one drawn line."""
    plain: dict[str, Any] = {"color": GREY, "linestyle": "", "markersize": 6}
    return Line2D([], [], **plain | look)


def keys_of(looks: Mapping[str, Style]) -> Keys:
    return {name: key(**style.line()) for name, style in looks.items()}


def _detached(line: Line2D) -> Line2D:
    """A copy that does not refer to the figure, which would keep the figure alive."""
    looks = ("color", "linestyle", "linewidth", "alpha", "marker", "markersize", "markerfacecolor")
    return key(**{name: getattr(line, f"get_{name}")() for name in looks})


def colours_on(ax: Any) -> set[Any]:
    """The colours that earlier drawings have used on these axes."""
    return {line.get_color() for line in ax.lines if isinstance(line.get_color(), str)}


def legend(ax: Any, *groups: Keys, drop: float = _BELOW) -> None:
    """Put a legend ``drop`` below the axes, in as many columns as fit. It keeps an earlier call's entries."""
    earlier, earlier_height = _legends.get(ax.get_legend() or ax, ([], 0))
    added = [entry for group in groups for entry in group.items()]
    distinct = {(label, str(line.get_color())): (label, line) for label, line in [*earlier, *added]}
    if not distinct:
        return
    names, handles = zip(*distinct.values(), strict=True)
    labels = literals(names)
    entries = list(zip(handles, labels, strict=True))
    room = _LEGEND_WIDTH
    if ax.figure not in _ours:  # the caller's axes may be one of several narrow panels
        room = min(room, 72 * ax.bbox.width / ax.figure.dpi + _LEFT / 2)
    for count in (3, 2, 1):
        rows = math.ceil(len(entries) / count)
        columns = [entries[first : first + rows] for first in range(0, len(entries), rows)]
        widths = [_KEY_WIDTH + SMALL * max(width(label) for _, label in column) for column in columns]
        if sum(widths) <= room:
            break
    # With fixed margins, it is centred on the figure, whose whole width it may need.
    across = ax.figure.transFigure if _has_fixed_margins(ax) else ax.transAxes
    below = offset_copy(blended_transform_factory(across, ax.transAxes), ax.figure, y=-drop, units="points")
    box = ax.legend(
        handles, [" "] * len(labels), loc="upper center", bbox_to_anchor=(0.5, 0), ncols=len(columns),
        bbox_transform=below, fontsize=SMALL, borderaxespad=0, borderpad=0, columnspacing=1.1,
        handletextpad=0.5, labelspacing=0.35, frameon=False,
    )  # fmt: skip
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)  # only now, since matplotlib 3.9 drops a label that begins with "_"
    height = rows * _LEGEND_ROW + 2
    make_space(ax, below=height - earlier_height)
    _legends[box] = [(name, _detached(line)) for name, line in distinct.values()], height
