"""Users' text and numbers, as labels."""

import functools
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from matplotlib import font_manager

_any_glyph = ContextVar("any_glyph", default=False)
_JOINERS = "\u200c\u200d"  # unprintable to Python, but part of the spelling in several scripts


@contextmanager
def any_glyph() -> Iterator[None]:
    """For figures whose text a browser will draw, with fonts that matplotlib doesn't have."""
    token = _any_glyph.set(True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            yield
    finally:
        _any_glyph.reset(token)


@functools.cache
def _glyphs(font: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(font).get_charmap())


def _drawable(letter: str) -> str:
    """Any kind of space is a space, and what can't be drawn becomes its escape."""
    if unicodedata.category(letter) == "Zs":
        return " "
    printable = letter.isprintable() or letter in _JOINERS
    if printable and (letter.isascii() or _any_glyph.get()):
        return letter
    in_font = ord(letter) in _glyphs(font_manager.findfont(font_manager.FontProperties()))
    return letter if printable and in_font else ascii(letter)[1:-1]


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1].rstrip() + "…"


def _alike_until(text: str, other: str) -> int:
    return next((i for i, letter in enumerate(text) if letter != other[i : i + 1]), len(text))


def _shortened(text: str, others: list[str], longest: int) -> str:
    """Keeps the beginning, and the place where the text first differs from the most similar other."""
    if len(text) <= longest:
        return text
    shared = max((_alike_until(text, other) for other in others if other != text), default=0)
    if shared < longest - 3:
        return _cut(text, longest)
    head = text[: longest // 3].rstrip() + "…"
    space = longest - len(head)
    word = max(text.rfind(" ", 0, shared) + 1, shared - space // 2)
    return head + _cut(text[min(word, len(text) - space) :].lstrip(), space)


def numbered(texts: Iterable[str]) -> list[str]:
    """Make repeated texts distinct: "a", "a (2)"."""
    seen: Counter[str] = Counter()
    distinct = []
    for text in texts:
        seen[text] += 1
        distinct.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return distinct


def literals(texts: Iterable[object], longest: int = 40) -> list[str]:
    """Short, distinct labels, escaped so that matplotlib does not read them as mathtext."""
    whole = ["".join(map(_drawable, str(text))) for text in texts]
    return [
        label.replace("$", r"\$") for label in numbered(_shortened(text, whole, longest) for text in whole)
    ]


def literal(text: object, longest: int = 40) -> str:
    return literals([text], longest)[0]


def width(label: str) -> float:
    """An estimate in ems. Measuring the text would take as long as drawing it."""

    def of(letter: str) -> float:
        if unicodedata.east_asian_width(letter) in "WF" or letter in "mwMW…":
            return 1.0
        return 0.36 if letter in " ,.:;()fijlrt" else 0.72 if letter.isupper() else 0.63

    return max(sum(map(of, line)) for line in label.split("\n"))


def number(value: float, _position: object = None, digits: int = 4) -> str:
    """A short label for a number or a tick. It avoids mathtext, which is slow."""
    whole_digits = len(f"{abs(value):.0f}") if abs(value) < 1e6 else 0
    plain, _, power = f"{value:z,.{max(digits, whole_digits)}g}".partition("e")
    if 0 < abs(value) < 0.001 and not power:
        plain, _, power = f"{value:.{digits - 1}e}".partition("e")
        plain = plain.rstrip("0").rstrip(".")
    return (f"{plain}e{int(power)}" if power else plain).replace("-", "−")
