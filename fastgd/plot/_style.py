"""One colour, line style and marker for each optimizer, in every figure."""

import zlib
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

# Okabe and Ito's colours, then Paul Tol's. Both sets were chosen for colour-blind readers.
BLUE, ORANGE, GREEN, RED, SKY, PINK = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7"
INDIGO, WINE, OLIVE, TEAL = "#332288", "#882255", "#999933", "#44aa99"
INK, GREY, PALE = "#1b1f24", "#6b7280", "#eceef1"
SERIES = (INDIGO, ORANGE, TEAL, WINE, SKY, OLIVE, RED, PINK, BLUE, GREEN)  # for classes, lines and the like
SMALL = 9.0  # points, for ticks and legends
MARKERS = "o^sDvPX<>p"


class Style(NamedTuple):
    color: str
    linestyle: Any
    marker: str

    def line(self, **changes: Any) -> dict[str, Any]:
        return self._asdict() | {"linewidth": 1.4, "markersize": 4} | changes


FAINT = Style("#b4b9c2", "-", "")  # an optimizer that is shown only for comparison
_FIXED = {
    "sgd": Style(ORANGE, "-", "o"),
    "momentum": Style(SKY, "-", "s"),
    "nesterov": Style(GREEN, "-", "^"),
    "adagrad": Style(PINK, "-", "D"),
    "rmsprop": Style(RED, "-", "v"),
    "adam": Style(BLUE, "-", "P"),
    "muon": Style(WINE, "-", "*"),
    "soap": Style(INDIGO, "-", "h"),
    "schedulefreeadamw": Style(OLIVE, "-", "X"),
    "cautiousadamw": Style(INK, "-", "p"),
    # The colours have run out, so these reuse them with other dashes and markers.
    "prodigy": Style(PINK, "-.", "<"),
    "lamb": Style(RED, "-.", ">"),
    "ademamix": Style(SKY, "-.", "d"),
    "adan": Style(TEAL, "-.", "H"),
    "adopt": Style(ORANGE, "-.", "8"),
}
_OTHER_COLOURS = (INDIGO, WINE, OLIVE, INK)


def _usual(name: str) -> Style:
    code = zlib.crc32(name.encode(errors="replace"))
    return _FIXED.get(name) or Style(_OTHER_COLOURS[code % 4], "--", "X<>phd"[code // 4 % 6])


def _plain(name: object) -> str:
    """So that "Schedule-Free AdamW" has the style of "schedulefreeadamw"."""
    return str(name).lower().replace("-", "").replace(" ", "")


def styles(names: Iterable[str], taken: Container[Any] = ()) -> dict[str, Style]:
    """A style for each name. It depends on the name alone, unless its colour is taken and another is free."""
    found = {name: _usual(_plain(name)) for name in names}
    colours = (*_OTHER_COLOURS, RED, GREEN, PINK, SKY, ORANGE, BLUE, TEAL)
    free = [colour for colour in colours if colour not in taken]
    precedence = {name: place for place, name in enumerate(_FIXED)}
    for name in sorted(found, key=lambda name: (precedence.get(_plain(name), len(_FIXED)), str(name))):
        if free and found[name].color not in free:
            found[name] = found[name]._replace(color=free[0])
        free = [colour for colour in free if colour != found[name].color]
    return found
