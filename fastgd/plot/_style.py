"""One look for each optimizer, in every figure."""

import itertools
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

# Okabe and Ito's colours, then Paul Tol's. Both sets were chosen for colour-blind readers.
BLUE, ORANGE, GREEN, RED, SKY, PINK = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7"
INDIGO, WINE, OLIVE, TEAL = "#332288", "#882255", "#999933", "#44aa99"
INK, GREY, PALE = "#1b1f24", "#6b7280", "#eceef1"
SERIES = (INDIGO, ORANGE, TEAL, WINE, SKY, OLIVE, RED, PINK, BLUE, GREEN)  # for what is no optimizer
MARKERS = "o^sDvPX<>p"


class Style(NamedTuple):
    color: str
    linestyle: Any
    marker: str

    def line(self, **changes: Any) -> dict[str, Any]:
        return self._asdict() | {"linewidth": 1.4, "markersize": 4} | changes


_BUILT_IN = {
    "sgd": Style(ORANGE, "-", "o"),
    "momentum": Style(SKY, "-", "s"),
    "nesterov": Style(GREEN, "-", "^"),
    "adagrad": Style(PINK, "-", "D"),
    "rmsprop": Style(RED, "-", "v"),
    "adam": Style(BLUE, "-", "P"),
    "emamomentum": Style(INDIGO, "--", "s"),
    "adamw": Style(WINE, "--", "X"),
    "amsgrad": Style(OLIVE, "--", "<"),
    "nadam": Style(GREEN, "--", ">"),
    "radam": Style(SKY, "--", "p"),
    "adamax": Style(ORANGE, "--", "h"),
    "adadelta": Style(PINK, "--", "*"),
    "adabelief": Style(BLUE, "--", "d"),
    "lion": Style(INK, "--", "o"),
}
# No built-in optimizer has these dashes, and no default one these colours.
_OTHERS = [
    Style(color, dashes, marker)
    for marker, dashes in zip(
        "Xd*h", ("-.", (0, (1, 1)), (0, (6, 1.5)), (0, (4, 1, 1, 1, 1, 1))), strict=True
    )
    for color in (INDIGO, WINE, OLIVE, INK, TEAL)
]


def styles(names: Iterable[str]) -> dict[str, Style]:
    """A name's look follows from the name alone, unless two of a user's own would share a colour."""
    found: dict[str, Style] = {}
    others: list[Style] = []
    for name in sorted(names, key=str):
        key = str(name).lower()
        if key in _BUILT_IN and _BUILT_IN[key] not in found.values():
            found[name] = _BUILT_IN[key]
            continue
        first = zlib.crc32(key.encode(errors="replace")) % len(_OTHERS)
        turn = _OTHERS[first:] + _OTHERS[:first]
        new_colour = (style for style in turn if all(style.color != other.color for other in others))
        new_dashes = (style for style in turn if style not in others)
        found[name] = next(itertools.chain(new_colour, new_dashes, turn))
        others.append(found[name])
    return found
