"""Users' text, made safe to print."""


def printable(text: str) -> str:
    """On one line, with no control characters for a terminal to obey."""
    return "".join(c if c.isprintable() else " " for c in text)
