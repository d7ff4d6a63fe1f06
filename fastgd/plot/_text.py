"""Users' text and numbers, as labels."""

import functools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from matplotlib import font_manager

_any_glyph = ContextVar("any_glyph", default=False)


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


def literal(text: Any, longest: int = 40) -> str:
    """Never mathematics. What the font lacks becomes its escape, and a long text loses its middle."""
    glyphs = _glyphs(font_manager.findfont(font_manager.FontProperties()))
    shown = "".join(
        letter
        if letter.isprintable() and (ord(letter) in glyphs or _any_glyph.get())
        else ascii(letter)[1:-1]
        for letter in str(text)
    )
    if len(shown) > longest:
        shown = f"{shown[: longest // 2]}…{shown[-((longest - 1) // 2) :]}"
    return shown.replace("$", r"\$")


def number(value: float, _position: Any = None) -> str:
    """Short, and without matplotlib's mathematics, which is slow. It also formats ticks."""
    if 1000 <= abs(value) < 1e6:
        return f"{value:,.0f}".replace("-", "−")
    digits, _, power = f"{value:.4g}".partition("e")
    return (f"{digits}e{int(power)}" if power else digits).replace("-", "−")
