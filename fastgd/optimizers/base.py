"""What every optimizer is: a rate, some settings and one elementwise rule."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, MISSING, dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from fastgd._core import checks
from fastgd._core.records import Array
from fastgd._core.updates import CLIP_NORM, CLIP_VALUE, RATE, RULE_CONSTANTS
from fastgd.optimizers.schedules import Schedule

Values = tuple[Any, ...]
Step = tuple[Any, Values]

# Settings of these names are checked in every optimizer: [least, below).
_RANGES = {
    **dict.fromkeys(("beta", "beta1", "beta2", "alpha", "rho"), (0.0, 1.0)),
    **dict.fromkeys(("weight_decay", "momentum_decay"), (0.0, math.inf)),
    **dict.fromkeys(("eps", "clip_norm", "clip_value"), (1e-30, math.inf)),
}


@dataclass(frozen=True)
class Optimizer(ABC):
    """An immutable value. Subclass it with ``slots``, ``constants`` and ``rule`` to make your own.

    ``lr`` is a number, one number per parameter, or a schedule. Before the rule sees a gradient,
    it is scaled down to a norm of at most ``clip_norm``, and then each entry is cut to ``±clip_value``.
    """

    lr: Any
    _: KW_ONLY
    clip_norm: float | None = None
    clip_value: float | None = None

    slots: ClassVar[int] = 0  # values of state for each parameter; they start at zero

    def constants(self, step: Array) -> Values:
        """What the rule needs besides the rate. ``step`` is an array of step numbers, counted from 1."""
        return ()

    @staticmethod
    @abstractmethod
    def rule(x: Any, g: Any, lr: Any, state: Values, constants: Values) -> Step:
        """The next parameter and its next state, as elementwise NumPy arithmetic."""

    def __post_init__(self) -> None:
        if not callable(self.lr):
            if isinstance(self.lr, str) or not hasattr(self.lr, "__len__") or np.ndim(self.lr) == 0:
                lr: Any = checks.real("lr", self.lr, least=0)
            else:
                lr = tuple(checks.real("lr", rate, least=0) for rate in checks.vector("lr", self.lr).tolist())
            object.__setattr__(self, "lr", lr)
        for name, value in list(vars(self).items()):
            if name in _RANGES and not (value is None and name.startswith("clip")):
                object.__setattr__(self, name, checks.real(name, value, *_RANGES[name]))

    def with_lr(self, lr: float) -> Self:
        """The same optimizer at another rate. A schedule, or per-parameter rates, keep their shape
        and peak at the new rate."""
        if isinstance(self.lr, Schedule):
            return replace(self, lr=self.lr.with_lr(lr))
        if callable(self.lr):
            raise ValueError("a function as lr has no rate to vary; subclass fastgd.Schedule")
        if isinstance(self.lr, tuple):
            lr = checks.real("lr", lr, least=0)
            return replace(self, lr=[lr * rate / (max(self.lr) or 1) for rate in self.lr])
        return replace(self, lr=lr)

    def settings(self) -> dict[str, Any]:
        """The settings other than ``lr`` that differ from their defaults."""
        own = ((field.name, field.default) for field in fields(self) if field.name != "lr")
        return {
            name: getattr(self, name)
            for name, default in own
            if default is MISSING or getattr(self, name) != default
        }


def bias_correction(beta: float, step: Array) -> Array:
    """``1 - beta ** step``."""
    return -np.expm1(step * math.log(beta or 1e-300))


def step_constants(optimizer: Optimizer, taken: int, count: int, dtype: np.dtype) -> Array:
    """One row of constants for each of the next ``count`` steps."""
    step = np.arange(taken + 1.0, taken + count + 1)
    own, lr = optimizer.constants(step), optimizer.lr
    if not isinstance(own, tuple | list):
        raise ValueError("an optimizer's constants must return a tuple, such as (self.beta,)")
    table = np.empty((count, RULE_CONSTANTS + len(own)), dtype)
    if isinstance(lr, Schedule):
        lr = lr(step - 1)
    elif callable(lr):
        lr = np.array([float(lr(done)) for done in range(taken, taken + count)])
    if callable(optimizer.lr) and not np.all(good := np.isfinite(lr) & (lr >= 0)):
        bad = int(np.argmin(good))
        raise ValueError(
            f"lr must be finite and at least 0, but gives {np.ravel(lr)[bad]} at step {taken + bad}"
        )
    with np.errstate(over="ignore"):
        table[:, RATE] = 1 if isinstance(lr, tuple) else lr
        table[:, CLIP_NORM] = optimizer.clip_norm or math.inf
        table[:, CLIP_VALUE] = optimizer.clip_value or math.inf
        for column, value in enumerate(own, RULE_CONSTANTS):
            table[:, column] = value
    return table
