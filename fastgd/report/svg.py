"""Draw a figure as SVG, to stand in a page and as a file of its own."""

import base64
import io
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from fastgd.plot._canvas import own_axes
from fastgd.plot._text import any_glyph

SETTINGS: Any = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"} | {
    "svg.fonttype": "none",  # text stays text: it is smaller, can be searched, and a browser has more fonts
    "svg.hashsalt": "fastgd",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],  # Verdana is as wide, and more common
}
_SURPLUS = re.compile(r"(?<=\.\d\d)\d+|(?<=\s)\s+")  # digits past the hundredth of a point, and spaces
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


class Chart(NamedTuple):
    """A figure of a page."""

    title: str
    caption: str
    svg: str  # a whole file

    @property
    def inline(self) -> Markup:
        """The SVG without its fixed size, namespaces and style sheet, which would apply to the whole page."""
        return Markup(re.sub(r'(?s)^<svg .*?(viewBox="[^"]*").*?</defs>', r"<svg \1>", self.svg, count=1))

    @property
    def file_name(self) -> str:
        return "-".join(re.findall(r"\w+", self.title.lower())) + ".svg"

    @property
    def url(self) -> str:
        return data_url("image/svg+xml", self.svg.encode())


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _compact(svg: str) -> str:
    """Drop ids and surplus digits. In users' text "<" is escaped, so these patterns can't match it."""
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])  # every figure would repeat these
    svg = re.sub(r"<(?:path|use) [^>]*>", lambda tag: _SURPLUS.sub("", tag[0]), svg)
    return re.sub(r">\s+<", "><", svg)


def chart(
    title: str,
    caption: str,
    draw: Callable[..., Any],
    *data: Any,
    projection: str | None = None,
    **options: Any,
) -> Chart:
    """Call ``draw(*data, ax, **options)``, whatever the user's matplotlib settings are."""
    changes = {name: value for name, value in SETTINGS.items() if matplotlib.rcParams[name] != value}
    with matplotlib.rc_context(changes), any_glyph():
        figure, file = Figure(), io.StringIO()
        draw(*data, own_axes(figure, projection), **options)
        figure.savefig(file, format="svg", metadata=_NO_METADATA)
    return Chart(title, caption, _compact(file.getvalue()))
