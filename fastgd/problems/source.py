"""Convert models and optimizers to the Python source that constructs them, and back."""

import ast
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from fastgd.models.base import Model
from fastgd.optimizers import OPTIMIZERS, Optimizer
from fastgd.optimizers.external.base import External, public_name
from fastgd.optimizers.lbfgs import LBFGS
from fastgd.optimizers.sam import SAM
from fastgd.optimizers.schedules import Schedule


def source(value: Any) -> str:
    """A model, optimizer or schedule as a call. Text goes through ``repr``, so it stays text."""
    if isinstance(value, External):
        keywords = (f"{name}={source(each)}" for name, each in value.arguments().items())
        return f"fastgd.{type(value).__name__}({value.name}, {', '.join(keywords)})"
    if isinstance(value, type):
        return public_name(value)
    if not is_dataclass(value):
        return repr(value)
    arguments = [
        source(setting)
        if field.name == "lr" or isinstance(setting, Optimizer)
        else f"{field.name}={source(setting)}"
        for field in fields(value)
        if (setting := getattr(value, field.name)) != field.default
        or field.default is MISSING
        or (isinstance(value, Model) and not field.kw_only)
    ]
    prefix = "fastgd." if type(value).__module__ == "fastgd" else ""
    return f"{prefix}{type(value).__name__}({', '.join(arguments)})"


def imports(optimizer: Optimizer) -> str:
    """The import lines that the optimizer's ``source`` needs, besides ``import fastgd``."""
    if optimizer.external:
        module, _, name = optimizer.external.name.rpartition(".")
    else:
        module, name = type(optimizer).__module__, type(optimizer).__name__
    if module == "fastgd":
        return ""
    return f"import {module}\n" if module and optimizer.external else f"# Import or define {name} first.\n"


def is_built_in(value: Any) -> bool:
    """Whether the value contains none of a user's code, so that ``source`` describes it completely."""
    if not is_dataclass(value):
        return not callable(value)
    if isinstance(value, External):
        return False
    settings = (getattr(value, field.name) for field in fields(value))
    return type(value).__module__ == "fastgd" and all(map(is_built_in, settings))


def _value(node: ast.expr) -> Any:
    if not isinstance(node, ast.Call):
        return ast.literal_eval(node)
    kinds: tuple[type, ...] = (*OPTIMIZERS.values(), LBFGS, SAM, *Schedule.__subclasses__())
    named_kinds = {
        f"{kind.__module__}.{kind.__name__}": kind for kind in kinds if kind.__module__ == "fastgd"
    }
    named = {str(keyword.arg): _value(keyword.value) for keyword in node.keywords}
    return named_kinds[ast.unparse(node.func)](*map(_value, node.args), **named)


def optimizer_from(code: str) -> Optimizer | None:
    """The reverse of ``source``, without running the text. None unless all its classes are built in."""
    try:
        value = _value(ast.parse(code, mode="eval").body)
    except (KeyError, SyntaxError, TypeError, ValueError):
        return None
    return value if isinstance(value, Optimizer) else None
