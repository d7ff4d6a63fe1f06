"""Small helpers for text that is printed."""

from collections.abc import Sequence

_MOST_NAMED = 6


def printable(text: str) -> str:
    """Replace line breaks and control characters by spaces, so that a terminal does not interpret them."""
    return "".join(c if c.isprintable() else " " for c in text)


def percent(share: float) -> str:
    """Format as a whole percentage, but show 0% or 100% only if that is exact."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def duration(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60), ("seconds", 1)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:.0f} {unit}"
    return "a second"


def listed(names: Sequence[str]) -> str:
    """Join names as "a, b and c". A long list ends with a count of the others."""
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def sentences(*parts: object) -> str:
    """Join the strings among ``parts``. Write an optional one as ``condition and "text"``."""
    return " ".join(part for part in parts if part and isinstance(part, str))
