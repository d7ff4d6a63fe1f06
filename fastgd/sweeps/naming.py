"""The optimizers of a sweep, each under a name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgd._core.user_code import from_file, is_in_file
from fastgd.optimizers import OPTIMIZERS, Optimizer, by_name

# Three classics, and three that were chosen with the suite: see docs/suite.md.
DEFAULT_OPTIMIZERS = ("sgd", "nesterov", "adam", "schedulefreeadamw", "cautiousadamw", "muon")


def loaded(optimizers: Any) -> Any:
    """A list or a mapping, with what lies in a file taken from it."""
    entries = DEFAULT_OPTIMIZERS if optimizers is None else optimizers
    if isinstance(entries, Mapping):
        return dict(zip(entries, loaded(entries.values()), strict=True))
    listed = [entries] if isinstance(entries, str) or not np.iterable(entries) else entries
    return [from_file(entry) if is_in_file(entry) else entry for entry in listed]


def _value(entry: Any) -> Optimizer:
    """At a rate of 1, since the sweep sets its own."""
    kind = by_name(entry, "each of optimizers") if isinstance(entry, str) else entry
    try:
        value = kind(1.0) if isinstance(kind, type) and issubclass(kind, Optimizer) else kind
    except TypeError as error:  # it has no rule, or a setting with no default
        raise ValueError(f"can't make {kind.__name__}(lr): {error}") from error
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
    if name in OPTIMIZERS and type(optimizer) is not by_name(name):  # that name means the built-in rule
        name = f"own-{name}"
    return f"{name}({', '.join(settings)})" if settings else name


def named_optimizers(optimizers: Any) -> tuple[dict[str, Optimizer], set[str]]:
    """From names, "my.py:Mine", classes or values, in a list or a mapping that names them.

    Also returns the names that only "all" brought in.
    """
    entries = loaded(optimizers)
    named, implied = {}, set()
    if isinstance(entries, Mapping):
        named = {str(name): _value(entry) for name, entry in entries.items()}
    else:
        for entry in entries:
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
