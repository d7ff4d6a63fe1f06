"""Learning-rate schedules. Any function from the number of steps taken to a rate also works as one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastgd._core import checks


@dataclass(frozen=True)
class Schedule(ABC):
    """The base class of schedules. The rate starts from, or peaks at, ``lr``. A step is one batch."""

    lr: Any

    def __post_init__(self) -> None:
        if not isinstance(self.lr, Schedule):
            object.__setattr__(self, "lr", checks.real("lr", self.lr, least=0))

    @abstractmethod
    def factor(self, taken: Any) -> Any:
        """The factor by which ``lr`` is multiplied after ``taken`` steps. ``taken`` may be an array."""

    def __call__(self, taken: Any) -> Any:
        return self.factor(taken) * (self.lr(taken) if isinstance(self.lr, Schedule) else self.lr)

    def with_lr(self, lr: float) -> Self:
        return replace(self, lr=self.lr.with_lr(lr) if isinstance(self.lr, Schedule) else lr)


def peak_rate(lr: Any) -> float:
    """The peak of a constant rate or a schedule. For a plain function, it is the first rate."""
    while isinstance(lr, Schedule):
        lr = lr.lr
    return float(lr(0) if callable(lr) else lr)


def _check_fraction(name: str, value: float) -> None:
    if not 0 <= checks.real(name, value) <= 1:
        raise ValueError(f"{name} must be from 0 to 1; got {value!r}")


@dataclass(frozen=True)
class StepDecay(Schedule):
    """Multiply the rate by ``gamma`` after each ``every`` steps: ``lr · gamma ** (taken // every)``."""

    every: int
    gamma: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("every", self.every)
        _check_fraction("gamma", self.gamma)

    def factor(self, taken: Any) -> Any:
        return self.gamma ** (taken // self.every)


@dataclass(frozen=True)
class ExponentialDecay(Schedule):
    """Multiply the rate by ``gamma`` after each step: ``lr · gamma ** taken``."""

    gamma: float

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_fraction("gamma", self.gamma)

    def factor(self, taken: Any) -> Any:
        return self.gamma**taken


@dataclass(frozen=True)
class CosineDecay(Schedule):
    """Half a cosine from ``lr`` down to ``floor · lr`` over ``steps``, where it then stays."""

    steps: int
    floor: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("steps", self.steps)
        _check_fraction("floor", self.floor)

    def factor(self, taken: Any) -> Any:
        return self.floor + (1 - self.floor) * (1 + np.cos(np.pi * np.minimum(taken / self.steps, 1))) / 2


@dataclass(frozen=True)
class Warmup(Schedule):
    """A linear warm-up from zero over ``steps``. If ``lr`` is a schedule, it starts when the warm-up ends."""

    steps: int

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole("steps", self.steps)

    def factor(self, taken: Any) -> Any:
        return np.minimum(taken / self.steps, 1)

    def __call__(self, taken: Any) -> Any:
        return self.factor(taken) * (
            self.lr(np.maximum(taken - self.steps, 0)) if isinstance(self.lr, Schedule) else self.lr
        )
