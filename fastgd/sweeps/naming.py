"""The optimizers of a sweep, each under a name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgd.optimizers import OPTIMIZERS, Optimizer, by_name

DEFAULT_OPTIMIZERS = ("sgd", "momentum", "nesterov", "adagrad", "rmsprop", "adam")


def _value(entry: Any) -> Optimizer:
    """At a rate of 1, since the sweep sets its own."""
    kind = by_name(entry, "each of optimizers") if isinstance(entry, str) else entry
    value = kind(1.0) if isinstance(kind, type) and issubclass(kind, Optimizer) else kind
    if not isinstance(value, Optimizer):
        raise ValueError(
            f"each of optimizers must be a name, or a value such as fastgd.Adam(0.01); got {entry!r}"
        )
    return value.with_lr(1.0)


def _name(optimizer: Optimizer) -> str:
    settings = [f"{name}={value!r}" for name, value in optimizer.settings().items()]
    if optimizer.lr != 1:
        settings.insert(0, type(optimizer.lr).__name__ if callable(optimizer.lr) else "per-parameter")
    name = type(optimizer).__name__.lower()
    return f"{name}({', '.join(settings)})" if settings else name


def named_optimizers(optimizers: Any) -> tuple[dict[str, Optimizer], set[str]]:
    """From names, classes or values, in a list or a mapping that names them.

    Also returns the names that only "all" brought in.
    """
    entries = DEFAULT_OPTIMIZERS if optimizers is None else optimizers
    named, implied = {}, set()
    if isinstance(entries, Mapping):
        named = {str(name): _value(entry) for name, entry in entries.items()}
    else:
        for entry in [entries] if isinstance(entries, str) or not np.iterable(entries) else entries:
            is_all = isinstance(entry, str) and entry.lower() == "all"
            for value in map(_value, OPTIMIZERS if is_all else [entry]):
                name, copies = _name(value), 1
                while name in named:
                    name = f"{_name(value)} #{(copies := copies + 1)}"
                named[name] = value
                if is_all:
                    implied.add(name)
    if not named:
        raise ValueError("optimizers is empty")
    return named, implied
