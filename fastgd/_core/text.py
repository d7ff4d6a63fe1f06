"""Text that is safe to print."""


def printable(text: str) -> str:
    """On one line, with no control characters for a terminal to obey."""
    return "".join(c if c.isprintable() else " " for c in text)


def percent(share: float) -> str:
    """Rounded, but never to 0% or 100%, which would say none or all."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"
