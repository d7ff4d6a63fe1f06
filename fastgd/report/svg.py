"""Draw a figure as SVG that can stand inside a page."""

import io
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

from fastgd.plot._canvas import SIZE, own_axes
from fastgd.plot._text import any_glyph

TILE = (2.3, 2.3)  # inches; two of these fit across a phone
# Text stays text: it is smaller than outlines, can be searched, and the browser has more fonts.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "fastgd"}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


class Chart(NamedTuple):
    title: str
    caption: str
    panels: list[Markup]


def _compact(svg: str) -> str:
    """Without what only a file needs. Users' text holds no "<", so none of these patterns can touch it."""
    svg = re.sub(r"(?s)^.*?<svg .*?(viewBox=\"[^\"]*\").*?</defs>", r"<svg \1>", svg, count=1)
    svg = re.sub(r"<g id=\"[^\"]*\"", "<g", svg)  # every figure would repeat these
    svg = re.sub(r"<path [^>]*>", lambda tag: re.sub(r"(\.\d\d)\d+|(\s)\s+", r"\1\2", tag[0]), svg)
    return re.sub(r">\s+<", "><", svg)


def drawn(
    draw: Callable[..., Any],
    *data: Any,
    inches: tuple[float, float] = SIZE,
    projection: str | None = None,
    **options: Any,
) -> Markup:
    """Call ``draw(*data, ax, **options)``, whatever the user's matplotlib settings are."""
    with matplotlib.style.context(["default", _SETTINGS]), any_glyph():
        figure, file = Figure(inches, layout="constrained"), io.StringIO()
        draw(*data, own_axes(figure, projection), **options)
        figure.savefig(file, format="svg", dpi=170, metadata=_NO_METADATA)
    return Markup(_compact(file.getvalue()))


def chart(title: str, caption: str, draw: Callable[..., Any], *data: Any, **options: Any) -> Chart:
    return Chart(title, caption, [drawn(draw, *data, **options)])
