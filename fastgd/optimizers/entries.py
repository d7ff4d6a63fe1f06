"""Convert whatever a user gives as an optimizer to an ``Optimizer``."""

import re
from collections.abc import Callable
from typing import Any

from fastgd._core.user_code import from_file, is_in_file
from fastgd.optimizers import OPTIMIZERS, by_name
from fastgd.optimizers.adam import Adam
from fastgd.optimizers.base import Optimizer
from fastgd.optimizers.external.base import library
from fastgd.optimizers.external.from_optax import OptaxOptimizer, is_transformation, makes_transformation
from fastgd.optimizers.external.from_torch import TorchOptimizer, is_torch_class
from fastgd.optimizers.lbfgs import LBFGS
from fastgd.optimizers.sam import SAM

# These take several gradients in a step, so "all" leaves them out.
_PROBING: dict[str, Callable[[float], Optimizer]] = {
    "lbfgs": LBFGS,
    "sam": lambda lr: SAM(base=Adam(lr)),  # type: ignore[call-arg]
}


def _of_another_library(entry: Any, lr: float | None) -> Any:
    if is_torch_class(entry):
        return TorchOptimizer(entry, lr)
    if is_transformation(entry):
        return OptaxOptimizer(entry)
    return OptaxOptimizer(entry, lr) if makes_transformation(entry) else entry


def _hint(entry: Any) -> str:
    if is_torch_class(type(entry)):
        return (
            f"; pass the class, as in fastgd.TorchOptimizer({type(entry).__name__}, lr=0.01), not an instance"
        )
    return ""


def as_optimizer(optimizer: Any) -> Optimizer:
    """Convert a single run's optimizer. A PyTorch class or an optax transformation keeps its own rate."""
    value = optimizer if isinstance(optimizer, Optimizer) else _of_another_library(optimizer, None)
    if not isinstance(value, Optimizer):
        got = _hint(value) or f"; got {value!r}"
        raise ValueError(f"optimizer must be an instance such as fastgd.Adam(0.01){got}")
    return value


def load_entry(entry: Any) -> Any:
    """Load the object that "my.py:Mine" or "torch.optim:RAdam" names. Return any other entry unchanged."""
    if is_in_file(entry):
        return from_file(entry)
    if not (isinstance(entry, str) and (found := re.fullmatch(r"(\w[\w.]*):(\w+)", entry.strip()))):
        return entry
    module, name = library(found[1], entry), found[2]
    alike = [each for each in dir(module) if each.lower() == name.lower() and callable(getattr(module, each))]
    if not (hasattr(module, name) or alike):
        raise ValueError(f"{found[1]} has no {name}")
    return getattr(module, name if name in alike or not alike else alike[0])


def from_entry(entry: Any, lr: float, argument: str) -> Optimizer:
    """Convert a sweep's optimizer. A name or a class gets the rate ``lr``, and an instance keeps its own."""
    kind = load_entry(entry)
    if isinstance(kind, str):
        if maker := _PROBING.get(kind.strip().lower().replace("-", "")):
            return maker(lr)
        try:
            kind = by_name(kind, argument)
        except ValueError:
            names = ", ".join([*OPTIMIZERS, *_PROBING])
            raise ValueError(
                f"{argument} must be one of {names}, or like my.py:Mine or torch.optim:RAdam; got {entry!r}"
            ) from None
    try:
        value = kind(lr) if isinstance(kind, type) and issubclass(kind, Optimizer) else kind
    except TypeError as error:  # it has no rule, or a setting with no default
        raise ValueError(f"can't make {kind.__name__}(lr): {error}") from error
    if not isinstance(value := _of_another_library(value, lr), Optimizer):
        got = _hint(value) or f"; got {entry!r}"
        raise ValueError(f"{argument} must be a name, or an instance such as fastgd.Adam(0.01){got}")
    return value
