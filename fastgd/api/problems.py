"""``fastgd.problem``, which turns a name, a table, arrays or a function into a problem to sweep."""

import difflib
import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastgd._core import checks
from fastgd._core.losses import LOSSES
from fastgd._core.user_code import from_file, is_in_file
from fastgd.models.base import Model, check_model
from fastgd.models.networks import Network
from fastgd.models.transformer import Transformer
from fastgd.problems import built_in
from fastgd.problems.base import Problem
from fastgd.problems.on_data import DataProblem
from fastgd.problems.on_function import from_function
from fastgd.sweeps.arguments import unused_name
from fastgd.tabular import bundled
from fastgd.tabular.from_arrays import from_arrays
from fastgd.tabular.from_table import from_table
from fastgd.tabular.problem import TableProblem
from fastgd.texts import LANGUAGE, TextProblem, from_text_file, from_tokens

BUILDERS = built_in.BUILDERS | bundled.BUILDERS
DESCRIPTIONS = built_in.DESCRIPTIONS | bundled.DESCRIPTIONS
DEFAULT = "default"  # stands for the default suite's problems
DEFAULT_SUITE = (
    "circles", "digits", "breast-cancer", "diabetes", "least-squares", "rare-words", "spirals",
    "checkerboard", "noisy-labels", "friedman", "robot-arm", "unscaled", "language",
)  # fmt: skip
_TABLE = "a table"
_RATE_NAMES = ("lr", "lrs", "learning_rate")
MAX_EPOCHS, MAX_STEPS = 10_000_000, 1_000_000_000
MAX_SEED = 2**31 - 1


def _builder(source: Any, target: Any, task: Any, model: Any) -> tuple[str, Callable[..., Problem]]:
    """A name for this kind of problem, for error messages, and the function that builds it from options."""
    if isinstance(source, Problem):
        return source.name, lambda: source
    of_tokens = str(task).lower() == LANGUAGE or isinstance(model, Transformer)
    if isinstance(source, str | Path):
        name = str(source).lower().replace("_", "-")
        if name in BUILDERS and target is None:
            return name, BUILDERS[name]
        if name in BUILDERS and not Path(source).is_file():
            raise ValueError(f"target does not apply to {name}; got {target!r}")
        if not os.path.exists(source):  # a Path would raise if the name is too long
            near = "".join(f"; did you mean {m}?" for m in difflib.get_close_matches(name[:300], BUILDERS, 1))
            known = ", ".join(BUILDERS)
            raise ValueError(f"problem {str(source)[:300]!r} is neither a file nor one of {known}{near}")
        if of_tokens:
            if target is not None:
                raise ValueError(f"target does not apply to a language model; got {target!r}")
            return "a text", functools.partial(from_text_file, Path(source))
    names_column = target is None or np.isscalar(target)
    if isinstance(source, str | Path) or (isinstance(source, pd.DataFrame) and names_column):
        if not names_column:
            raise ValueError("a table needs a target: the name of the column to predict")
        return _TABLE, functools.partial(from_table, source, target)
    if callable(source):
        return "a function", functools.partial(from_function, source, *(() if target is None else (target,)))
    if target is None and not (isinstance(source, tuple) and len(source) == 2):
        raise ValueError("problem must be a name, a table with its target, X with y, or a function")
    arrays = source if target is None else (source, target)
    if of_tokens:
        if not isinstance(model, Transformer):
            raise ValueError("arrays of tokens need a model, such as model=fastgd.Transformer(...)")
        return "tokens", functools.partial(from_tokens, model, *arrays)
    return "arrays", functools.partial(from_arrays, *arrays)


def _model(default: Model, hidden: Any, activation: str | None, loss: str | None) -> Model:
    model: Any = default if hidden is None else default.with_hidden(Network(hidden).hidden)
    if activation and not model.hidden:
        raise ValueError("activation does not apply to a model with no hidden layer")
    if loss and isinstance(model, Transformer):
        raise ValueError("loss does not apply to a transformer, whose loss is the cross-entropy")
    return replace(
        model, **{name: value for name, value in (("activation", activation), ("loss", loss)) if value}
    )


