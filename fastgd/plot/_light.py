"""Stand-ins for matplotlib's axis and legend, for figures that are drawn once, with fixed margins.

Matplotlib makes five artists for each tick, and lays a legend out several times over. In a report's small
figures, that is half the cost of drawing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import IdentityTransform

from fastgd.plot._style import GREY, PALE, SMALL

_GAP, _TICK = 3.5, 3.5  # points
KEY_WIDTH, LEGEND_ROW = 33, 12.5


class _Pen:
    """One line and one text, moved to wherever the next is drawn. Places are in the figure's pixels."""

    def __init__(self, figure: Any, renderer: Any) -> None:
        self.renderer, self.point = renderer, renderer.points_to_pixels(1)
        self._line, self._text = Line2D([], [], linewidth=0.8), Text(size=SMALL)
        for artist in (self._line, self._text):
            artist.set_figure(figure)

    def line(self, x: Any, y: Any, like: Line2D | None = None, colour: str = GREY) -> None:
        if like is None:
            self._line.set_color(colour)
        else:
            self._line.update_from(like)
        self._line.set_transform(IdentityTransform())
        self._line.set_clip_on(False)
        self._line.set_markevery([1])
        self._line.set_data(x, y)
        self._line.draw(self.renderer)

    def text(self, x: float, y: float, text: str, across: Any, up: Any, rotation: float = 0) -> None:
        self._text.set_position((x, y))
        self._text.set_text(text)
        self._text.set_horizontalalignment(across)
        self._text.set_verticalalignment(up)
        self._text.set_rotation(rotation)
        self._text.set_rotation_mode("anchor")
        self._text.draw(self.renderer)


class LightAxes(Artist):
    """Draws the grid, ticks and labels that the axes' own x and y axis would, and hides those."""

    zorder = 0.5

    def __init__(self, ax: Any, grid: str | None) -> None:
        super().__init__()
        self.ax, self.grid = ax, grid
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_visible(False)

    def draw(self, renderer: Any) -> None:
        pen = _Pen(self.ax.figure, renderer)
        for index, axis in enumerate((self.ax.xaxis, self.ax.yaxis)):
            self._draw_ticks(pen, axis, index)
            axis.label.draw(renderer)

    def _draw_ticks(self, pen: _Pen, axis: Any, index: int) -> None:
        values, tick, box = np.asarray(axis.get_majorticklocs(), float), axis.majorTicks[0], self.ax.bbox
        labels = axis.get_major_formatter().format_ticks(values)
        places = self.ax.transData.transform(np.c_[values, values])[:, index]
        (first, last), (near, far) = box.get_points().T[[index, 1 - index]]
        shown = (first - 0.1 <= places) & (places <= last + 0.1)
        length = _TICK * pen.point if tick.tick1line.get_markersize() else 0

        def strokes(start: float, end: float, colour: str) -> None:
            along, across = np.repeat(places[shown], 3), np.tile([start, end, np.nan], shown.sum())
            x, y = (across, along) if index else (along, across)
            pen.line(x, y, colour=colour)

        if self.grid in ("both", "xy"[index]):
            strokes(near, far, PALE)
        if length:
            strokes(near - length, near, GREY)
        outside, above = near - length - _GAP * pen.point, far + _GAP * pen.point
        for place, label in zip(places[shown], np.array(labels)[shown], strict=True):
            if tick.label2.get_visible() and tick.label2.get_rotation():
                pen.text(place, above, label, "left", "center", rotation=90)
            elif tick.label2.get_visible():
                pen.text(place, above, label, "center", "bottom")
            elif tick.label1.get_visible() and index:
                pen.text(outside, place, label, "right", "center_baseline")
            elif tick.label1.get_visible():
                pen.text(place, outside, label, "center", "top")


class LightLegend(Artist):
    """Columns of (line, label), centred on the figure, from ``drop`` points below the axes."""

    def __init__(
        self, ax: Any, columns: Sequence[Sequence[Any]], widths: Sequence[float], drop: float
    ) -> None:
        super().__init__()
        self.ax, self.columns, self.widths, self.drop = ax, columns, widths, drop

    def draw(self, renderer: Any) -> None:
        pen = _Pen(self.ax.figure, renderer)
        left = (self.ax.figure.bbox.width - sum(self.widths) * pen.point) / 2
        for column, width in zip(self.columns, self.widths, strict=True):
            for row, (line, label) in enumerate(column):
                y = self.ax.bbox.y0 - (self.drop + (row + 0.5) * LEGEND_ROW) * pen.point
                pen.line(left + np.array([5, 14, 23]) * pen.point, [y] * 3, like=line)
                pen.text(left + 27 * pen.point, y, label, "left", "center_baseline")
            left += width * pen.point
