"""``fastgd.problem``: from a name, a table, arrays or a function to something that can be swept."""

import difflib
import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fastgd import checks
from fastgd.harness.problems.base import Problem
from fastgd.harness.problems.built_in import BUILDERS, DESCRIPTIONS
from fastgd.harness.problems.on_data import DataProblem
from fastgd.harness.problems.own import from_arrays, from_function, from_table
from fastgd.models import LOSSES, Linear, Model, Network
from fastgd.records import BINARY, SQUARED

__all__ = ["DESCRIPTIONS", "Problem", "problem"]

MAX_EPOCHS = 10_000_000


def _builder(source: Any, target: Any) -> tuple[str, Callable[..., Problem]]:
    """What kind of problem this is, in words, and the function that takes its options."""
    if isinstance(source, Problem):
        return source.name, lambda: source
    if isinstance(source, str | Path) and target is None:
        name = str(source).lower().replace("_", "-")
        if name in BUILDERS:
            return name, BUILDERS[name]
        if not Path(source).exists():
            near = "".join(
                f"; did you mean {match}?" for match in difflib.get_close_matches(name, BUILDERS, 1)
            )
            raise ValueError(
                f"problem {str(source)!r} is neither a file nor one of {', '.join(BUILDERS)}{near}"
            )
    if isinstance(source, str | Path | pd.DataFrame) and (
        target is None or not hasattr(target, "__len__") or isinstance(target, str)
    ):
        if target is None:
            raise ValueError("a table needs a target: the name of the column to predict")
        if isinstance(source, str) and source in BUILDERS and not Path(source).exists():
            raise ValueError(f"target does not apply to {source}")
        return "a table", functools.partial(from_table, source, target)
    if callable(source):
        return "a function", functools.partial(from_function, source, *[target] * (target is not None))
    if target is None and not (isinstance(source, tuple) and len(source) == 2):
        raise ValueError("problem must be a name, a table with its target, X with y, or a function")
    return "arrays", functools.partial(from_arrays, *(source if target is None else (source, target)))


def _with_model(found: DataProblem, model: Any, hidden: Any, activation: str | None) -> DataProblem:
    if model is None:
        hidden = found.model.hidden if hidden is None else hidden
        model = Network(hidden, activation or "tanh", found.model.loss)
        if activation and not model.hidden:
            raise ValueError("activation does not apply to a model with no hidden layer")
        model = model if model.hidden else Linear(model.loss)
    elif hidden is not None or activation:
        raise ValueError("give either model, or hidden and activation")
    elif not isinstance(model, Model):
        raise ValueError(f"model must be a value such as fastgd.Linear() or fastgd.Network(); got {model!r}")
    kind, needed = LOSSES[model.loss], LOSSES[found.model.loss]
    if (kind == SQUARED) != (needed == SQUARED) or (kind == BINARY and needed != BINARY):
        raise ValueError(f"model has loss={model.loss!r}, but this target needs {found.model.loss!r}")
    return replace(found, model=model)


def problem(
    source: Any = "circles",
    target: Any = None,
    *,
    epochs: int | None = None,
    batch_size: int | None = None,
    model: Model | None = None,
    hidden: Any = None,
    activation: str | None = None,
    **options: Any,
) -> Any:
    """A problem, as ``sweep`` sees it. Its ``split(size)`` gives the rows that the sweep uses.

    source, target, and the options that go with them:
        a built-in name; "least-squares" takes ``features`` and ``condition``
        a file or DataFrame and the column to predict; ``task`` and ``drop``
        X and y; ``task`` and ``standardize``
        a function; ``x0``, ``grad`` and ``spread``
    hidden: the widths of the hidden layers; () is a linear model.
    """
    kind, build = _builder(source, target)
    options = {name: value for name, value in options.items() if value is not None}
    allowed = inspect.signature(build).parameters
    if unknown := [name for name in options if name not in allowed]:
        raise ValueError(f"{unknown[0]} does not apply to {kind}")
    found = build(**options, **({"model": model} if "model" in allowed else {}))
    if epochs is not None:
        found = replace(found, epochs=checks.whole("epochs", epochs, most=MAX_EPOCHS))
    for_models = {"model": model, "hidden": hidden, "activation": activation, "batch_size": batch_size}
    given = [name for name, value in for_models.items() if value is not None]
    if given and not isinstance(found, DataProblem):
        raise ValueError(f"{given[0]} does not apply to {kind}, which has no model and no rows")
    if not isinstance(found, DataProblem):
        return found
    if batch_size is not None:
        found = replace(found, batch_size=checks.whole("batch_size", batch_size))
    return _with_model(found, model, hidden, activation) if set(given) - {"batch_size"} else found