def problem(
    source: Any = "circles",
    target: Any = None,
    *,
    epochs: int | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    model: Model | None = None,
    hidden: Any = None,
    activation: str | None = None,
    loss: str | None = None,
    seed: int | None = None,
    **options: Any,
) -> Any:
    """Make a problem for ``sweep``. Its ``split(size)`` gives the rows that the sweep uses.

    ``source`` and ``target`` take one of these forms, each with options of its own:
        A built-in name. "least-squares" takes ``features`` and ``condition``.
        A file or a DataFrame, and the column to predict. It takes ``task``, ``drop``, ``columns``,
            ``missing``, ``header``, ``split``, a ``test`` table, and the column names ``group`` and ``time``
            (False for none).
        Arrays X and y. They take ``task``, ``standardize``, ``split``, a ``test`` pair (X, y), and the arrays
            ``group`` and ``time``.
        A text file with ``task="language"``, or arrays of tokens X and y with a ``Transformer`` as ``model``.
        A function. It takes ``x0``, ``grad``, ``spread``, and ``backend`` if Numba can't compile it.

    split: "random" ignores duplicate rows, groups, time and classes.
    epochs, steps: the length of the longest run; give one of them. Epochs refer to the main dataset size.
    hidden: the widths of the hidden layers, or of a transformer's blocks. () gives a linear model.
    loss: any loss that ``train`` takes and that suits the target. It also determines the task.
    seed: the random seed of the split or of the generated rows, and of a sweep's runs.

    >>> import fastgd
    >>> [len(y) for _, y in fastgd.problem("circles").split(1000)[:3]]  # training, validation, test
    [560, 140, 300]
    """
    kind, build = _builder(source, target, options.get("task"), model)
    options = {name: value for name, value in options.items() if value is not None}
    allowed = inspect.signature(build).parameters
    if unknown := [name for name in options if name not in allowed]:
        hint = "; to set a sweep's learning rates, use learning_rates" if unknown[0] in _RATE_NAMES else ""
        raise ValueError(f"{unknown[0]} does not apply to {kind}{hint}")
    if model is not None:
        check_model(model)
        if hidden is not None or activation or loss:
            raise ValueError("give either model, or hidden, activation and loss")
    if (named := loss if model is None else model.loss) is not None and "task" in allowed:
        classifies = LOSSES[checks.one_of("loss", named, LOSSES)].classifies
        options.setdefault("task", "classification" if classifies else "regression")
    try:
        found = build(**options)
    except ValueError as error:
        if kind == _TABLE and target is None and str(source).lower().endswith((".txt", ".md")):
            raise ValueError(f"{error}. To train on its text, pass --task {LANGUAGE}") from error
        raise
    if seed is not None:
        found = replace(found, seed=checks.whole("seed", seed, 0, MAX_SEED))
    if epochs is not None and steps is not None:
        raise ValueError("give either epochs or steps")
    if epochs is not None:
        found = replace(found, epochs=checks.whole("epochs", epochs, most=MAX_EPOCHS), steps=None)
    if steps is not None:
        found = replace(found, steps=checks.whole("steps", steps, most=MAX_STEPS))
    for_models = {
        "model": model,
        "hidden": hidden,
        "activation": activation,
        "loss": loss,
        "batch_size": batch_size,
    }
    given = [name for name, value in for_models.items() if value is not None]
    if given and not isinstance(found, DataProblem):
        raise ValueError(f"{given[0]} does not apply to {kind}, which has no model and no rows")
    if not isinstance(found, DataProblem):
        return found
    if batch_size is not None:
        found = replace(found, batch_size=checks.whole("batch_size", batch_size))
    if not set(given) - {"batch_size"}:
        return found
    own_layers = model is not None or hidden is not None
    return found.with_model(model or _model(found.model, hidden, activation, loss), own_layers)


def input_files(problems: Iterable[Problem]) -> list[Path]:
    return [each.file for each in problems if isinstance(each, TableProblem | TextProblem) and each.file]


def _listed_problem(entry: Any, options: Mapping[str, Any]) -> Problem:
    if is_in_file(entry):
        entry = from_file(entry)
    return problem(*(entry if isinstance(entry, tuple) else [entry]), **options)


def named_problems(entries: Any, options: Mapping[str, Any]) -> dict[str, Problem]:
    """A suite's problems by name. ``options`` are those of ``fastgd.problem``, and apply to each."""
    if isinstance(entries, Mapping):
        named = {str(name): _listed_problem(entry, options) for name, entry in entries.items()}
    else:
        named, entries = {}, DEFAULT if entries is None else entries
        for_networks = any(options.get(name) is not None for name in ("hidden", "model"))
        default = [name for name in DEFAULT_SUITE if not (for_networks and name == LANGUAGE)]
        for entry in [entries] if isinstance(entries, str | Path | Problem | pd.DataFrame) else entries:
            for each in default if isinstance(entry, str) and entry.lower() == DEFAULT else [entry]:
                found = _listed_problem(each, options)
                named[unused_name(found.name, named)] = found
    if not named:
        raise ValueError("problems is empty")
    return named
