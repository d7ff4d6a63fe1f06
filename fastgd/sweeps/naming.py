"""The optimizers of a sweep, each under a name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgd.optimizers import OPTIMIZERS, Optimizer, entries
from fastgd.optimizers.external.from_optax import is_transformation
from fastgd.optimizers.lbfgs import LBFGS
from fastgd.optimizers.sam import SAM

# Three classics, and three that were chosen with the suite: see docs/suite.md.
DEFAULT_OPTIMIZERS = ("sgd", "nesterov", "adam", "schedulefreeadamw", "cautiousadamw", "muon")
_BUILT_IN = {**OPTIMIZERS, "lbfgs": LBFGS, "sam": SAM}


def loaded(optimizers: Any) -> Any:
    """A list or a mapping, with what lies in a file or a module taken from it."""
    given = DEFAULT_OPTIMIZERS if optimizers is None else optimizers
    if isinstance(given, Mapping):
        return dict(zip(given, loaded(given.values()), strict=True))
    is_one = isinstance(given, str) or not np.iterable(given) or is_transformation(given)
    return list(map(entries.loaded, [given] if is_one else given))


def _value(entry: Any) -> Optimizer:
    """At a rate of 1, since the sweep sets its own."""
    return entries.entered(entry, 1.0, "each of optimizers").with_lr(1.0)


def _name(optimizer: Optimizer) -> str:
    if isinstance(optimizer, SAM):
        rho = optimizer.settings().get("rho")
        return f"sam({_name(optimizer.base)}{'' if rho is None else f', rho={rho!r}'})"
    settings = [f"{name}={value!r}" for name, value in optimizer.settings().items()]
    if optimizer.lr != 1:
        settings.insert(0, type(optimizer.lr).__name__ if callable(optimizer.lr) else "per-parameter")
    name = optimizer.state_name().rpartition(".")[2].lower()
    if _BUILT_IN.get(name, type(optimizer)) is not type(optimizer):  # that name means the built-in rule
        name = f"{optimizer.external.library_name if optimizer.external else 'own'}-{name}"
    return f"{name}({', '.join(settings)})" if settings else name


def named_optimizers(optimizers: Any) -> tuple[dict[str, Optimizer], set[str]]:
    """From what ``entries.entered`` takes, in a list or a mapping that names them.

    Also returns the names that only "all" brought in.
    """
    given = loaded(optimizers)
    named, implied = {}, set()
    if isinstance(given, Mapping):
        named = {str(name): _value(entry) for name, entry in given.items()}
    else:
        for entry in given:
            word = entry.lower() if isinstance(entry, str) else ""
            named_by_word: dict[str, Any] = {"all": OPTIMIZERS, "default": DEFAULT_OPTIMIZERS}
            for value in map(_value, named_by_word.get(word, [entry])):
                name, copies = _name(value), 1
                while name in named:
                    name = f"{_name(value)} #{(copies := copies + 1)}"
                named[name] = value
                if word == "all":
                    implied.add(name)
    if not named:
        raise ValueError("optimizers is empty")
    return named, implied
