"""The optimizers of a sweep, each under a name."""

import re
import runpy
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fastgd.optimizers import OPTIMIZERS, Optimizer, by_name

# Three classics, and three that were chosen with the suite: see docs/suite.md.
DEFAULT_OPTIMIZERS = ("sgd", "nesterov", "rmsprop", "adam", "schedulefreeadamw", "cautiousadamw")


def is_in_file(entry: Any) -> bool:
    """Whether this is text such as "my.py:Mine", or that with the name forgotten."""
    return isinstance(entry, str) and re.search(r"\.py(:\w*)?$", entry) is not None


def from_file(entry: str) -> Any:
    """Run the Python file of "my.py:Mine", and take that name from it."""
    file, _, name = entry.rpartition(":")
    if not (file.endswith(".py") and name):
        raise ValueError(f"say which name to take from the file, as in {entry.rstrip(':')}:Mine")
    if not (path := Path(file).expanduser()).is_file():
        raise ValueError(f"there is no file {file}")
    try:
        # It is no importable module, so a cluster is sent its code rather than its name.
        names = runpy.run_path(str(path))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" in line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise ValueError(f"{file} failed{''.join(lines[-1:])}: {type(error).__name__}: {error}") from error
    if name not in names:
        public = ", ".join(each for each in names if not each.startswith("_"))
        raise ValueError(f"{file} has no {name}; it has {public or 'no names'}")
    return names[name]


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
