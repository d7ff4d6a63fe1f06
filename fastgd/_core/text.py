"""Small helpers for text that is printed."""

from collections.abc import Sequence

_MOST_NAMED = 6


def printable(text: str) -> str:
    """On one line, with no control characters for a terminal to obey."""
    return "".join(c if c.isprintable() else " " for c in text)


def percent(share: float) -> str:
    """Rounded, but never to 0% or 100%, which would say none or all."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def duration(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60), ("seconds", 1)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:.0f} {unit}"
    return "a second"


def listed(names: Sequence[str]) -> str:
    """As "a, b and c". Many are cut short."""
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def sentences(*parts: object) -> str:
    """Joins the texts. Write one that may not apply as ``condition and "text"``."""
    return " ".join(part for part in parts if part and isinstance(part, str))
