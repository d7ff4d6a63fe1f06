"""Values as the Python that makes them."""

from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from fastgd.models.networks import Model


def source(value: Any) -> str:
    """A model, optimizer or schedule as a call. Text goes through ``repr``, so it stays text."""
    if not is_dataclass(value):
        return repr(value)
    arguments = [
        source(setting) if field.name == "lr" else f"{field.name}={source(setting)}"
        for field in fields(value)
        if (setting := getattr(value, field.name)) != field.default
        or field.default is MISSING
        or isinstance(value, Model)
    ]
    kind = type(value)
    return f"{'fastgd.' * (kind.__module__ == 'fastgd')}{kind.__name__}({', '.join(arguments)})"
